// Calls to the server, and tasks that outlast its absence.

import { $ } from "./controls.js";
import { notify } from "./notices.js";

const RETRY = 1000; // milliseconds
const AWAY = "The server is not answering. Nothing is lost: the page goes on when it is back.";
const BUSY = "The server is busy. The page goes on when it has room.";
const NO_TOKEN = "Enter this server’s token, at the top.";
const WRONG_TOKEN = "That token is wrong. Enter the one that the server was started with.";

/** A failure that says nothing against the request, which is therefore sent again. */
class Temporary extends Error {}

export const token = () => $("token").value.trim();

/** Returns the error for an HTTP status, or with none for a lost connection. */
export function failure(status, detail) {
  if (status === 401) {
    $("lock").hidden = false; // the server may have come back with a token
    return new Temporary(token() ? WRONG_TOKEN : NO_TOKEN);
  }
  if (status === 429) return new Temporary(BUSY);
  if (!status || status > 500) return new Temporary(AWAY);
  return new Error(detail ?? `The server failed with status ${status}. Its log may say why.`);
}

/** Sends a GET, or with a body a POST: a file as it is, and anything else as JSON. */
export async function send(path, body, signal) {
  if (/[^!-~]/.test(token())) throw failure(401); // no token has such letters, nor may a header
  const headers = { Authorization: `Bearer ${token()}` };
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, content;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body, signal });
    content = await response.blob();
  } catch {
    throw failure();
  }
  if (response.ok) return content;
  const isJson = content.type === "application/json";
  throw failure(response.status, isJson ? JSON.parse(await content.text()).detail : undefined);
}

export async function call(path, body, signal) {
  const answer = JSON.parse(await (await send(path, body, signal)).text());
  signal.throwIfAborted();
  return answer;
}

/** Fails as any call would. A WebSocket cannot tell a wrong token from a server that is away. */
export const checkServer = async (signal) => (await call("player/setup", null, signal)).formats;

/** Work that is tried until the server does it. Its error is shown until it succeeds. */
export class Task {
  #action;
  #run;

  /** `action` is given an AbortSignal, and then the arguments of `start`. */
  constructor(action) {
    this.#action = action;
  }

  get isRunning() {
    return this.#run?.signal.aborted === false;
  }

  /** Replaces any earlier run. It resolves when this one has ended, in any way. */
  async start(...values) {
    this.#run?.abort();
    const run = (this.#run = new AbortController());
    const { signal } = run;
    for (let attempt = 0; !signal.aborted; attempt++) {
      try {
        if (attempt) await checkServer(signal); // before a large file is sent again
        await this.#action(signal, ...values);
        if (!signal.aborted) this.stop();
      } catch (error) {
        if (signal.aborted) break;
        notify(this, error.message);
        if (error instanceof Temporary) await new Promise((resume) => setTimeout(resume, RETRY));
        else run.abort();
      }
    }
  }

  stop() {
    this.#run?.abort();
    notify(this, null);
  }
}
