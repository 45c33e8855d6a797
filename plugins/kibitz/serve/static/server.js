// Calls to the server, and tasks that outlast its absence.

import { $, model, setup } from "./controls.js";
import { notify } from "./notices.js";

const [RETRY, WATCH] = [1000, 3000]; // milliseconds
const AWAY = "The server is not answering. Nothing is lost: the page goes on when it is back.";
const BUSY = "The server is busy. The page goes on when it has room.";
const NO_TOKEN = "Enter this server’s token, at the top.";
const WRONG_TOKEN = "That token is wrong. Enter the one that the server was started with.";

/** A failure that says nothing against the request, which is therefore sent again. */
class Temporary extends Error {}

/** This fires "model" when the model's abilities change, and "restart" for a new server. */
export const server = new EventTarget();

const sleep = (time) => new Promise((resume) => setTimeout(resume, time));

export const token = () => $("token").value.trim();

/** Returns the error for an HTTP status, or with none for a lost connection. */
export function failure(status, detail) {
  if (status === 401) return new Temporary(token() ? WRONG_TOKEN : NO_TOKEN);
  if (status === 429) return new Temporary(BUSY);
  // A 502 with a detail is Kibitz's own, about its model. One without is a proxy's.
  if (!status || (status > 500 && !(status === 502 && detail))) return new Temporary(AWAY);
  return new Error(detail ?? `The server failed with status ${status}. Its log may say why.`);
}

/** Sends a GET, or with a body a POST: a file as it is, and anything else as JSON. */
export async function send(path, body, signal) {
  // No token has other letters than these, nor may a header.
  const headers = /[^!-~]/.test(token()) ? {} : { Authorization: `Bearer ${token()}` };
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
  signal?.throwIfAborted();
  return answer;
}

/** Learns what the server is now, and fails as any call would. A WebSocket does not say why. */
export async function checkServer(signal) {
  const health = await call("health", null, signal);
  if (Object.keys(health).some((key) => String(health[key]) !== String(model[key]))) {
    Object.assign(model, health);
    server.dispatchEvent(new Event("model"));
  }
  const answer = await call("player/setup", null, signal);
  const hasRestarted = setup.started && setup.started !== answer.started;
  Object.assign(setup, answer);
  if (hasRestarted) server.dispatchEvent(new Event("restart"));
  signal?.throwIfAborted();
}

/** Notices a restart while the page has nothing to ask. */
export async function watchServer() {
  for (;;) await sleep(WATCH).then(checkServer).catch(() => {});
}

/** Work that is tried until the server does it. Its error is shown until it is tried anew. */
export class Task {
  #action;
  #check;
  #run;

  /** `action` is given an AbortSignal, and then the arguments of `start`. `check` comes first. */
  constructor(action, check = checkServer) {
    [this.#action, this.#check] = [action, check];
  }

  get isRunning() {
    return this.#run?.signal.aborted === false;
  }

  /** Replaces any earlier run. It resolves when this one has ended, in any way. */
  async start(...values) {
    this.#run?.abort();
    const run = (this.#run = new AbortController());
    const { signal } = run;
    for (let hasReached = false; !signal.aborted; ) {
      const wasAway = !hasReached;
      try {
        hasReached = false;
        await this.#check(signal);
        hasReached = true;
        if (wasAway) notify(this, null); // a slow model's answer may be far off
        await this.#action(signal, ...values);
        if (!signal.aborted) this.stop();
      } catch (error) {
        if (signal.aborted) break;
        notify(this, error.message);
        if (error instanceof Temporary) await sleep(RETRY);
        else run.abort();
      }
    }
  }

  stop() {
    this.#run?.abort();
    notify(this, null);
  }
}
