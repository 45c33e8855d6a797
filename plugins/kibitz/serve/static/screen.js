// Comments flying over the video. Once a comment has a lane and a start, its place follows from
// the video's time alone, so pausing and any playback rate need no code.

import { $, commentElement } from "./controls.js";

export const CROSSING = 8; // the most seconds in which a letter crosses the screen
const MEMORY = 2 * CROSSING; // after a seek, the comments of so many seconds are laid out
const MAX_WAIT = 4; // seconds that a comment waits for a lane, before it goes to the list
// These are in font sizes. All comments have one speed, so that none overtakes.
const [LANE, GAP, MIN_SPEED] = [1.75, 0.8, 5];

export class Screen {
  #node = $("screen");
  #flights = new Map(); // keyed by comment
  #listed = new Map(); // those that found no lane, and their nodes
  #source;
  #shape = {};
  #drawnAt;

  /**
   * The source has `between(start, end)`, the comments of those seconds, oldest first, and tells
   * whether it still `has` a comment, and whether one `isOutdated` and waits for its replacement.
   */
  constructor(source) {
    this.#source = source;
  }

  /** Starts afresh, as after a seek. */
  clear() {
    this.#land();
    this.#listed.clear();
    $("unplaced").replaceChildren();
    $("overflow").hidden = true;
  }

  /** Takes away what the source has lost. A still picture then gives the room to the others. */
  revise(now, isPaused) {
    const { has, isOutdated } = this.#source;
    const lost = [...this.#flights.keys()].filter((comment) => !has(comment));
    for (const comment of lost) this.#remove(comment);
    const isLaidAgain = isPaused && lost.length > 0;
    if (isLaidAgain) this.#land();
    for (const [comment, node] of this.#listed) {
      if (!has(comment) || (isLaidAgain && comment.time >= now - MEMORY)) {
        this.#listed.delete(comment);
      }
      if (!this.#listed.has(comment) || isOutdated(comment)) node.remove();
    }
    $("overflow").hidden = !$("unplaced").firstChild;
  }

  draw(now, isPaused) {
    if (!this.#node.offsetParent) return;
    this.#measure();
    const { width, speed } = this.#shape;
    // While the video plays, a comment that is written a little late still enters at the edge.
    const isSteady = !isPaused && Math.abs(now - this.#drawnAt) < MAX_WAIT;
    const due = this.#source.between(isSteady ? this.#drawnAt - CROSSING : now - MEMORY, now);
    for (const [comment, { end }] of this.#flights) {
      if (comment.time < now - MEMORY && now > end + width / speed) this.#remove(comment);
    }
    for (const comment of due) {
      if (this.#flights.has(comment) || this.#listed.has(comment)) continue;
      this.#launch(comment, isSteady ? Math.max(comment.time, this.#drawnAt) : comment.time);
    }
    for (const { node, start } of this.#flights.values()) {
      node.style.transform = `translateX(${(start - now) * speed}px)`;
    }
    this.#drawnAt = now;
  }

  #remove(comment) {
    this.#flights.get(comment).node.remove();
    this.#flights.delete(comment);
  }

  #land() {
    this.#node.replaceChildren();
    this.#flights.clear();
    this.#drawnAt = undefined;
  }

  #measure() {
    const { clientWidth: width, clientHeight: height } = this.#node;
    if (width === this.#shape.width && height === this.#shape.height) return;
    this.#land();
    const sample = this.#node.appendChild(commentElement({ text: "" }));
    const font = parseFloat(getComputedStyle(sample).fontSize);
    sample.remove();
    const speed = Math.max(width / CROSSING, MIN_SPEED * font);
    this.#shape = { width, height, font, speed, lanes: Math.floor(height / (LANE * font)) };
  }

  /** Gives a comment the highest of the lanes that are free first, or else lists it. */
  #launch(comment, earliest) {
    const { font, speed, lanes } = this.#shape;
    const node = this.#node.appendChild(commentElement(comment));
    const entering = (node.offsetWidth + GAP * font) / speed; // seconds in which it fills its lane
    const starts = Array(lanes).fill(earliest);
    for (const { lane, start, end } of [...this.#flights.values()].sort(byStart)) {
      if (start < starts[lane] + entering && starts[lane] < end) starts[lane] = end;
    }
    const start = Math.min(...starts);
    if (start > earliest + MAX_WAIT) {
      this.#listed.set(comment, node);
      if (this.#source.isOutdated(comment)) return node.remove();
      $("unplaced").prepend(node);
      $("overflow").hidden = false;
      return;
    }
    const lane = starts.indexOf(start);
    node.style.top = `${(lane * LANE + 0.15) * font}px`;
    this.#flights.set(comment, { node, lane, start, end: start + entering });
  }
}

const byStart = (first, second) => first.start - second.start;
