// Counts a wait down on the server's clock, and disables the button until it ends or
// the address is changed.

const countdown = /** @type {HTMLElement} */ (document.getElementById("countdown"));
const ready = /** @type {HTMLElement} */ (document.getElementById("ready"));
const button = /** @type {HTMLButtonElement} */ (document.querySelector("form button"));
const email = document.querySelector("input[type=email]");
const until = Number(countdown.dataset["until"]);

/**
 * Pairs a reading of the server's clock with this device's two clocks. The
 * reading is already old when it arrives, so the count can be late, never early.
 * @param {number} server
 */
const anchorAt = (server) => ({ server, steady: performance.now(), wall: Date.now() });

let anchor = anchorAt(Number(countdown.dataset["now"]));
let asking = false;
let timer = 0;

async function askServer() {
  asking = true;
  try {
    const reply = await fetch("/clock", { signal: AbortSignal.timeout(10_000) });
    if (reply.ok) anchor = anchorAt(await reply.json());
  } catch {
    // The network is often down just after waking. The next tick asks again.
  }
  asking = false;
}

/** @param {number} seconds */
function inWords(seconds) {
  const parts = { hour: Math.floor(seconds / 3600), minute: Math.floor(seconds / 60) % 60, second: seconds % 60 };
  return Object.entries(parts)
    .filter(([, count]) => count > 0)
    .map(([unit, count]) => `${count} ${unit}${count === 1 ? "" : "s"}`)
    .join(" ");
}

function tick() {
  clearTimeout(timer);
  const elapsed = performance.now() - anchor.steady;
  const left = until - anchor.server - elapsed;
  const corrected = email instanceof HTMLInputElement && email.value !== email.defaultValue;
  button.disabled = left > 0 && !corrected;
  if (left <= 0) {
    document.removeEventListener("visibilitychange", tick);
    countdown.hidden = true;
    ready.textContent = "You can try again now."; // The one change that is announced.
    return;
  }
  countdown.textContent = `Try again in ${inWords(Math.ceil(left / 1000))}.`;
  timer = setTimeout(tick, Math.ceil(left % 1000) || 1000);

  // When the two clocks part, either the device slept and the steady one stood
  // still, or someone set the time. Only the server can say which.
  if (!asking && Math.abs(Date.now() - anchor.wall - elapsed) > 1000) void askServer();
}

document.addEventListener("visibilitychange", tick);
email?.addEventListener("input", tick);
tick();
