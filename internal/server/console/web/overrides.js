// The list of overrides in force.

/** @import {Override} from "./api.js" */
/** @import {Setting} from "./app.js" */
/** @import {Reading} from "./time.js" */
import { getOverrides } from "./api.js";
import { byId, h, render } from "./dom.js";
import { LiveList } from "./listing.js";
import { askToLift, askToOverride, effectOf } from "./override-form.js";
import { revealLater } from "./reveal.js";
import { endOf, leftOf } from "./time.js";
import { keyPhrase, reasonOf, ruleNames } from "./words.js";

/**
 * @param {Override} override
 * @param {Reading} reading
 * @param {() => void} [lift]
 */
export function overrideItem({ ids, rules, key, limit, by, reason, left_ms, idle }, reading, lift) {
  return h("li.override", { "data-key": ids.join() },
    h("div", {},
      h("p", {}, h(limit === 0 ? "b.wait" : "b", {}, effectOf(limit)), " on ", ...keyPhrase(key), ` for ${leftOf(reading, left_ms)} `,
        idle && h("span.tag.warn", {}, "its rule is gone")),
      h("p.muted.small", {}, `In ${ruleNames(rules)} until ${endOf(reading, left_ms)}. Set by ${by}`, ...reasonOf(reason))),
    lift && h("button", { type: "button", "aria-haspopup": "dialog", onclick: lift }, "Lift…"));
}

export class OverridesView {
  #add = byId("new-override", HTMLButtonElement);
  #done = byId("overrides-done", HTMLElement);
  #search = byId("overrides-search", HTMLInputElement);
  #policy = "";
  #readOnly = true;

  #list = new LiveList({
    element: byId("overrides-list", HTMLElement),
    search: this.#search,
    none: "There are none. Overrides in the policy file are not listed here.",
    ask: (search) => getOverrides(this.#policy, search),
    row: (override, reading) => overrideItem(override, reading, this.#readOnly ? undefined : () => askToLift(this.#policy, override, this.#reporter())),
  });

  constructor() {
    this.#search.addEventListener("input", () => render(this.#done));
  }

  /** @param {Setting} setting */
  update({ policy, readOnly }) {
    this.#policy = policy.name;
    this.#add.hidden = this.#readOnly = readOnly;
    this.#add.onclick = () => askToOverride(policy, [], this.#reporter());
  }

  #reporter() {
    const [policy, reveal] = [this.#policy, revealLater(this.#done)];
    render(this.#done);
    return (/** @type {HTMLElement} */ outcome) => {
      if (policy !== this.#policy || !this.#search.checkVisibility()) return;
      render(this.#done, outcome);
      reveal();
      this.start();
    };
  }

  start() {
    this.#list.start();
  }

  stop() {
    this.#list.stop();
    render(this.#done);
  }

  clear() {
    this.#list.clear();
  }

  draw() {
    this.#list.draw();
  }
}
