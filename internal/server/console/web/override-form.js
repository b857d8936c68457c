// The dialogs that set and lift an override.

/** @import {Override, Part, Policy, Rule} from "./api.js" */
/** @import {Report} from "./change.js" */
import { liftOverride, setOverride } from "./api.js";
import { confirmChange } from "./change.js";
import { grouped } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { drawFields, readFields, writeFields } from "./fields.js";
import { duration } from "./time.js";
import { keyPhrase, listOf, rateOf, reasonOf, ruleNames, whoseOf } from "./words.js";

const terms = byId("override-terms", HTMLFieldSetElement);
const fields = byId("override-fields", HTMLElement);
const choices = byId("override-rules", HTMLElement);
const limit = byId("override-limit", HTMLInputElement);
const [limited, unlimited] = [byId("override-limited", HTMLInputElement), byId("override-unlimited", HTMLInputElement)];

/** @param {number | null} limit */
export const effectOf = (limit) => (limit === 0 ? "Block" : limit === null ? "No limit" : `Limit of ${grouped(limit)}`);

/**
 * @param {Policy} policy
 * @param {Part[]} known the fields to start with
 * @param {Report} report
 */
export function askToOverride(policy, known, report) {
  const inputs = policy.inputs.filter(({ name }) => policy.rules.some((rule) => isKeyedOn(rule, name)));
  drawFields(fields, inputs, () => "");
  writeFields(fields, known);
  fields.oninput = () => offerRules(policy);
  terms.onchange = showLimit;
  terms.hidden = terms.disabled = false;
  offerRules(policy);
  showLimit();
  confirmChange({
    title: `Override in ${policy.name}`,
    text: [inputs.some((input) => input.kind === "ip") && h("p.muted.small", {}, "An address may be a range, such as 192.0.2.0/24.")],
    action: "Set override",
    make: async (reason) => {
      const rules = [...choices.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
      const for_ms = byId("override-length", HTMLInputElement).valueAsNumber * Number(byId("override-unit", HTMLSelectElement).value);
      const set = await setOverride(policy.name, {
        fields: readFields(fields), rules, limit: limited.checked ? limit.valueAsNumber : 0, unlimited: unlimited.checked, for_ms, reason,
      });
      return [h("b", {}, "Done."), ...set.flatMap((o) => [` ${effectOf(o.limit)} on `, ...keyPhrase(o.key), ` for ${duration(for_ms)}.`])];
    },
    report,
  });
}

/** @type {(rule: Rule, field: string) => boolean} */
const isKeyedOn = (rule, field) => rule.key.some((name) => name.toLowerCase() === field.toLowerCase());

function showLimit() {
  byId("override-limit-field", HTMLElement).hidden = limit.disabled = !limited.checked;
}

/**
 * Offers the rules whose whole key is filled in, and ticks those that use every filled field.
 * @param {Policy} policy
 */
function offerRules({ rules }) {
  const filled = readFields(fields).filter(({ text }) => text.trim());
  const usedBy = (/** @type {Rule} */ rule) => filled.filter(({ field }) => isKeyedOn(rule, field)).length;
  const offered = rules.filter((rule) => usedBy(rule) === rule.key.length && (rule.key.length > 0 || filled.length === 0));
  const keys = [...new Set(rules.filter((rule) => rule.key.length > 0).map((rule) => listOf(rule.key)))];
  render(choices); // The ticks start afresh.
  render(choices,
    ...offered.map((rule) => h("label.choice", {},
      h("input", { type: "checkbox", value: rule.name, checked: filled.length > 0 && usedBy(rule) === filled.length && !rule.shadow && "" }),
      h("span", {}, h("b", {}, rule.name), " ",
        h("span.muted", {}, [`normally ${rateOf(rule, rule.limit)} ${whoseOf(rule)}`, rule.scope, rule.shadow && "shadow"].filter(Boolean).join(", "))))),
    offered.length === 0 && h("p.muted", {}, `An override needs all of a rule’s fields. Fill in ${keys.slice(0, 6).join(", or ")}.`));
}

/**
 * @param {string} policy
 * @param {Override} override
 * @param {Report} report
 */
export function askToLift(policy, { ids, rules, key, limit, by, reason: given }, report) {
  const noun = limit === 0 ? "block" : "override";
  confirmChange({
    title: `Lift this ${noun}?`,
    text: [
      h("p.note", {}, `${effectOf(limit)} on `, ...keyPhrase(key), h("div.muted.small", {}, ` Set by ${by}`, ...reasonOf(given))),
      h("p", {}, `The usual limit then applies again in ${ruleNames(rules)}.`),
    ],
    action: `Lift the ${noun}`,
    make: async (reason) => {
      await liftOverride(policy, ids, reason);
      return [h("b", {}, "Done. "), `Lifted the ${noun} on `, ...keyPhrase(key), "."];
    },
    report,
  });
}
