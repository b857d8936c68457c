// The lists of refused customers, each row of which looks its key up.

/** @import {Part, Refusal, RefusalLists as Lists} from "./api.js" */
/** @import {Setting} from "./app.js" */
/** @import {Reading} from "./time.js" */
import { getRefusals } from "./api.js";
import { byId, h, render } from "./dom.js";
import { Instances } from "./instances.js";
import { Poller } from "./poller.js";
import { ago, leftOf, readingOf, since } from "./time.js";
import { countOf, keyText } from "./words.js";

const firstFew = 5;

const causes = {
  "no secret": "Give every instance the same --secret to see the whole fleet.",
  "no store": "The others’ lists are in the store, which is not answering.",
};

/**
 * @param {Refusal} refusal
 * @param {Reading} reading
 * @param {(key: Part[]) => void} open
 */
export function refusalItem({ rule, key, count, ago_ms, now }, reading, open) {
  const [wait, state] =
    now === null ? [h("span.muted", {}, "Wait not known"), ""]
    : now.wait_ms === null ? [h("b.wait", {}, "Never fits"), "no wait helps"]
    : now.wait_ms > since(reading) ? [h("b.wait", {}, leftOf(reading, now.wait_ms)), now.banned ? "banned" : "to wait"]
    : [h("span.muted", {}, "Wait over"), ""];
  return h("li", { "data-key": JSON.stringify([rule, key]) },
    h("button.refusal", { type: "button", onclick: () => open(key) },
      h("span", {}, ...keyText(key), " "), h("span", {}, wait, " "),
      h("span.muted.small", {}, `${countOf(count, "time")} · ${ago(ago_ms + since(reading))} · rule ${rule} `), h("span.muted.small", {}, state)));
}

export class RefusalLists {
  #element = byId("refusals", HTMLElement);
  #open;
  #policy = "";
  #pointedAt = false;
  #outdated = false;
  #expanded = { recent: false, most: false };
  /** @type {Instances<Lists>} */
  #instances = new Instances(5);
  /** @type {{lists: Lists, reading: Reading} | undefined} */
  #shown;

  #poller = new Poller(
    () => getRefusals(this.#policy),
    (lists) => {
      this.#instances.hear(lists);
      // Where each instance has only its own lists, the page keeps to one.
      const isFollowed = !lists.alone || this.#instances.answers[0] === lists;
      if (this.#outdated || (isFollowed && !this.#paused)) this.#shown = { lists, reading: readingOf(lists) };
      this.#outdated = false;
      this.draw();
    },
    () => {}); // A banner says that the server is not answering.

  /** @param {(key: Part[]) => void} open */
  constructor(open) {
    this.#open = open;
    this.#element.onpointerenter = this.#element.onpointerleave = (event) => {
      this.#pointedAt = event.type === "pointerenter";
    };
  }

  /** The lists are paused while someone chooses a row, or a click would open the wrong key. */
  get #paused() {
    return this.#element.querySelector(".refusal") !== null && (this.#pointedAt || this.#element.querySelector(".refusal:focus-visible") !== null);
  }

  /** @param {Setting} setting */
  update({ policy }) {
    this.#policy = policy.name;
  }

  /** Asks at once, and shows the answer even if the lists are paused. */
  start() {
    this.#outdated = true;
    void this.#poller.start();
  }

  stop() {
    this.#poller.stop();
    this.#instances.clear();
    this.#shown = undefined;
    render(this.#element);
  }

  clear() {
    this.#expanded = { recent: false, most: false };
  }

  draw() {
    if (!this.#shown) return;
    const { lists, reading } = this.#shown;
    const listView = (/** @type {"recent" | "most"} */ name, /** @type {string} */ title) => {
      const [refusals, expanded] = [lists[name], this.#expanded[name]];
      const toggle = () => {
        this.#expanded[name] = !expanded;
        this.draw();
      };
      return h("section.card", { id: name, "data-key": name, "aria-label": title },
        h("div.spread", {}, h("h2", {}, title), h("span.muted.small", {}, this.#paused ? "Paused while you choose" : "In the last hour")),
        refusals.length === 0
          ? h("p.empty", {}, lists.alone ? "This instance has refused nobody." : "Nobody has been refused.")
          : h("ul.refusals", {}, ...refusals.slice(0, expanded ? undefined : firstFew).map((refusal) => refusalItem(refusal, reading, this.#open))),
        refusals.length > firstFew &&
          h("button.quiet", { type: "button", "aria-expanded": String(expanded), onclick: toggle }, expanded ? "Show fewer" : `Show ${refusals.length - firstFew} more`));
    };
    render(this.#element,
      lists.alone && h("p.note.warn.small", {}, h("b", {}, "These lists show this instance alone"), ` (${lists.instance}). ${causes[lists.alone]}`),
      listView("recent", "Recently refused"),
      listView("most", "Most refused"));
  }
}
