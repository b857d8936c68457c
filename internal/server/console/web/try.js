// The form that sends a request through the public interface.

/** @import {Decision, Input, Part} from "./api.js" */
/** @import {Setting} from "./app.js" */
import { decide, problemOf } from "./api.js";
import { grouped } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { drawFields, readFields } from "./fields.js";
import { duration } from "./time.js";
import { ruleNames } from "./words.js";

/** Values that no real customer is likely to have. */
const samples = {
  email: "demo@mail.test", ip: "192.0.2.1", text: "demo", username: "demo", phone: "+1 202 555 0100", path: "/", method: "GET", host: "site.test",
};

/** @param {Input} input */
const sampleOf = ({ kind, role }) => (role === "key" ? samples[kind] : role === "cost" ? "1" : "");

/**
 * Quotes a value that the look-up would otherwise trim or unquote.
 * @param {Part} part
 */
const exactly = ({ field, text }) => ({ field, text: /^["\s]|\s$/.test(text) ? JSON.stringify(text) : text });

/**
 * @param {Decision} decision
 * @param {boolean} peek
 */
function decisionView({ allowed, remaining, retry_after_ms, refused_by, would_refuse, degraded, banned }, peek) {
  const outcome = allowed ? "allowed" : "refused";
  const sentences = [
    !allowed && refused_by.length > 0 && ` by ${banned ? "a ban in " : ""}${ruleNames(refused_by)}`,
    ". ",
    !allowed ? (retry_after_ms === null ? "It can never fit." : `The wait was ${duration(retry_after_ms)}.`)
    : remaining !== null ? `Room for ${grouped(remaining)} more.`
    : degraded ? "The store is away, so it was not judged."
    : "No rule limits it.",
    degraded && remaining !== null && " The store is away, so this instance judged it alone.",
    would_refuse && ` Shadow ${ruleNames(would_refuse)} would refuse it.`,
  ];
  return h(`p.note.${!allowed ? "bad" : degraded || would_refuse ? "warn" : "good"}`, {},
    h("b", {}, peek ? `Would be ${outcome}` : allowed ? "Allowed" : "Refused"), ...sentences);
}

export class TryForm {
  #form = byId("try-form", HTMLFormElement);
  #fields = byId("try-fields", HTMLElement);
  #result = byId("try-result", HTMLElement);
  #sendButton = byId("send", HTMLButtonElement);
  #lookUp;
  #policy = "";
  #attempts = 0;

  /** @param {(fields: Part[]) => void} lookUp */
  constructor(lookUp) {
    this.#lookUp = lookUp;
    // Enter presses the form's first button, which must be Peek.
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      void this.#send(event.submitter !== this.#sendButton);
    };
    this.#form.oninput = () => this.stop();
  }

  /** @param {Setting} setting */
  update({ policy, readOnly }) {
    this.#policy = policy.name;
    this.#sendButton.hidden = readOnly;
    render(byId("try-hint", HTMLElement), "Peek counts nothing.", !readOnly && " Send counts like any request.");
    drawFields(this.#fields, policy.inputs.filter((input) => input.role !== "derived"), sampleOf);
  }

  stop() {
    this.#attempts++;
    render(this.#result);
  }

  clear() {
    this.#form.reset();
  }

  /** @param {boolean} peek */
  async #send(peek) {
    const [attempt, parts] = [++this.#attempts, readFields(this.#fields)];
    const fields = Object.fromEntries(parts.map(({ field, text }) => [field, text]));
    const answer = await decide(this.#policy, peek ? "peek" : "allow", fields, byId("try-cost", HTMLInputElement).valueAsNumber).catch(problemOf);
    if (attempt !== this.#attempts) return;
    // New elements, so that a repeated answer is seen and heard as new.
    this.#result.replaceChildren(...(answer instanceof Error
      ? [h("p.note.bad", {}, answer.message)]
      : [decisionView(answer, peek), h("button.quiet", { type: "button", onclick: () => this.#lookUp(parts.map(exactly)) }, "Look these fields up")]));
    this.#result.scrollIntoView({ block: "nearest" });
  }
}
