// Ties the views to the server, and to the policy and view that the address names.

/** @import {Overview, Policy} from "./api.js" */
import { addressOf, viewNames, wanted } from "./address.js";
import { getOverview, problemOf } from "./api.js";
import { AuditView } from "./audit.js";
import { drawBanners } from "./banners.js";
import { cancelChange } from "./change.js";
import { byId } from "./dom.js";
import { Instances } from "./instances.js";
import { Lookup } from "./lookup.js";
import { drawNavigation, drawOperator } from "./navigation.js";
import { OverridesView } from "./overrides.js";
import { Poller } from "./poller.js";
import { RefusalLists } from "./refusals.js";
import { currentToken, watchToken } from "./token.js";
import { drawTraffic } from "./traffic.js";
import { TryForm } from "./try.js";

/** @typedef {{policy: Policy, readOnly: boolean}} Setting What the panels are about, and for whom. */

/**
 * A part of a view. It is updated with each overview, started when it comes into view, and
 * stopped when it leaves or its policy does. Once cleared, it has no customer's text.
 * @typedef {{update(setting: Setting): void, start?(): void, stop(): void, clear(): void, draw?(): void}} Panel
 */

const lookup = new Lookup(() => refusals.start());
const refusals = new RefusalLists((key) => void lookup.show(key));
const tryForm = new TryForm((fields) => {
  lookup.prepare(fields);
  location.hash = addressOf(shown.policy, "lookup");
});

/** @type {Record<import("./address.js").ViewName, Panel[]>} */
const views = { lookup: [lookup, refusals], overrides: [new OverridesView()], audit: [new AuditView()], traffic: [tryForm] };
const panels = Object.values(views).flat();

/** The policy is "" while the page is empty. */
let shown = { policy: "", view: wanted().view };

/** @type {Instances<Overview>} */
const instances = new Instances(30);

const poller = new Poller(
  () => getOverview(wanted().policy ?? ""),
  (overview) => {
    show(overview);
    void hearOthers();
  },
  (problem) => drawBanners([], null, `${problem.message} Trying again${shown.policy ? "; what you see may be out of date" : ""}.`));

/**
 * Asks once or twice more. If the page made the same calls each second, a round-robin balancer
 * could give this one to the same instance for ever, and another's banner would never show.
 */
async function hearOthers() {
  for (let more = Math.random() < 0.5 ? 1 : 2; more > 0 && currentToken(); more--) {
    const answer = await getOverview(shown.policy).catch(problemOf);
    if (!(answer instanceof Error)) instances.hear(answer);
  }
}

/** @param {Overview} overview */
function show(overview) {
  const [policy, { policy: name, view }] = [overview.selected, wanted()];
  instances.hear(overview);
  drawOperator(overview);
  if (!policy) {
    empty();
    return drawBanners([overview], null, "The server has no policies.");
  }
  // Naming it keeps the page on this policy if a reload puts another first.
  if (name === null) history.replaceState(null, "", addressOf(policy.name, view));
  const isOther = name !== null && name !== policy.name;
  drawBanners(instances.answers, policy, isOther ? `The policy that you chose is not on this server now, so this is ${policy.name}.` : "");

  const moves = shown.policy !== policy.name || shown.view !== view;
  if (moves) leave();
  shown = { policy: policy.name, view };
  // The charts are each instance's own, so the page keeps to one.
  const followed = instances.answers.find((o) => o.policies.some((p) => p.name === policy.name)) ?? overview;
  drawNavigation(followed, policy.name, view);
  if (view === "traffic") drawTraffic(followed, policy);
  for (const panel of views[view]) panel.update({ policy, readOnly: overview.read_only });
  if (moves) enter();
}

function leave() {
  cancelChange();
  for (const panel of panels) panel.stop();
}

function enter() {
  document.title = `${shown.policy} · rollcap console`;
  byId("desk", HTMLElement).hidden = false;
  for (const name of viewNames) byId(`${name}-view`, HTMLElement).hidden = name !== shown.view;
  for (const panel of views[shown.view]) panel.start?.();
}

function empty() {
  leave();
  for (const panel of panels) panel.clear();
  shown.policy = "";
  document.title = "rollcap console";
  byId("desk", HTMLElement).hidden = true;
}

watchToken(() => {
  if (currentToken()) return void poller.start();
  poller.stop();
  instances.clear();
  empty();
  drawOperator(null);
  drawBanners([], null, "");
});

// Countdowns go on between answers.
setInterval(() => {
  if (!document.hidden && shown.policy) for (const panel of views[shown.view]) panel.draw?.();
}, 250);

// The second half of a double click would repeat an action, or hit whatever the first has put there.
addEventListener("click", (event) => {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
