// Charts as plain boxes sized in percent, so they follow any width unaided.
// Each outcome has a texture as well as a colour.

import { h } from "./dom.js";
import { readoutOf } from "./readout.js";

/**
 * Requests that would be refused are among those allowed, and the uncounted among those
 * refused. Zeros may be left out.
 * @typedef {{allowed?: number, would_refuse?: number, refused?: number, refused_uncounted?: number}} Tally
 */

/** @param {number} n */
export const grouped = (n) => n.toLocaleString("en");

/** @param {number} fraction */
export const percent = (fraction) => `${(100 * fraction).toFixed(3)}%`;

/**
 * @template T
 * @param {T[]} list
 * @param {(item: T) => number | undefined} pick
 */
export const sum = (list, pick) => list.reduce((total, item) => total + (pick(item) ?? 0), 0);

/** @param {Tally} tally */
const requestsIn = ({ allowed = 0, refused = 0 }) => allowed + refused;

/** @param {Tally} tally */
const describeTally = ({ allowed = 0, would_refuse = 0, refused = 0, refused_uncounted = 0 }) =>
  `${grouped(allowed)} allowed, ${grouped(refused)} refused` +
  (refused_uncounted ? ` (${grouped(refused_uncounted)} uncounted)` : "") +
  (would_refuse ? `, ${grouped(would_refuse)} would be refused` : "");

/**
 * Returns a round number, of at least most, whose half is whole too.
 * @param {number} most
 */
function axisTop(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const steps = power === 1 ? [4, 6, 8] : [1, 1.2, 1.6, 2, 3, 4, 6, 8];
  return steps.map((step) => Math.round(step * power)).find((top) => top >= most) ?? 10 * power;
}

/**
 * Returns the pieces of a bar, from its base.
 * @param {Tally} tally
 * @param {number} full how many requests fill the bar
 */
function pieces({ allowed = 0, would_refuse = 0, refused = 0, refused_uncounted = 0 }, full) {
  return Object.entries({ allowed: allowed - would_refuse, "would-refuse": would_refuse, refused: refused - refused_uncounted, uncounted: refused_uncounted })
    .filter(([, count]) => count > 0)
    .map(([outcome, count]) => h(`i.${outcome}`, { style: `flex-basis: ${percent(count / full)}` }));
}

/**
 * Draws requests over time, below their totals, which are the legend too. The keyboard
 * starts at the column with the most refusals.
 * @param {object} chart
 * @param {Tally[]} chart.columns oldest first
 * @param {(index: number) => string} chart.nameOf says when a column was
 * @param {string[]} chart.ticks spread evenly from end to end
 * @param {string} chart.caption
 * @param {boolean} chart.shadows whether to list what would be refused even if nothing is
 */
export function trafficChart({ columns, nameOf, ticks, caption, shadows }) {
  const total = {
    allowed: sum(columns, (c) => c.allowed),
    refused: sum(columns, (c) => c.refused),
    refused_uncounted: sum(columns, (c) => c.refused_uncounted),
    would_refuse: sum(columns, (c) => c.would_refuse),
  };
  const peak = Math.max(...columns.map(requestsIn));
  const top = axisTop(peak);
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  /** @type {(outcome: string, label: string, count: number) => HTMLElement} */
  const figure = (outcome, label, count) => h("div", {}, h("dt", {}, h(`i.swatch.${outcome}`), label), h("dd", {}, grouped(count)));
  const refusals = columns.map((c) => c.refused ?? 0);
  const first = total.refused > 0 ? refusals.indexOf(Math.max(...refusals)) : columns.map(requestsIn).indexOf(peak);
  const plot = h("div.plot", { "aria-label": `${caption}: ${describeTally(total)}; at most ${grouped(peak)} in a column` },
    h("div.scale", {}, ...[top, top / 2, 0].map((n) => h("span", {}, compact.format(n)))),
    h("div.columns", { "data-empty": peak === 0 && "No requests" },
      ...columns.map((c, i) => h("div", { "data-reading": `${nameOf(i)}: ${describeTally(c)}`, "data-first": i === first && "" }, ...pieces(c, top)))),
    axis(ticks));
  return h("figure.traffic", {},
    h("dl.totals", {},
      figure("allowed", "Allowed", total.allowed),
      figure("refused", "Refused", total.refused),
      total.refused_uncounted > 0 && figure("uncounted", "Of them uncounted", total.refused_uncounted),
      (shadows || total.would_refuse > 0) && figure("would-refuse", "Would be refused", total.would_refuse)),
    readoutOf(plot),
    plot,
    h("figcaption", {}, caption));
}

/** @param {string[]} ticks */
export const axis = (ticks) => h("div.ticks", {}, ...ticks.map((tick) => h("span", {}, tick)));

/**
 * Draws the shape of a traffic chart, as a decoration.
 * @param {Tally[]} columns
 */
export function sparkline(columns) {
  const top = axisTop(Math.max(...columns.map(requestsIn)));
  return h("div.columns.spark", { "aria-hidden": "true" }, ...columns.map((c) => h("div", {}, ...pieces(c, top))));
}

/**
 * Draws one level bar, as a decoration for the figures beside it.
 * @param {Tally} tally
 * @param {number} full how many requests fill it
 */
export const bar = (tally, full) => h("div.bar", { "aria-hidden": "true" }, ...pieces(tally, full));
