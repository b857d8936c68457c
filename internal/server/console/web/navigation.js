// Who is signed in, and the links to each policy and view.

/** @import {ViewName} from "./address.js" */
/** @import {Overview} from "./api.js" */
import { addressOf, viewNames, viewTitles } from "./address.js";
import { sparkline } from "./chart.js";
import { byId, h, render } from "./dom.js";

/** @param {Overview | null} overview */
export function drawOperator(overview) {
  render(byId("operator", HTMLElement), overview && h("span.name", {}, overview.operator), overview?.read_only && h("span.tag", {}, "read-only"));
}

/**
 * @param {Overview} overview
 * @param {string} policy
 * @param {ViewName} view
 */
export function drawNavigation({ policies }, policy, view) {
  render(byId("policies", HTMLElement), ...policies.map(({ name, history }) =>
    h("li", { "data-key": name },
      h("a", { href: addressOf(name, view), "aria-current": name === policy && "true" }, h("span", {}, name), sparkline(history)))));
  render(byId("policy-name", HTMLElement), policy);
  render(byId("views", HTMLElement), ...viewNames.map((name) =>
    h("a", { href: addressOf(policy, name), "data-view": name, "aria-current": name === view && "page" }, viewTitles[name])));
}
