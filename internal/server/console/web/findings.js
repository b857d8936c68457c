// What each rule has on a customer, in words and pictures.

/** @import {Finding, Part, Standing} from "./api.js" */
/** @import {Reading} from "./time.js" */
import { grouped } from "./chart.js";
import { h } from "./dom.js";
import { refusalItem } from "./refusals.js";
import { leftOf } from "./time.js";
import { windowChart } from "./window.js";
import { labelledKey, listOf, rateOf, unitsOf } from "./words.js";

const mostShown = 4;
const mostLeads = 5;

/** @param {Finding} finding */
const refuses = ({ reach, verdict }) => reach !== "none" && (verdict === "blocked" || verdict === "short");

/**
 * Picks the rules that refuse, or else those that are in use. The others are for the curious.
 * @param {Finding[]} findings
 */
export function sortOut(findings) {
  const refusing = findings.filter((f) => refuses(f) && !f.rule.shadow);
  const used = findings.filter((f) => f.reach !== "none" && f.standing && (f.standing.used > 0 || f.standing.source !== "rule"));
  const shown = refusing.length > 0 ? refusing : used.slice(0, mostShown);
  return { shown, others: findings.filter((f) => !shown.includes(f)) };
}

/**
 * @param {Finding} finding
 * @param {Reading} reading
 * @param {{open: (key: Part[]) => void, clearForAll?: (finding: Finding) => void}} actions
 */
export function findingView(finding, reading, { open, clearForAll }) {
  const { rule, reach, key, needs, outlook, standing, leads } = finding;
  const knowsLimit = standing && needs.length === 0;
  const terms = [
    `Rule “${rule.name}”: ${rateOf(rule, standing ? standing.limit : rule.limit)}${standing ? sources[standing.source] : ""}${rule.scope && `, ${rule.scope}`}.`,
    reach === "none" ? "It does not apply to this customer."
    : standing && !knowsLimit ? `The limit may differ with ${listOf(needs)}.`
    : !standing && (leads.length > 0 ? "It still refuses:" : `To check it, fill in ${listOf(needs)}.`),
    rule.shadow && "It is a shadow rule, which refuses nothing.",
  ];
  return h("section.finding", { "data-key": rule.name },
    standing && h("div.spread", {},
      h("h3", {}, ...labelledKey(key)),
      h("p", {}, h("span.muted", {}, usageOf(finding, standing)), " ", refuses(finding) && refusalTag(finding, reading))),
    h("p.muted", {}, terms.filter(Boolean).join(" ")),
    standing && windowChart(rule, knowsLimit ? standing : { ...standing, limit: null }, refuses(finding) ? outlook.wait_ms : 0),
    leads.length > 0 && h("ul.refusals", {}, ...leads.slice(0, mostLeads).map((lead) => refusalItem(lead, reading, open))),
    leads.length > mostLeads && h("p.muted.small", {}, `And ${leads.length - mostLeads} more.`),
    clearForAll && rule.key.length === 0 && Boolean(standing?.used || outlook.banned) &&
      h("button", { type: "button", "aria-haspopup": "dialog", onclick: () => clearForAll(finding) }, "Clear for everyone…"));
}

const sources = { rule: "", tier: " in this tier", field: " as the request says", file: " by an override in the policy file", operator: " by an override" };

/**
 * @param {Finding} finding
 * @param {Standing} standing
 */
function usageOf({ rule, needs }, { limit, used, at_least }) {
  const known = needs.length === 0 && limit ? limit : 0;
  const debt = known > 0 && used > known ? `, ${unitsOf(rule, used - known)} over` : "";
  return `${at_least ? "At least " : ""}${grouped(used)}${known ? ` of ${grouped(known)}` : ""} used${debt}`;
}

/**
 * @param {Finding} finding
 * @param {Reading} reading
 */
function refusalTag({ rule, verdict, outlook: { wait_ms, banned }, standing }, reading) {
  const verb = rule.shadow ? "Would refuse" : banned ? "Banned" : "Refuses";
  const what = verdict === "short" && standing ? ` ${unitsOf(rule, standing.refused_cost)}` : "";
  return h(rule.shadow ? "span.tag.warn" : "span.tag.bad", {}, `${verb}${what} ${wait_ms === null ? "always" : `for ${leftOf(reading, wait_ms)}`}`);
}
