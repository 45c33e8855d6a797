// The track of generated comments. It is written from the playhead on, then from the start.
// A moment that is written stays until the server has answered with its replacement.

import { $, model } from "./controls.js";
import { notify, warner } from "./notices.js";
import { rate } from "./playback.js";
import { CROSSING } from "./screen.js";
import { Task } from "./server.js";
import { checkLimits } from "./settings.js";
import { Speed } from "./speed.js";
import { Camera, Stream } from "./stream.js";

export const EVERY = 2; // the seconds of one moment
// One tick is told of so many of the viewers' latest comments, and of the latest lines.
const [CONTEXT, SPEECH] = [200, 60];
const LINES_AHEAD = 100;

export const momentAt = (time) => Math.floor(Math.max(time, 0) / EVERY) * EVERY;

/** Returns how many of `items`, which are in order of time, come before `time`. */
export function countBefore(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].time < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Track extends EventTarget {
  moments = new Map(); // keyed by a moment's first second
  speed = new Speed(EVERY);
  answeredAt = 0; // when the latest moment came, or else when the writing began
  #plan = { duration: 0 };
  #warn = warner();
  #writing = new Task((signal) => this.#write(signal, this.#plan));

  /**
   * Writes the moments that are missing or belong to another `edition`. The plan also has the
   * `duration`, the socket's `settings`, `viewers`, `lines`, and the address of any `frames`.
   */
  follow(plan) {
    const isSame = ["duration", "edition", "viewers"].every((key) => plan[key] === this.#plan[key]);
    if (isSame && this.isWriting) return; // a slow model's work on a moment is not thrown away
    if (plan.edition !== this.#plan.edition) this.#warn();
    [this.#plan, this.answeredAt] = [plan, performance.now()];
    if (plan.duration) this.#writing.start();
    else this.#writing.stop();
    this.dispatchEvent(new Event("change"));
  }

  clear() {
    this.follow({ duration: 0 });
    this.moments.clear();
  }

  get duration() {
    return this.#plan.duration;
  }

  get isWriting() {
    return this.#writing.isRunning;
  }

  isWritten(second) {
    return this.moments.has(second) && this.moments.get(second).edition === this.#plan.edition;
  }

  has(comment) {
    return Boolean(this.moments.get(momentAt(comment.time))?.comments.includes(comment));
  }

  /** Returns how many seconds after `time` are written, or Infinity if it is `enough` or all. */
  writtenAfter(time, enough) {
    const gap = this.#seconds(time, time + enough).find((second) => !this.isWritten(second));
    return gap === undefined ? Infinity : Math.max(gap - time, 0);
  }

  /** The share of the video, from 0 to 1, that is written as the plan asks. */
  get share() {
    const written = this.#seconds(0).filter((second) => this.isWritten(second));
    return written.length / (this.#seconds(0).length || 1);
  }

  /** Whether a part of the track was written with other viewers' comments than the plan's. */
  get missesViewers() {
    const { viewers = [], edition } = this.#plan;
    const differs = (other) => other !== viewers && other.length + viewers.length > 0;
    const moments = [...this.moments.values()];
    return moments.some((each) => each.edition === edition && differs(each.viewers));
  }

  /** Returns the comments of the moments from `start` to `end`, in order of time. */
  comments(start = 0, end = Infinity) {
    const found = this.#seconds(start, end).flatMap((at) => this.moments.get(at)?.comments ?? []);
    return found.filter(({ time }) => time < this.#plan.duration);
  }

  /** Resolves when the track is whole. Writing that an error has ended is tried again. */
  async finished(signal) {
    if (!this.#writing.isRunning) this.#writing.start();
    while (this.share < 1) {
      await new Promise((resume) => this.addEventListener("change", resume, { once: true }));
      signal.throwIfAborted();
    }
  }

  #seconds(start, end = Infinity) {
    const seconds = [];
    for (let at = momentAt(start); at <= end && at < this.#plan.duration; at += EVERY) {
      seconds.push(at);
    }
    return seconds;
  }

  #next() {
    const { currentTime, paused } = $("video");
    // A still picture shows earlier comments. A video that does not wait will have moved on.
    const ahead = paused ? -CROSSING : $("patient").checked ? 0 : this.speed.headStart(rate());
    const seconds = [...this.#seconds(currentTime + ahead), ...this.#seconds(0)];
    return seconds.find((second) => !this.isWritten(second));
  }

  async #write(signal, plan) {
    checkLimits(plan.settings);
    const camera = plan.frames && new Camera(plan.frames);
    let stream, last, second;
    try {
      while ((second = this.#next()) !== undefined) {
        if (!(second > last)) {
          stream?.close(); // a stream only goes forward
          [stream, last] = [await Stream.open(plan.settings, signal), -Infinity];
        }
        const askedAt = performance.now();
        await tell(stream, plan, camera, last, second);
        const { comments, forecast, refused, warnings } = await stream.tick(second);
        signal.throwIfAborted();
        // A comment is found by its moment, so rounding must not move it into the next.
        for (const each of comments) each.time = Math.min(each.time, second + EVERY - 0.001);
        const { edition, viewers } = plan;
        this.moments.set((last = second), { comments, forecast, edition, viewers });
        this.answeredAt = performance.now();
        this.speed.note((this.answeredAt - askedAt) / 1000, Boolean(comments.length || refused));
        notify(this.#writing, null);
        this.#warn(warnings);
        this.dispatchEvent(new Event("change"));
      }
    } finally {
      stream?.close();
      camera?.close();
    }
  }
}

/** Sends what was typed, said and seen since the tick at `last`. */
async function tell(stream, { viewers, lines }, camera, last, second) {
  const typed = viewers.slice(countBefore(viewers, last), countBefore(viewers, second));
  for (const { time, text } of typed.slice(-CONTEXT)) stream.send("comment", { time, text });
  // Told that lines will come, the model never reads itself, nor takes a song's for the language.
  const sent = last < 0 ? 0 : countBefore(lines, last) + LINES_AHEAD;
  const said = lines.slice(sent, countBefore(lines, second) + LINES_AHEAD);
  for (const line of said.slice(-SPEECH - LINES_AHEAD)) stream.send("speech", line);
  for (let at = Math.max(last + 1, second + 1 - model.frames, 0); camera && at <= second; at++) {
    stream.send("frame", { frame: await camera.frame(at) });
  }
}
