// Waits run on the steady clock from the reply that gave them, and times of day
// come from the server, so the browser's own date never matters.

/** @typedef {{serverMs: number, steadyMs: number}} Reading When a reply was written, and when it came. */

/** @type {(reply: {now_ms: number}) => Reading} */
export const readingOf = (reply) => ({ serverMs: reply.now_ms, steadyMs: performance.now() });

/** @param {Reading} reading */
export const since = (reading) => performance.now() - reading.steadyMs;

/** @type {[name: string, seconds: number][]} */
const units = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

/**
 * Writes a length of time in its two largest units, rounded up: "59 min 8 s".
 * @param {number} ms
 */
export function duration(ms) {
  const fine = ms > 86_400_000 ? 3600 : ms > 3_600_000 ? 60 : 1;
  let seconds = Math.max(Math.ceil(ms / 1000 / fine), 1) * fine;
  const words = [];
  for (const [name, length] of units) {
    if (seconds >= length) words.push(`${Math.floor(seconds / length)}\u00a0${name}`);
    seconds %= length;
  }
  return words.join(" ");
}

/** @param {number} ms */
export function ago(ms) {
  const unit = units.find(([, length]) => ms >= Math.max(length, 5) * 1000);
  return unit ? `${Math.floor(ms / 1000 / unit[1])}\u00a0${unit[0]} ago` : "just now";
}

const clock = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" });
const today = new Intl.DateTimeFormat("en", clock);
const otherDay = new Intl.DateTimeFormat("en", { ...clock, year: "numeric", month: "short", day: "numeric" });

/**
 * Says when one of the server's instants is, in the browser's time zone.
 * @param {Reading} reading
 * @param {number} ms
 */
export function timeOf(reading, ms) {
  const time = new Date(ms);
  return (time.toDateString() === new Date(reading.serverMs).toDateString() ? today : otherDay).format(time);
}

/** @type {(reading: Reading, waitMs: number) => string} */
export const endOf = (reading, waitMs) => timeOf(reading, Math.ceil((reading.serverMs + waitMs) / 1000) * 1000);

/** @type {(reading: Reading, waitMs: number) => string} */
export const leftOf = (reading, waitMs) => duration(waitMs - since(reading));
