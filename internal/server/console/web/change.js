// The dialog in which an operator confirms a change, and gives its reason.

/** @import {Child} from "./dom.js" */
import { problemOf } from "./api.js";
import { byId, h, render } from "./dom.js";

/** @typedef {(outcome: HTMLElement) => void} Report */

const dialog = byId("change", HTMLDialogElement);
const form = byId("change-form", HTMLFormElement);
const text = byId("change-text", HTMLElement);
const reason = byId("change-reason", HTMLInputElement);
const problem = byId("change-problem", HTMLElement);

/**
 * A change that is turned down leaves the dialog open, with the cause.
 * @param {object} change
 * @param {string} change.title
 * @param {Child[]} change.text says what will happen
 * @param {string} change.action the label of the button
 * @param {(reason: string) => Promise<Child[]>} change.make resolves to what has happened
 * @param {Report} change.report
 */
export function confirmChange({ title, text: explanation, action, make, report }) {
  render(byId("change-title", HTMLElement), title);
  render(text, ...explanation);
  render(byId("change-yes", HTMLElement), action);
  form.ariaBusy = "false";
  const submit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    const outcome = await make(reason.value).catch(problemOf);
    const isOpen = dialog.open && form.onsubmit === submit;
    if (isOpen) form.ariaBusy = "false";
    if (outcome instanceof Error && outcome.turnedDown && isOpen) return render(problem, outcome.message);
    if (isOpen) cancelChange();
    report(
      !(outcome instanceof Error) ? h("p.note.good", {}, ...outcome)
      : outcome.turnedDown ? h("p.note.bad", {}, `Nothing was changed. ${outcome.message}`)
      // The reply may have been lost after the change was made.
      : h("p.note.warn", {}, `${outcome.message} The change may have been made all the same, so check below before you try again.`));
  };
  form.onsubmit = submit;
  dialog.showModal();
}

export function cancelChange() {
  dialog.close();
  // No customer's text stays behind in the page, or passes to the next change.
  form.reset();
  for (const element of [text, problem]) render(element);
  const terms = byId("override-terms", HTMLFieldSetElement);
  terms.hidden = terms.disabled = true;
}

byId("change-cancel", HTMLButtonElement).onclick = cancelChange;
dialog.oncancel = cancelChange;
form.addEventListener("input", () => render(problem));
