// A policy's traffic and rules.

/** @import {Column, Overview, Policy, Rule} from "./api.js" */
import { sum, trafficChart } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { duration } from "./time.js";
import { countOf, rateOf, sentence, whoseOf } from "./words.js";

const firstRules = 8;

/**
 * @param {Overview} overview
 * @param {Policy} policy
 */
export function drawTraffic({ instance, policies, step_ms }, { name, rules, settings }) {
  const history = policies.find((p) => p.name === name)?.history ?? [];
  const span = history.length * step_ms;
  render(byId("chart", HTMLElement),
    trafficChart({
      columns: history,
      nameOf: (i) => (i === history.length - 1 ? "Now" : `${duration((history.length - 1 - i) * step_ms)} ago`),
      ticks: [`${duration(span)} ago`, "now"],
      caption: `Last ${duration(span)} on instance ${instance}, in steps of ${duration(step_ms)}`,
      shadows: rules.some((rule) => rule.shadow),
    }),
    troubles(history));

  const others = rules.slice(firstRules);
  render(byId("rules", HTMLElement), ...rules.slice(0, firstRules).map(ruleItem));
  byId("other-rules", HTMLElement).hidden = others.length === 0;
  render(byId("other-rules-title", HTMLElement), countOf(others.length, "more rule"));
  render(byId("other-rules-list", HTMLElement), ...others.map(ruleItem));
  render(byId("settings", HTMLElement), ...settings.map((setting) => h("li", {}, sentence(setting))));
}

/** @param {Rule} rule */
function ruleItem(rule) {
  return h("li.rule", {},
    h("p", {}, h("b", {}, rule.name), ` ${rateOf(rule, rule.limit)} ${whoseOf(rule)}`),
    rule.settings.length > 0 && h("p.muted", {}, sentence(rule.settings.join("; "))));
}

/**
 * Lists what the chart leaves out.
 * @param {Column[]} history
 */
function troubles(history) {
  const text = Object.entries({
    "failed in the store": sum(history, (c) => c.failed),
    "answered without the store": sum(history, (c) => c.degraded),
    "with bad input": sum(history, (c) => c.invalid),
  }).filter(([, count]) => count > 0).map(([what, count]) => `${countOf(count, "request")} ${what}`).join("; ");
  return text && h("p.note.warn.small", {}, `In this time: ${text}.`);
}
