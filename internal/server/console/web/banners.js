// What an operator should know before trusting the rest of the page.

/** @import {Overview, Policy} from "./api.js" */
import { byId, h, render } from "./dom.js";
import { listOf, sentence } from "./words.js";

const outages = {
  refuse: "this policy refuses every request",
  allow: "this policy admits every request, uncounted",
  local: "each instance counts this policy’s requests by itself",
};

/**
 * @param {Overview[]} overviews one from each instance
 * @param {Policy | null} policy
 * @param {string} notice about the page itself
 */
export function drawBanners(overviews, policy, notice) {
  const storeless = overviews.filter((o) => o.store_error);
  const stale = overviews.filter((o) => o.reload_error);
  const where = (/** @type {Overview[]} */ some) => listOf(some.map((o) => o.instance));
  render(byId("banners", HTMLElement),
    notice && h("div.warn", { "data-key": "page" }, h("b", {}, notice)),
    storeless[0] && h("div.bad", { "data-key": "store" },
      h("b", {}, sentence(storeless[0].store_error)),
      policy && ` Until it is back, ${outages[policy.outage]}, and nobody can be looked up or unblocked.`,
      ` Reported by ${where(storeless)}.`),
    stale.length > 0 && h("div.warn", { "data-key": "reload" },
      h("b", {}, "The last edit of the policies was refused. "), `The old policies still run on ${where(stale)}.`,
      ...[...new Set(stale.map((o) => o.reload_error))].map((cause) => h("code", {}, cause))));
}
