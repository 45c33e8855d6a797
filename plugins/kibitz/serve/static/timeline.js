// Above, the share of each sentiment that the model expects; below, how many comments there are.
// The part that is written has a lighter ground, since a written moment may have no comment.

import { $, element, model, tone } from "./controls.js";
import { server } from "./server.js";
import { EVERY, countBefore } from "./track.js";

const [VIEWERS, GENERATED, WRITTEN] = ["#6b7489", "#ffd166", "#343b4c"];
const COLUMNS = 140;

function key(name, colour) {
  const node = element("span", "key", name);
  node.style.setProperty("--tone", colour);
  return node;
}

server.addEventListener("model", () => {
  const keys = model.sentiments.map((name) => key(name, tone(name)));
  $("moods").replaceChildren("Expected sentiment", ...keys);
});
$("counts").append("Comments", key("viewers’", VIEWERS), key("generated", GENERATED));
$("counts").append(key("written so far", WRITTEN));

/** `opened` are the comment file's comments. */
export function drawTimeline(duration, currentTime, track, opened) {
  const canvas = $("timeline");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const span = EVERY * Math.ceil(duration / EVERY / COLUMNS);
  const columns = [];
  for (let start = 0; start < duration; start += span) {
    const seconds = Array.from({ length: span / EVERY }, (_, at) => start + at * EVERY);
    const written = seconds.flatMap((second) => track.moments.get(second) ?? []);
    const forecasts = written.map(({ forecast }) => forecast.sentiments).filter(isOfThisModel);
    const read = opened.slice(countBefore(opened, start), countBefore(opened, start + span));
    const reopened = read.filter(({ generated }) => generated).length;
    columns.push({
      isWritten: seconds.every((second) => second >= duration || track.isWritten(second)),
      shares: forecasts[0]?.map((_, at) => sum(forecasts, (each) => each[at]) / forecasts.length),
      counts: [read.length - reopened, reopened + sum(written, (each) => each.comments.length)],
    });
  }

  const step = (width * span) / duration;
  $("moods").hidden = !columns.some(({ shares }) => shares);
  const band = $("moods").hidden ? 0 : 0.52 * height;
  const most = Math.max(1, ...columns.map(({ counts }) => counts[0] + counts[1]));
  const stack = (column, bottom, unit, values, colours) =>
    values.forEach((value, at) => {
      pen.fillStyle = colours[at];
      bottom -= value * unit;
      pen.fillRect(column * step, bottom, Math.max(step - 1, 1), value * unit);
    });
  columns.forEach(({ isWritten, shares = [], counts }, column) => {
    stack(column, height, height - band, [Number(isWritten)], [WRITTEN]);
    stack(column, band, band, shares, model.sentiments.map(tone));
    stack(column, height, (0.92 * height - band) / most, counts, [VIEWERS, GENERATED]);
  });
  pen.fillStyle = "#fff";
  pen.fillRect((currentTime / duration) * width - 1, 0, 2 * devicePixelRatio, height);
}

const isOfThisModel = (shares) => shares?.length === model.sentiments.length;

function sum(items, value) {
  return items.reduce((total, each) => total + value(each), 0);
}
