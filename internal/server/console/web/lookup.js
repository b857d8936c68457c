// The look-up: its form, and a result that follows the server while it is shown.

/** @import {Finding, Findings, Part, Problem} from "./api.js" */
/** @import {Setting} from "./app.js" */
/** @import {Reading} from "./time.js" */
import { lookUp } from "./api.js";
import { byId, h, render } from "./dom.js";
import { drawFields, readFields, writeFields } from "./fields.js";
import { findingView, sortOut } from "./findings.js";
import { askToLift, askToOverride } from "./override-form.js";
import { overrideItem } from "./overrides.js";
import { Poller } from "./poller.js";
import { revealLater } from "./reveal.js";
import { readingOf } from "./time.js";
import { askToUnblock } from "./unblock.js";
import { needsOf, obstaclesOf, verdictOf } from "./verdict.js";
import { countOf } from "./words.js";

const firstFields = 6;

export class Lookup {
  #form = byId("lookup-form", HTMLFormElement);
  #more = byId("lookup-more", HTMLDetailsElement);
  #answer = byId("answer", HTMLElement);
  #problem = byId("lookup-problem", HTMLElement);
  #done = byId("lookup-done", HTMLElement);
  #status = byId("lookup-status", HTMLElement);
  #others = byId("other-findings", HTMLDetailsElement);
  #onChange;
  /** @type {Setting | undefined} */
  #setting;
  /** @type {Part[] | undefined} The fields that were last looked up, unless they have been edited since. */
  #query;
  /** @type {{findings: Findings, reading: Reading} | Problem | undefined} */
  #shown;

  #poller = new Poller(
    () => lookUp(this.#setting?.policy.name ?? "", this.#query ?? []),
    (findings) => {
      this.#shown = { findings, reading: readingOf(findings) };
      this.draw();
    },
    (problem) => {
      if (problem.turnedDown) {
        this.stop(); // Asking again cannot mend bad input.
        render(this.#problem, problem.message);
      } else {
        this.#shown = problem;
        this.draw();
      }
    });

  /** @param {() => void} onChange called when an operator has changed something */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      void this.show(readFields(this.#form));
    };
    // One customer's standing must never pass for another's.
    this.#form.oninput = () => {
      this.#query = undefined;
      this.stop();
    };
  }

  /** @param {Setting} setting */
  update(setting) {
    this.#setting = setting;
    const inputs = setting.policy.inputs.filter((input) => input.role !== "cost");
    const first = inputs.filter((input) => input.role === "key").slice(0, firstFields);
    const more = inputs.filter((input) => !first.includes(input));
    drawFields(byId("lookup-fields", HTMLElement), first, () => "");
    drawFields(byId("lookup-more-fields", HTMLElement), more, () => "");
    this.#more.hidden = more.length === 0;
  }

  /**
   * Sets the fields for the next start.
   * @param {Part[]} fields
   */
  prepare(fields) {
    this.#query = fields;
  }

  /** Looks the same customer up again, by those of the fields that this policy has. */
  start() {
    if (!this.#query) return;
    writeFields(this.#form, this.#query);
    const fields = readFields(this.#form);
    if (fields.length > 0) void this.show(fields);
    else this.#query = undefined;
  }

  stop() {
    this.#poller.stop();
    this.#shown = undefined;
    for (const element of [this.#problem, this.#done]) render(element);
    this.draw();
  }

  clear() {
    this.#query = undefined;
    this.#form.reset();
  }

  /**
   * Looks some fields up, and takes the reader to the answer.
   * @param {Part[]} fields
   */
  async show(fields) {
    this.stop();
    writeFields(this.#form, fields);
    this.#more.open ||= readFields(this.#more).length > 0;
    this.#query = fields;
    const reveal = revealLater(this.#answer);
    await this.#poller.start();
    if (this.#query !== fields) return;
    if (!this.#shown) return this.#problem.scrollIntoView({ block: "nearest" });
    // The boxes that the verdict asks for must be in sight.
    const needs = this.#shown instanceof Error ? [] : needsOf(this.#shown.findings);
    this.#more.open ||= [...this.#more.querySelectorAll("input")].some((box) => needs.includes(box.dataset["field"] ?? ""));
    reveal();
  }

  /** Returns what to call with the outcome of a change to the customer who is shown. */
  #reporter() {
    const [query, policy] = [this.#query, this.#setting?.policy.name];
    const reveal = revealLater(this.#answer);
    return async (/** @type {HTMLElement} */ outcome) => {
      const isShown = () => query === this.#query && policy === this.#setting?.policy.name && this.#answer.checkVisibility();
      if (!isShown()) return;
      this.#onChange();
      render(this.#done, outcome);
      this.#shown = undefined; // The old verdict would contradict the outcome.
      this.draw();
      await this.#poller.start();
      if (isShown()) reveal();
    };
  }

  draw() {
    const [shown, setting] = [this.#shown, this.#setting];
    if (!shown || !setting || shown instanceof Error) return this.#drawNoFindings();
    const { findings, reading } = shown;
    const { tone, state, countdown, lines } = verdictOf(findings, reading);
    render(byId("verdict", HTMLElement),
      h(`div.verdict.note.${tone}`, {}, h("strong", {}, state, countdown), ...lines.map((line) => h("p", {}, ...line))),
      !setting.readOnly && h("div.remedies", {}, ...this.#remedies(setting, findings)));
    render(this.#status, state);

    const { name } = setting.policy;
    const clearForAll = (/** @type {Finding} */ { rule }) => askToUnblock(name, [{ rule: rule.name, key: [], any: [] }], "Clear for everyone", this.#reporter());
    const actions = { open: (/** @type {Part[]} */ key) => void this.show(key), clearForAll: setting.readOnly ? undefined : clearForAll };
    const { shown: first, others } = sortOut(findings.rules);
    const inVerdict = obstaclesOf(findings)[0]?.override;
    const overrides = findings.overrides.filter((override) => override !== inVerdict);
    render(byId("findings", HTMLElement),
      overrides.length > 0 && h("ul.rows", {}, ...overrides.map((override) =>
        overrideItem(override, reading, setting.readOnly ? undefined : () => askToLift(name, override, this.#reporter())))),
      ...first.map((finding) => findingView(finding, reading, actions)),
      first.some((f) => f.standing?.used) && h("p.legend.muted.small", {}, "Each bar runs from when a request was counted to when it stops counting."));
    this.#others.hidden = others.length === 0;
    render(byId("other-findings-title", HTMLElement), countOf(others.length, first.length > 0 ? "other rule" : "rule"));
    render(byId("other-findings-list", HTMLElement), ...(this.#others.open ? others : []).map((finding) => findingView(finding, reading, actions)));
  }

  #drawNoFindings() {
    const failure = this.#shown instanceof Error && this.#shown.message;
    render(byId("verdict", HTMLElement),
      failure ? h("div.verdict.note.warn", {}, h("strong", {}, "Cannot tell just now"), h("p", {}, `${failure} Trying again.`))
      : !this.#done.hasChildNodes() && h("p.empty", {}, "Fill in whatever you know, even a single field, to see whether they are blocked and until when."));
    render(this.#status, failure && "Cannot tell just now");
    this.#others.hidden = true;
    for (const id of ["findings", "other-findings-list"]) render(byId(id, HTMLElement));
  }

  /**
   * The first button is the one that frees the customer.
   * @param {Setting} setting
   * @param {Findings} findings
   */
  #remedies({ policy }, findings) {
    const [worst] = obstaclesOf(findings);
    const block = worst?.override;
    const suspects = !worst ? findings.rules.filter((f) => f.verdict === "unknown") : block || worst.wait === Infinity ? [] : [worst.finding];
    const frees = findings.clearing.some(({ rule }) => suspects.some((f) => f.rule.name === rule));
    const action = !frees ? "Clear counts" : worst ? "Unblock" : "Unblock anyway";
    /** @type {(name: string, id: string, label: string, onclick: () => void) => HTMLElement} */
    const button = (name, id, label, onclick) => h(name, { id, "data-key": id, type: "button", "aria-haspopup": "dialog", onclick }, `${label}…`);
    return [
      block && button("button.primary", "lift-block", "Lift the block", () => askToLift(policy.name, block, this.#reporter())),
      findings.clearing.length > 0 &&
        button(frees ? "button.primary" : "button", "unblock", action, () => askToUnblock(policy.name, findings.clearing, frees ? "Unblock" : action, this.#reporter())),
      button("button", "override", "Block or change limit", () => askToOverride(policy, this.#query ?? [], this.#reporter())),
    ];
  }
}
