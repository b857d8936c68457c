// Draws a key's entries on a rule's rolling window. Each is a bar from when it was
// admitted to when it stops counting, as thick as its units. The pile at "now" is
// what counts against the limit.

/** @import {Entry, Rule, Standing} from "./api.js" */
import { axis, grouped, percent, sum } from "./chart.js";
import { h } from "./dom.js";
import { duration } from "./time.js";
import { countOf } from "./words.js";

// More bars than this would be thinner than a pixel.
const mostBars = 60;

/**
 * Joins runs of entries into one each, which leaves with the last of them.
 * @param {Entry[]} entries
 */
function thinned(entries) {
  const run = Math.ceil(entries.length / mostBars);
  return Array.from({ length: Math.ceil(entries.length / run) }, (_, i) => {
    const joined = entries.slice(i * run, (i + 1) * run);
    return { units: sum(joined, (e) => e.units), left_ms: joined.at(-1)?.left_ms ?? 0 };
  });
}

/**
 * @param {Rule} rule
 * @param {Standing} standing
 * @param {number | null} wait_ms
 */
export function windowChart(rule, { limit, entries, used, at_least }, wait_ms) {
  const [oldest, newest] = [entries[0], entries.at(-1)];
  if (!oldest || !newest) return null;
  // A limit far above the entries is left off, or they would be too thin to see.
  const top = limit !== null && limit <= 20 * used ? Math.max(limit, used) : 4 * used;
  const placeOf = (/** @type {number} */ ms) => 0.5 + Math.min(ms / rule.window_ms, 1) / 2;

  let piled = 0;
  const bars = thinned(entries).map(({ units, left_ms }) => {
    const style = `left: ${percent(placeOf(left_ms) - 0.5)}; bottom: ${percent(piled / top)}; height: ${percent(units / top)}`;
    piled += units;
    return h(units / top >= 0.08 ? "i.entry.thick" : "i.entry", { style, title: `${countOf(units, "unit")}, counting for another ${duration(left_ms)}` });
  });
  const unlisted = used - piled;
  const cut = unlisted > 0 || at_least;
  const description = `${countOf(entries.length, "entry", "entries")}${cut ? " listed" : ""}. ` +
    `The first stops counting in ${duration(oldest.left_ms)}, and the last in ${duration(newest.left_ms)}.`;

  return h("figure.window", {},
    h("div", { role: "img", "aria-label": description },
      h("div.pile", {},
        h("div", {}, ...bars),
        unlisted > 0 && h("i.unlisted", { style: `left: ${percent(placeOf(newest.left_ms) - 0.5)}; height: ${percent(unlisted / top)}; bottom: ${percent(piled / top)}` }),
        h("i.future"),
        limit !== null && limit <= top && h("span.limit", { style: `bottom: ${percent(limit / top)}` }, h("span", {}, `limit ${grouped(limit)}`)),
        wait_ms !== null && wait_ms > 0 && wait_ms <= rule.window_ms &&
          h("span.free", { style: `left: ${percent(placeOf(wait_ms))}` }, h("span", {}, "room again"))),
      axis([`${rule.window} ago`, "now", `in ${rule.window}`])),
    cut && h("figcaption.muted.small", {}, `Only the oldest ${grouped(entries.length)} entries are drawn${unlisted > 0 ? "; the outline stands for newer ones" : ""}.`));
}
