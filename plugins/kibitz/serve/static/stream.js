// A connection to /v1/live, and a hidden copy of the video, which seeks ahead for its frames.

import { model } from "./controls.js";
import { checkServer, failure, token } from "./server.js";

const BAD_FRAME =
  "A frame of the video cannot be decoded. Untick “Show the model the frames” to go on without.";

export class Stream {
  #socket;
  #waiting;
  #failure;

  /** Aborting `signal` closes the stream, so that the server drops its work. */
  static async open(settings, signal) {
    await checkServer(signal);
    const stream = new Stream();
    const address = new URL("v1/live", location.href.replace(/^http/, "ws"));
    if (token()) address.searchParams.set("token", token());
    const socket = (stream.#socket = new WebSocket(address));
    signal.addEventListener("abort", () => socket.close());
    socket.onopen = () => stream.#waiting.resolve();
    socket.onclose = () => stream.#fail(failure());
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type !== "error") stream.#waiting.resolve(message);
      else stream.#fail(failure(message.status, message.detail));
    };
    await stream.#answer();
    stream.send("settings", settings);
    return stream;
  }

  send(type, fields) {
    if (!this.#failure) this.#socket.send(JSON.stringify({ type, ...fields }));
  }

  tick(time) {
    this.send("tick", { time });
    return this.#answer();
  }

  close() {
    this.#socket.close();
  }

  #answer() {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => (this.#waiting = { resolve, reject }));
  }

  #fail(error) {
    this.#failure ??= error;
    this.#waiting.reject(this.#failure);
  }
}

export class Camera {
  #video = Object.assign(document.createElement("video"), { muted: true, preload: "auto" });
  #canvas = document.createElement("canvas");

  constructor(source) {
    this.#video.src = source;
  }

  async frame(second) {
    if (this.#video.error) throw new Error(BAD_FRAME);
    if (!this.#video.readyState) await this.#event("onloadedmetadata");
    this.#video.currentTime = second + 0.001; // a rounding must not pick the frame before
    await this.#event("onseeked");
    // The picture keeps its shape, and the server resizes it as in training.
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.max(model.picture_side, 128) / Math.min(videoWidth, videoHeight);
    const width = (this.#canvas.width = Math.round(videoWidth * Math.min(scale, 1)));
    const height = (this.#canvas.height = Math.round(videoHeight * Math.min(scale, 1)));
    const pen = this.#canvas.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.drawImage(this.#video, 0, 0, width, height);
    return this.#canvas.toDataURL("image/jpeg", 0.95);
  }

  close() {
    this.#video.removeAttribute("src");
    this.#video.load();
  }

  #event(name) {
    return new Promise((resolve, reject) => {
      this.#video[name] = resolve;
      this.#video.onerror = () => reject(new Error(BAD_FRAME));
    });
  }
}
