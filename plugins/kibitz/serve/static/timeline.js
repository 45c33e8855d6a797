// Above, the share of each sentiment that the model expects; below, how many comments there are.

import { $, element, model, tone } from "./controls.js";
import { EVERY, countBefore } from "./track.js";

const [VIEWERS, GENERATED] = ["#6b7489", "#ffd166"];
const COLUMNS = 140;

function key(name, colour) {
  const node = element("span", "key", name);
  node.style.setProperty("--tone", colour);
  return node;
}

if (model.sentiments.length) {
  $("moods").append("Expected sentiment", ...model.sentiments.map((name) => key(name, tone(name))));
}
$("counts").append("Comments", key("viewers’", VIEWERS), key("generated", GENERATED));

/** `moments` are the track's, and `opened` the comment file's comments. */
export function drawTimeline(duration, currentTime, moments, opened) {
  const canvas = $("timeline");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const span = EVERY * Math.ceil(duration / EVERY / COLUMNS);
  const columns = [];
  for (let start = 0; start < duration; start += span) {
    const seconds = Array.from({ length: span / EVERY }, (_, at) => start + at * EVERY);
    const written = seconds.flatMap((second) => moments.get(second) ?? []);
    const read = opened.slice(countBefore(opened, start), countBefore(opened, start + span));
    const reopened = read.filter(({ generated }) => generated).length;
    columns.push({
      shares: model.sentiments.map(
        (_, at) => sum(written, (each) => each.forecast.sentiments[at]) / (written.length || 1),
      ),
      counts: [read.length - reopened, reopened + sum(written, (each) => each.comments.length)],
    });
  }

  const step = (width * span) / duration;
  const band = model.sentiments.length ? 0.52 * height : 0;
  const most = Math.max(1, ...columns.map(({ counts }) => counts[0] + counts[1]));
  const stack = (column, bottom, unit, values, colours) =>
    values.forEach((value, at) => {
      pen.fillStyle = colours[at];
      bottom -= value * unit;
      pen.fillRect(column * step, bottom, Math.max(step - 1, 1), value * unit);
    });
  columns.forEach(({ shares, counts }, column) => {
    stack(column, band, band, shares, model.sentiments.map(tone));
    stack(column, height, (0.92 * height - band) / most, counts, [VIEWERS, GENERATED]);
  });
  pen.fillStyle = "#fff";
  pen.fillRect((currentTime / duration) * width - 1, 0, 2 * devicePixelRatio, height);
}

function sum(items, value) {
  return items.reduce((total, each) => total + value(each), 0);
}
