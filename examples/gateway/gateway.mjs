// A gateway that holds each API key to its tokens: node gateway.mjs MODEL_URL [PORT]
// The model checks the key, and its reply has usage.total_tokens.
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import * as rollcap from "./rollcap.mjs";

const [modelURL, port = 8080] = process.argv.slice(2);
const maxPromptBytes = 32_000;
const usualReplyTokens = 500;

async function complete(key, prompt) {
  const account = createHash("sha256").update(key).digest("hex");
  const estimate = Math.ceil(prompt.length / 4) + usualReplyTokens;
  const decision = await rollcap.call("chat", "reserve", { fields: { account, tokens: estimate } });
  if (!decision.allowed) return refusal(decision.retry_after_ms);

  const response = await askModel(key, prompt);
  const body = await response.text();
  const { ticket } = decision;
  const recorded = response.ok
    ? rollcap.call("chat", "settle", { ticket, fields: { tokens: JSON.parse(body).usage.total_tokens } })
    : rollcap.call("chat", "refund", { ticket });
  await recorded.catch(console.error); // The estimate stands, and the client still gets its answer.
  return { status: response.status, body };
}

function askModel(key, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${key}` };
  return fetch(modelURL, { method: "POST", headers, body, signal: AbortSignal.timeout(120_000) });
}

function refusal(waitMS) {
  const headers = waitMS === null ? {} : { "Retry-After": Math.ceil(waitMS / 1000) };
  return { ...problem(429, "this request is over your limit"), headers };
}

function problem(status, error) {
  return { status, body: JSON.stringify({ error }) };
}

async function answer(request) {
  const key = /^Bearer (\S+)$/.exec(request.headers.authorization ?? "")?.[1];
  if (!key) return problem(401, "send your API key as a bearer token");
  const bytes = Number(request.headers["content-length"] ?? Infinity);
  if (bytes > maxPromptBytes) return problem(413, `send a Content-Length of at most ${maxPromptBytes}`);
  try {
    return await complete(key, await text(request));
  } catch (error) {
    console.error(error);
    return problem(503, "try again later");
  }
}

const server = createServer(async (request, response) => {
  const { status, headers, body } = await answer(request);
  response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(body);
});
server.listen(port, "127.0.0.1", () => console.log(`Gateway: http://127.0.0.1:${server.address().port}`));
