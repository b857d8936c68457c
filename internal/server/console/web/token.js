// Keeps the admin token for this tab, and asks for it when there is none.

import { problemOf, redeem } from "./api.js";
import { byId } from "./dom.js";

const form = byId("sign-in", HTMLFormElement);
const input = byId("token", HTMLInputElement);
const problem = byId("token-problem", HTMLElement);
const signOutButton = byId("sign-out", HTMLButtonElement);
const storageKey = "rollcap-admin-token";

let token = "";
let onChange = () => {};

export const currentToken = () => token;

/**
 * Finds the token, and calls changed now and whenever it or the address changes.
 * @param {() => void} changed
 */
export function watchToken(changed) {
  onChange = changed;
  try {
    token = sessionStorage.getItem(storageKey) ?? "";
  } catch {
    // Without storage, the token lasts as long as the page.
  }
  addEventListener("hashchange", () => void readAddress());
  void readAddress();
}

/** Takes a link's code, or a token, out of the address. */
async function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const [code, given] = [address.get("code"), address.get("token")];
  if (code !== null || given !== null) history.replaceState(null, "", location.pathname);
  const outcome = code === null ? given : await redeem(code).catch(problemOf);
  setToken(typeof outcome === "string" ? outcome : token);
  if (outcome instanceof Error && !token) problem.textContent = outcome.message;
}

/** @param {{refused: boolean}} cause */
export function signOut({ refused }) {
  setToken("");
  if (refused) problem.textContent = "The server does not accept that token.";
}

/** @param {string} next */
function setToken(next) {
  if (/[^ -~]/.test(next)) return signOut({ refused: true }); // No header could carry it.
  token = next;
  try {
    if (token) sessionStorage.setItem(storageKey, token);
    else sessionStorage.removeItem(storageKey);
  } catch {
    // As above.
  }
  form.hidden = token !== "";
  signOutButton.hidden = token === "";
  input.value = problem.textContent = "";
  onChange();
  if (!token) input.focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  setToken(input.value.trim());
};
signOutButton.onclick = () => signOut({ refused: false });
