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
  #listed = new Set();
  #shape = {};
  #drawnAt;

  /** Starts afresh, as after a seek. */
  clear() {
    this.#land();
    this.#listed.clear();
    $("unplaced").replaceChildren();
    $("overflow").hidden = true;
  }

  /** `between(start, end)` returns the comments of those seconds, oldest first. */
  draw(now, isPaused, between) {
    if (this.#node.hidden) return;
    this.#measure();
    const { width, speed } = this.#shape;
    // While the video plays, a comment that is written a little late still enters at the edge.
    const isSteady = !isPaused && Math.abs(now - this.#drawnAt) < MAX_WAIT;
    const due = between(isSteady ? this.#drawnAt - CROSSING : now - MEMORY, now);
    const current = new Set(due);
    for (const [comment, flight] of this.#flights) {
      const isOld = comment.time < now - MEMORY;
      const isReplaced = !isSteady && !isOld && !current.has(comment);
      if (isReplaced || (isOld && now > flight.end + width / speed)) {
        flight.node.remove();
        this.#flights.delete(comment);
      }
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
      this.#listed.add(comment);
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
