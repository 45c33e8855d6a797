// How long the model takes, and from that, how far ahead of the video it must be.

const MEMORY = 15; // moments
const QUICK = 1; // seconds; a comment that is so late just enters late
const STRETCH = 60; // the seconds that should play after a wait, before the next one
const LONGEST_WAIT = 15; // about; a slower model gets shorter stretches

export class Speed {
  #every;
  #all = []; // the seconds that each of the latest moments took
  #written = []; // the same of those with comments, since the others may take no time

  /** A moment is `every` seconds of the video. */
  constructor(every) {
    this.#every = every;
  }

  note(seconds, hasWritten) {
    this.#all = [...this.#all, seconds].slice(-MEMORY);
    if (hasWritten) this.#written = [...this.#written, seconds].slice(-3);
  }

  /** Returns how far a video at this `rate` moves on, until a moment asked for now must be in. */
  headStart(rate) {
    return this.#delay > QUICK ? this.#delay * rate + this.#every : 0;
  }

  /** Returns how many seconds should be written ahead, before a waiting video goes on. */
  reserve(rate) {
    const usual = this.#all.map((seconds) => Math.min(seconds, 2 * this.#delay));
    const cost = usual.reduce((total, each) => total + each, 0) / (usual.length * this.#every);
    if (!cost) return this.#every;
    const shortfall = STRETCH * Math.max(1 - 1 / (cost * rate), 0);
    const wanted = Math.min(this.headStart(rate) + shortfall, LONGEST_WAIT / cost);
    return Math.max(wanted, this.#every);
  }

  /** The usual seconds of an answer. A median ignores the one that had to load a language. */
  get #delay() {
    return Math.max(median(this.#all), median(this.#written));
  }
}

const median = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;
