// Comments flying over the video. A place follows from the video's time alone, so pausing,
// seeking and any playback rate need no code.

import { commentElement } from "./controls.js";

export const FLIGHT = 16; // seconds until a comment as wide as the screen has left it
const SPEED = 2 / FLIGHT; // screen widths a second; the same for all, so that none overtakes
const LANES = 13;
const LANE = 6.5; // percent of the height; the video's controls get the rest
const GAP = 0.015;

export class Screen {
  #flying = new Map();
  #shape;

  constructor(node) {
    this.node = node;
  }

  /** `comments` are those of the last FLIGHT seconds, oldest first. */
  draw(now, comments) {
    const { clientWidth: width, clientHeight: height } = this.node;
    const current = new Set(width / height === this.#shape ? comments : []);
    this.#shape = width / height;
    for (const [comment, { node }] of this.#flying) {
      if (current.has(comment)) continue;
      node.remove();
      this.#flying.delete(comment);
    }
    for (const comment of comments) {
      if (!this.#flying.has(comment)) this.#flying.set(comment, this.#launch(comment, width));
      const shift = (comment.time - now) * SPEED * width;
      this.#flying.get(comment).node.style.transform = `translateX(${shift}px)`;
    }
  }

  /** In the highest free lane. With none free, the comment is not shown. */
  #launch(comment, width) {
    const node = this.node.appendChild(commentElement(comment));
    const head = comment.time * SPEED;
    const tail = head + node.offsetWidth / width + GAP;
    const taken = new Set();
    for (const other of this.#flying.values()) {
      if (other.head < tail && head < other.tail) taken.add(other.lane);
    }
    const lane = [...Array(LANES).keys()].find((each) => !taken.has(each));
    if (lane === undefined) node.remove();
    else node.style.top = `${2 + lane * LANE}%`;
    return { node, lane, head, tail };
  }
}
