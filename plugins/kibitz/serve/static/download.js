// The Download button, which finishes the track and saves it.

import { $ } from "./controls.js";
import { Task, send } from "./server.js";

const EMPTY = "The track has no comments. Raise the density.";

export class Download {
  #track;
  #saving;

  /** `source()` returns the file that the track is for, or null. */
  constructor(track, source) {
    this.#track = track;
    this.#saving = new Task(async (signal) => {
      await track.finished(signal);
      if (!track.comments().length) throw new Error(EMPTY);
      const suffix = $("format").value;
      const download = `${source().name.replace(/\.[^.]*$/, "")}.generated${suffix}`;
      const path = `player/write?${new URLSearchParams({ suffix })}`;
      const href = URL.createObjectURL(await send(path, track.comments(), signal));
      Object.assign(document.createElement("a"), { href, download }).click();
      setTimeout(URL.revokeObjectURL, 60_000, href);
    });
    track.addEventListener("change", () => {
      // An error about the track as it was no longer holds.
      if (!this.#saving.isRunning || !track.duration) this.#saving.stop();
      this.#show();
    });
    $("download").onclick = () => {
      this.#saving.start().then(() => this.#show());
      this.#show();
    };
    $("cancel").onclick = () => {
      this.#saving.stop();
      this.#show();
    };
  }

  #show() {
    const { isRunning } = this.#saving;
    if (isRunning) $("finishing").value = this.#track.share;
    $("saving").hidden = !isRunning;
    $("download").disabled = isRunning || !this.#track.duration;
  }
}
