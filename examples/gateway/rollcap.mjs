// Calls a rollcap server, with a timeout and retries that never charge twice.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const { ROLLCAP_URL = "http://127.0.0.1:8470", ROLLCAP_TOKEN } = process.env;
const headers = { "Content-Type": "application/json" };
if (ROLLCAP_TOKEN) headers.Authorization = `Bearer ${ROLLCAP_TOKEN}`;

/** Returns the server's reply, which may be a refusal. Throws if there is none. */
export async function call(policy, action, request) {
  const takesID = ["allow", "reserve", "charge"].includes(action);
  // Every attempt sends the same id. In a batch, give each request one yourself.
  const body = JSON.stringify(takesID ? { id: randomUUID(), ...request } : request);
  const url = `${ROLLCAP_URL}/v1/policies/${policy}/${action}`;
  let failure;
  for (const pause of [0, 100, 500]) {
    await sleep(pause);
    try {
      const response = await fetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(2000) });
      if (response.status === 200 || response.status === 429) return await response.json();
      failure = `${response.status} ${await response.text()}`;
      if (response.status < 500) break; // The request is wrong, so a retry cannot help.
    } catch (error) {
      failure = error.cause ?? error;
    }
  }
  throw new Error(`rollcap: ${failure}`);
}
