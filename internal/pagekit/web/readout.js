// Lets a reader choose one column of a chart, with a mouse, a finger or the keyboard, and
// shows its figures. To a screen reader the chart is a slider over its columns.

import { h } from "./dom.js";

const hint = "Point, touch or use the arrow keys to read a column.";

/** The chosen column's index, or -1. A page has one chart, and may draw it again and again. */
let chosen = -1;

/**
 * Makes a plot readable, and returns the line that shows the chosen column. Each of the
 * plot's columns has its figures in data-reading, and one of them may have data-first.
 *
 * The listeners read only the page, because a redrawn chart keeps the first one's elements.
 * @param {HTMLElement} plot
 */
export function readoutOf(plot) {
  const readout = h("p.readout", { "aria-hidden": "true" });
  /** @param {number} index */
  const choose = (index) => {
    chosen = index;
    showChoice(plot, readout);
  };
  plot.role = "slider";
  plot.tabIndex = 0;
  plot.onpointerdown = plot.onpointermove = (event) => choose(columnNear(plot, event.clientX));
  plot.onpointerleave = (event) => {
    if (event.pointerType === "mouse" && document.activeElement !== plot) choose(-1);
  };
  plot.onfocus = () => {
    if (chosen < 0) choose(columnsOf(plot).findIndex((column) => column.hasAttribute("data-first")));
  };
  plot.onblur = () => choose(-1);
  plot.onkeydown = (event) => {
    const index = columnAfterKey(plot, event);
    if (index === undefined) return;
    event.preventDefault();
    choose(index);
  };
  showChoice(plot, readout);
  return readout;
}

/** @param {HTMLElement} plot */
const columnsOf = (plot) => [...plot.querySelectorAll("[data-reading]")];

/**
 * Returns the indexes of the columns that have requests. The others are passed over, so
 * that a finger can hit a thin column and a key press always leads somewhere.
 * @param {HTMLElement} plot
 */
const stopsOf = (plot) => columnsOf(plot).flatMap((column, i) => (column.hasChildNodes() ? [i] : []));

/**
 * @param {HTMLElement} plot
 * @param {HTMLElement} readout
 */
function showChoice(plot, readout) {
  const columns = columnsOf(plot);
  const reading = columns[chosen]?.getAttribute("data-reading");
  for (const [i, column] of columns.entries()) column.classList.toggle("chosen", i === chosen);
  readout.textContent = reading ?? (stopsOf(plot).length > 0 ? hint : "");
  readout.classList.toggle("muted", !reading);
  plot.ariaValueMax = String(columns.length - 1);
  plot.ariaValueNow = String(Math.max(chosen, 0));
  plot.ariaValueText = reading ?? "No column chosen";
}

/**
 * @param {HTMLElement} plot
 * @param {number} x a distance from the window's left edge
 */
function columnNear(plot, x) {
  const distances = columnsOf(plot).map((column) => {
    const { left, right } = column.getBoundingClientRect();
    return Math.abs((left + right) / 2 - x);
  });
  return stopsOf(plot).sort((a, b) => (distances[a] ?? 0) - (distances[b] ?? 0))[0] ?? -1;
}

/**
 * Returns the column that a key leads to, or undefined if the key is not the chart's.
 * @param {HTMLElement} plot
 * @param {KeyboardEvent} event
 */
function columnAfterKey(plot, event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return undefined;
  const stops = stopsOf(plot);
  switch (event.key) {
    case "ArrowLeft":
    case "ArrowDown":
      return stops.filter((i) => i < chosen).at(-1) ?? chosen;
    case "ArrowRight":
    case "ArrowUp":
      return stops.find((i) => i > chosen) ?? chosen;
    case "Home":
      return stops.at(0);
    case "End":
      return stops.at(-1);
    default:
      return undefined;
  }
}
