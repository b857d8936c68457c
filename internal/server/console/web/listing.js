// A list that follows the server, and that a search narrows.

/** @import {Listing, Part} from "./api.js" */
/** @import {Reading} from "./time.js" */
import { grouped } from "./chart.js";
import { h, render } from "./dom.js";
import { Poller } from "./poller.js";
import { readingOf } from "./time.js";

/** @template {{key: Part[]}} Item */
export class LiveList {
  #parts;
  #poller;
  /** @type {{listing: Listing<Item>, reading: Reading} | undefined} */
  #shown;

  /**
   * @param {object} parts
   * @param {HTMLElement} parts.element
   * @param {HTMLInputElement} parts.search
   * @param {string} parts.none what to say of an empty list
   * @param {(search: string) => Promise<Listing<Item>>} parts.ask
   * @param {(item: Item, reading: Reading) => HTMLElement} parts.row
   */
  constructor(parts) {
    this.#parts = parts;
    this.#poller = new Poller(
      () => parts.ask(parts.search.value),
      (listing) => {
        this.#shown = { listing, reading: readingOf(listing) };
        this.draw();
      },
      (problem) => {
        this.#shown = undefined;
        render(parts.element, h("p.note.warn", {}, `This list cannot be read just now. ${problem.message}`));
      });
    parts.search.oninput = () => this.start();
  }

  start() {
    void this.#poller.start();
  }

  stop() {
    this.#poller.stop();
    this.#shown = undefined;
    render(this.#parts.element);
  }

  clear() {
    this.#parts.search.value = "";
  }

  draw() {
    if (!this.#shown) return;
    const [{ element, search, none, row }, { listing: { items, unlisted }, reading }] = [this.#parts, this.#shown];
    render(element,
      items.length === 0
        ? h("p.empty", {}, search.value.trim() ? "Nothing matches that search." : none)
        : h("ul.rows", {}, ...items.map((item) => row(item, reading))),
      unlisted > 0 && h("p.muted.small", {}, `Search to find any of the ${grouped(unlisted)} older ones.`),
      items.some(({ key }) => key[0]?.text === "") &&
        h("p.muted.small", {}, "Some customers are hidden, and no search finds them, because the instances have no --secret under which to share their names."));
  }
}
