// The files that the user picks. One that cannot be used leaves the earlier one in its place.

import { $, counted, setup } from "./controls.js";
import { warner } from "./notices.js";
import { Task, call, server } from "./server.js";

const MEBIBYTE = 2 ** 20;

export class Picker {
  file = null; // the one in use
  pending = null; // the name of one that is being read, and when that started
  #name;
  #reading;

  /** `use(file, signal)` reads a file and puts it to use, or throws. `check` is the Task's. */
  constructor(slot, use, check) {
    const input = $(`${slot}-file`);
    this.#name = $(`${slot}-name`);
    this.#reading = new Task(async (signal, file) => {
      await readable(file, file.slice(0, 1));
      await use(file, signal);
      this.file = file;
    }, check);
    input.onchange = async () => {
      const [file] = input.files;
      // A browser ignores the pick of a path that the field holds, and restores it after Back.
      input.value = "";
      if (!file) return;
      this.#show({ name: file.name, startedAt: performance.now() });
      await this.#reading.start(file);
      if (!this.#reading.isRunning) this.#show(null);
    };
    this.#show(null);
  }

  clear() {
    this.#reading.stop();
    this.file = null;
    this.#show(null);
  }

  #show(pending) {
    this.pending = pending;
    const name = pending ? `Reading ${pending.name}…` : this.file?.name;
    this.#name.textContent = this.#name.title = name ?? "none";
  }
}

/** This picker's files are read by the server, which also says what the model makes of them. */
export class TextPicker extends Picker {
  #warn = warner();
  #copy; // the file on the disk may change, or go
  #rereading;

  /** The file goes to `route`, with `fields()` in the address. `use` gets the server's answer. */
  constructor(slot, { route, fields = () => ({}) }, use) {
    const upload = (file, signal) => {
      const query = new URLSearchParams({ name: file.name, ...fields() });
      return call(`player/${route}?${query}`, file, signal);
    };
    super(slot, async (file, signal) => {
      checkUpload(file);
      const copy = new File([await readable(file, file)], file.name);
      const answer = await upload(copy, signal);
      use(answer, file);
      this.#copy = copy;
      this.#rereading.stop();
      this.#warn();
      this.#warn(answer.warnings);
    });
    this.#rereading = new Task(async (signal) => {
      this.#warn((await upload(this.#copy, signal)).warnings);
    });
    server.addEventListener("restart", () => {
      this.#warn(); // they were about the last model
      if (this.file && $("stage").offsetParent) this.#rereading.start();
    });
  }

  clear() {
    super.clear();
    this.#rereading.stop();
    this.#warn();
  }
}

function readable({ name }, part) {
  return part.arrayBuffer().catch(() => {
    throw new Error(`${name}: cannot be read. Has it moved or changed? Pick it again.`);
  });
}

function checkUpload({ name, size, type }) {
  if (type.startsWith("video/")) throw new Error(`${name}: is a video. Pick it under “Video”.`);
  if (size <= setup.most.bytes) return;
  const [has, most] = [size, setup.most.bytes].map((bytes) => counted(Math.ceil(bytes / MEBIBYTE)));
  throw new Error(`${name}: has ${has} MiB. Comments or subtitles may have ${most} MiB at most.`);
}
