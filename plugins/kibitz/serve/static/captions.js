// The subtitles on the picture.

import { say } from "./controls.js";
import { countBefore } from "./track.js";

const LINE_SECONDS = 8; // how long a line lasts, if its end is not known
const MOST_LINES = 6; // more would cover the picture

/** Returns the whole seconds that subtitles play for with no video. */
export function playingTime(lines) {
  const last = lines.at(-1).time + LINE_SECONDS;
  return Math.ceil(lines.reduce((latest, { end }) => Math.max(latest, end ?? 0), last));
}

/** Shows every line that has begun and not ended. One with no end gives way to a later one. */
export function showCaptions(lines, now) {
  const begun = lines.slice(0, countBefore(lines, now + 0.001));
  const isLatest = (time) => time === begun.at(-1).time && now < time + LINE_SECONDS;
  const shown = begun.filter(({ time, end }) => (end ? now < end : isLatest(time)));
  say("caption", shown.slice(-MOST_LINES).map(({ text }) => text).join("\n"));
}
