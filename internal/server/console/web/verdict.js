// Answers "is this customer blocked, why, and until when?"

/** @import {Finding, Findings, Override, Part} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Reading} from "./time.js" */
import { grouped } from "./chart.js";
import { ago, endOf, leftOf, since } from "./time.js";
import { countOf, keyPhrase, listOf, reasonOf, ruleNames, unitsOf } from "./words.js";

/**
 * The state is announced without its countdown, which would never stop talking.
 * @typedef {{tone: "good" | "warn" | "bad", state: string, countdown?: string, lines: Child[][]}} Verdict
 */

/**
 * One key that one rule refuses. An operator's block is its override.
 * @typedef {{finding: Finding, key: Part[], wait: number, banned: boolean, cost: number, override?: Override}} Obstacle
 */

/** @param {Finding} finding */
const enforced = ({ rule, reach }) => !rule.shadow && reach !== "none";

/**
 * Returns what holds a customer up, with the longest wait first.
 * @param {Findings} findings
 */
export function obstaclesOf({ rules, overrides }) {
  return rules.filter(enforced).flatMap((finding) => {
    const { rule, key, verdict, outlook, standing, leads } = finding;
    const blocks = overrides.filter((o) => o.limit === 0 && o.rules.includes(rule.name));
    /** @type {Obstacle[]} */
    const obstacles = blocks.map((override) =>
      ({ finding, key: override.key, wait: standing ? (outlook.wait_ms ?? Infinity) : override.left_ms, banned: false, cost: 1, override }));
    if (standing && blocks.length === 0 && (verdict === "blocked" || verdict === "short")) {
      obstacles.push({ finding, key, wait: outlook.wait_ms ?? Infinity, banned: outlook.banned, cost: verdict === "short" ? standing.refused_cost : 1 });
    }
    for (const lead of leads.filter((lead) => !blocks.some((o) => JSON.stringify(o.key) === JSON.stringify(lead.key)))) {
      obstacles.push({ finding, key: lead.key, wait: lead.now?.wait_ms ?? Infinity, banned: lead.now?.banned ?? false, cost: verdict === "short" ? lead.cost : 1 });
    }
    return obstacles;
  }).sort((a, b) => partiality(a) - partiality(b) || Math.sign(b.wait - a.wait) || 0);
}

/**
 * Ranks an obstacle by how many requests get past it. Those that stop all of them set the wait.
 * @param {Obstacle} obstacle
 */
const partiality = ({ finding, cost }) => Number(cost > 1) + Number(finding.reach === "some");

/**
 * @param {Findings} findings
 * @param {Reading} reading
 * @returns {Verdict}
 */
export function verdictOf(findings, reading) {
  const [worst, ...others] = obstaclesOf(findings);
  if (!worst) return openVerdict(findings);
  const state = partiality(worst) > 0 ? "Partly blocked" : worst.banned ? "Banned" : "Blocked";
  const lines = [explain(worst, reading)];
  const more = others.filter(({ override }) => !override || override !== worst.override).length;
  if (more > 0) lines.push([`${countOf(more, "more block is", "more blocks are")} shown below.`]);
  if (worst.wait === Infinity) return { tone: "bad", state: `${state} indefinitely`, lines };
  return { tone: "bad", state, countdown: worst.wait > since(reading) ? ` for ${leftOf(reading, worst.wait)}` : " until a moment ago", lines };
}

/**
 * @param {Obstacle} obstacle
 * @param {Reading} reading
 * @returns {Child[]}
 */
function explain({ finding: { rule, reach, standing }, key, wait, banned, cost, override }, reading) {
  const name = ruleNames([rule.name]);
  const scope = reach === "some" && ` The rule applies ${rule.scope.startsWith("when") ? "only " : ""}${rule.scope}.`;
  const until = wait < Infinity && ` It ends at ${endOf(reading, wait)}.`;
  if (override) {
    const when = ago(reading.serverMs - override.at_ms);
    return ["Set by ", override.by, ` ${when} on `, ...keyPhrase(key), ...reasonOf(override.reason), ".", until, scope];
  }
  if (cost > 1) {
    const fate = wait < Infinity ? `It fits at ${endOf(reading, wait)}` : "It is over the whole limit, so it never fits";
    return [`A request for ${unitsOf(rule, cost)} from `, ...keyPhrase(key), ` was refused by ${name}. ${fate}, but smaller ones fit now.`, scope];
  }
  if (wait === Infinity) {
    const cause = standing?.source === "field" ? "The request brings a limit of 0 for " : standing?.limit === 0 ? "The policy file sets a limit of 0 for " : "The limit is too low for requests from ";
    return [cause, ...keyPhrase(key), ` in ${name}. Waiting or unblocking does not help, but an override does.`, scope];
  }
  return ["Too many requests from ", ...keyPhrase(key), banned ? ` led to a ban by ${name}.` : `, by ${name}.`, until, scope];
}

/** @param {Findings} findings */
const unknownOf = ({ rules }) => rules.filter((f) => enforced(f) && f.verdict === "unknown");

/**
 * Names the fields for lack of which there is no answer.
 * @param {Findings} findings
 */
export const needsOf = (findings) => (obstaclesOf(findings).length > 0 ? [] : [...new Set(unknownOf(findings).flatMap((f) => f.needs))]);

/**
 * It is green only if every rule has been checked.
 * @param {Findings} findings
 * @returns {Verdict}
 */
function openVerdict(findings) {
  const unknown = unknownOf(findings);
  if (unknown.length > 0) {
    const needs = listOf(needsOf(findings));
    const names = ruleNames(unknown.map((f) => f.rule.name));
    return { tone: "warn", state: `Cannot tell without ${needs}`, lines: [[`No block was found, but ${names} could not be checked.`]] };
  }
  const rooms = findings.rules.filter(enforced).flatMap(({ rule, reach, standing }) =>
    (standing && standing.limit !== null ? [{ rule, some: Number(reach === "some"), room: Math.max(standing.limit - standing.used, 0) }] : []));
  const [least] = rooms.sort((a, b) => a.some - b.some || a.room - b.room);
  const detail = least
    ? `There is room for ${[grouped(least.room), "more", least.rule.cost_field].filter(Boolean).join(" ")} in ${ruleNames([least.rule.name])}.`
    : "No rule limits this customer.";
  return { tone: "good", state: "Not blocked", lines: [[detail]] };
}
