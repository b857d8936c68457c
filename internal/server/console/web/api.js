// The server's calls and their types. A wait of null is never, and a limit of null is unlimited.

/**
 * @typedef {{field: string, text: string}} Part A field of a key. Its text is quoted if it is unusual, and "" if it is hidden.
 * @typedef {import("./chart.js").Tally & {degraded?: number, invalid?: number, failed?: number}} Column
 * @typedef {"text" | "email" | "ip" | "path" | "method" | "host" | "username" | "phone"} Kind
 * @typedef {{name: string, kind: Kind, role: "key" | "derived" | "condition" | "cost"}} Input
 * @typedef {{name: string, key: string[], limit: number, window: string, window_ms: number,
 *   cost_field: string, shadow: boolean, scope: string, settings: string[]}} Rule
 * @typedef {{name: string, inputs: Input[], rules: Rule[], settings: string[], outage: "refuse" | "allow" | "local"}} Policy
 * @typedef {{instance: string, operator: string, read_only: boolean, reload_error: string, store_error: string,
 *   step_ms: number, policies: {name: string, history: Column[]}[], selected: Policy | null}} Overview
 *
 * @typedef {{wait_ms: number | null, banned: boolean}} Outlook
 * @typedef {{rule: string, key: Part[], count: number, ago_ms: number, cost: number, now: Outlook | null}} Refusal
 * @typedef {{now_ms: number, instance: string, most: Refusal[], recent: Refusal[], alone: "" | "no secret" | "no store"}} RefusalLists
 *
 * @typedef {{ids: string[], rules: string[], key: Part[], limit: number | null, by: string, reason: string,
 *   at_ms: number, left_ms: number, idle: boolean}} Override
 * @typedef {{fields: Part[], rules: string[], limit: number, unlimited: boolean, for_ms: number, reason: string}} OverrideTerms
 * @typedef {{at_ms: number, by: string, action: "reset" | "override" | "lift", policy: string, rules: string[],
 *   key: Part[], limit: number | null, for_ms: number, reason: string}} AuditEvent
 *
 * @typedef {{units: number, left_ms: number}} Entry
 * @typedef {{limit: number | null, source: "rule" | "tier" | "field" | "file" | "operator",
 *   entries: Entry[], used: number, at_least: boolean, refused_cost: number}} Standing
 * @typedef {{rule: Rule, reach: "all" | "some" | "none", key: Part[], needs: string[],
 *   verdict: "clear" | "unknown" | "short" | "blocked", outlook: Outlook, standing: Standing | null, leads: Refusal[]}} Finding
 * @typedef {{rule: string, key: Part[], any: string[]}} Clearing
 * @typedef {{now_ms: number, rules: Finding[], overrides: Override[], clearing: Clearing[]}} Findings
 *
 * @typedef {{allowed: boolean, remaining: number | null, retry_after_ms: number | null,
 *   refused_by: string[], would_refuse?: string[], degraded?: boolean, banned?: boolean}} Decision
 */

/**
 * @template Item
 * @typedef {{now_ms: number, items: Item[], unlisted: number}} Listing
 */

import { currentToken, signOut } from "./token.js";

/** A failed call. Its status is 0 if the server did not answer. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(`${detail.charAt(0).toUpperCase()}${detail.slice(1)}.`);
    this.status = status;
  }

  /** A call that was turned down has changed nothing. After any other failure, that is not known. */
  get turnedDown() {
    return this.status >= 400 && this.status < 500;
  }
}

/**
 * Returns a failed call's problem, and throws anything else again.
 * @param {unknown} error
 */
export function problemOf(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/**
 * @template Reply
 * @param {string} path relative, so that the page works under a proxy's prefix
 * @param {object | string} [body]
 * @returns {Promise<Reply>}
 */
async function call(path, body) {
  const token = currentToken();
  let status = 0;
  let detail = "the server is not answering";
  try {
    const response = await fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(15_000),
    });
    status = response.status;
    detail = `the server answered with status ${status}`;
    /** @type {Reply & {detail?: string, allowed?: boolean}} */
    const reply = await response.json();
    if (response.ok || reply.allowed === false) return reply;
    detail = reply.detail ?? detail;
  } catch {
    // The detail so far says all that is known.
  }
  if (status === 401 && token === currentToken()) signOut({ refused: true });
  throw new Problem(status, detail);
}

/** @type {<Reply>(policy: string, action: string, query: object) => Promise<Reply>} */
const ask = (policy, action, query) => call(`api/policies/${encodeURIComponent(policy)}/${action}`, query);

/** @type {(code: string) => Promise<string>} */
export const redeem = (code) => call("sign-in", code);

/** @type {(policy: string) => Promise<Overview>} */
export const getOverview = (policy) => call(`api/overview?${new URLSearchParams({ policy })}`);

/** @type {(policy: string, fields: Part[]) => Promise<Findings>} */
export const lookUp = (policy, fields) => ask(policy, "lookup", { fields });

/** @type {(policy: string) => Promise<RefusalLists>} */
export const getRefusals = (policy) => ask(policy, "refusals", {});

/** @type {(policy: string, text: string) => Promise<Listing<Override>>} */
export const getOverrides = (policy, text) => ask(policy, "overrides", { text });

/** @type {(policy: string, text: string, everyPolicy: boolean) => Promise<Listing<AuditEvent>>} */
export const getAudit = (policy, text, everyPolicy) => ask(policy, "audit", { text, every_policy: everyPolicy });

/** @type {(policy: string, clearing: Clearing[], reason: string) => Promise<string[]>} */
export const unblock = (policy, clearing, reason) => ask(policy, "unblock", { clearing, reason });

/** @type {(policy: string, terms: OverrideTerms) => Promise<Override[]>} */
export const setOverride = (policy, terms) => ask(policy, "override", terms);

/** @type {(policy: string, ids: string[], reason: string) => Promise<string[]>} */
export const liftOverride = (policy, ids, reason) => ask(policy, "lift", { ids, reason });

/** @type {(policy: string, action: "allow" | "peek", fields: Record<string, string>, cost: number) => Promise<Decision>} */
export const decide = (policy, action, fields, cost) => call(`../v1/policies/${encodeURIComponent(policy)}/${action}`, { fields, cost });
