// How keys, rules and limits are put to people.

/** @import {Part, Rule} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { grouped } from "./chart.js";
import { h } from "./dom.js";

const conjunction = new Intl.ListFormat("en");
const mostListed = 6;

/** @param {string[]} names */
export const listOf = (names) =>
  conjunction.format(names.length > mostListed ? [...names.slice(0, mostListed - 1), `${names.length - mostListed + 1} more`] : names);

/** @param {string} phrase */
export const sentence = (phrase) => `${phrase.charAt(0).toUpperCase()}${phrase.slice(1)}.`;

/** @type {(count: number, noun: string, plural?: string) => string} */
export const countOf = (count, noun, plural = `${noun}s`) => `${grouped(count)} ${count === 1 ? noun : plural}`;

/** @param {string[]} names */
export const ruleNames = (names) => `${names.length === 1 ? "rule" : "rules"} ${listOf(names.map((name) => `“${name}”`))}`;

/** @type {(rule: Rule, limit: number | null) => string} */
export const rateOf = (rule, limit) => (limit === null ? "no limit" : [grouped(limit), rule.cost_field, "per", rule.window].filter(Boolean).join(" "));

/** @param {Rule} rule */
export const whoseOf = ({ key }) => (key.length > 0 ? `for each ${listOf(key)}` : "for all requests together");

/** @type {(rule: Rule, units: number) => string} */
export const unitsOf = (rule, units) => (rule.cost_field ? `${grouped(units)} ${rule.cost_field}` : grouped(units));

/**
 * Shows a value, isolated from the direction of the text around it.
 * @param {string} text
 */
function shortValue(text) {
  const letters = [...text];
  return h("bdi.key", {}, letters.length > 64 ? `${letters.slice(0, 44).join("")}…${letters.slice(-16).join("")}` : text);
}

/**
 * Shows a key's values alone, for a narrow list.
 * @param {Part[]} key
 */
export function keyText(key) {
  if (key.length === 0) return ["All requests"];
  return key.flatMap(({ text }, i) => [i > 0 && h("span.muted", {}, " + "), shortValue(text)]);
}

/**
 * Shows a key within a sentence: "account kai with ip 192.0.2.7".
 * @param {Part[]} key
 * @param {string[]} [any] the fields that may have any value
 * @returns {Child[]}
 */
export function keyPhrase(key, any = []) {
  if (key.length === 0) return ["all requests together"];
  const parts = [...key.map(({ field, text }) => [`${field} `, text ? shortValue(text) : "(hidden)"]), ...any.map((field) => [`any ${field}`])];
  return parts.flatMap((part, i) => [i === 1 && " with ", i > 1 && " and ", ...part]);
}

/**
 * Shows a key in full, with the name of each field.
 * @param {Part[]} key
 */
export function labelledKey(key) {
  if (key.length === 0) return [h("span.part", {}, "All requests together")];
  return key.map(({ field, text }) => h("span.part", {}, h("span.muted", {}, field), " ", h("bdi.key", {}, text), " "));
}

/** @param {string} reason */
export const reasonOf = (reason) => (reason ? [": “", h("bdi", {}, reason), "”"] : []);
