// A connection to /v1/live, and a hidden copy of the video, which seeks ahead for its frames.

import { $, model } from "./controls.js";

export class Stream {
  #socket;
  #waiting;
  #failure;

  static async open(settings) {
    const stream = new Stream();
    const address = new URL("v1/live", location.href.replace(/^http/, "ws"));
    if (model.token) address.searchParams.set("token", $("token").value);
    const socket = (stream.#socket = new WebSocket(address));
    socket.onopen = () => stream.#waiting.resolve();
    socket.onclose = () => stream.#fail(new Error("The connection to the server is closed."));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type !== "error") stream.#waiting.resolve(message);
      else stream.#fail(Object.assign(new Error(message.detail), { busy: message.status === 429 }));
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
  #ready;

  constructor(source) {
    // The server squeezes it further, by averaging as in training, which a browser may not do.
    this.#canvas.width = this.#canvas.height = Math.max(model.picture_side, 128);
    this.#video.src = source;
    this.#ready = this.#event("onloadeddata");
  }

  async frame(second) {
    await this.#ready;
    this.#video.currentTime = second + 0.001; // a rounding must not pick the frame before
    await this.#event("onseeked");
    const { width, height } = this.#canvas;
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
      this.#video.onerror = () => reject(new Error("A frame of the video cannot be decoded."));
    });
  }
}
