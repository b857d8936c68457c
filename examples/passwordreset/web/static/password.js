// Has the browser point out a mismatch before the form is sent.

const password = /** @type {HTMLInputElement} */ (document.getElementById("password"));
const confirmation = /** @type {HTMLInputElement} */ (document.getElementById("confirm"));

function compare() {
  confirmation.setCustomValidity(confirmation.value === password.value ? "" : "The two passwords do not match.");
}

password.addEventListener("input", compare);
confirmation.addEventListener("input", compare);
compare();
