// The view of a video model. The track is written from the playhead on, then from the start.

import { $, call, complain, guarded, model, style } from "./controls.js";
import { FLIGHT, Screen } from "./screen.js";
import { Camera, Stream } from "./stream.js";
import { drawTimeline } from "./timeline.js";

const EVERY = 2;
const CONTEXT = 200; // the viewers' latest comments that one tick is told of

const video = $("video");
const screen = new Screen($("screen"));
// Both are keyed by a moment's first second.
let viewers = new Map();
let moments = new Map();

const momentAt = (time) => Math.floor(Math.max(time, 0) / EVERY) * EVERY;
const byTime = (first, second) => first.time - second.time;

function between(start, end, commentsAt) {
  const found = [];
  for (let second = momentAt(start); second <= end; second += EVERY) {
    found.push(commentsAt(second) ?? []);
  }
  return found.flat();
}

function nextMoment(track) {
  for (const start of [momentAt(video.currentTime - FLIGHT / 2), 0]) {
    for (let second = start; second < video.duration; second += EVERY) {
      if (!track.has(second)) return second;
    }
  }
}

/** Runs until the track is whole, or another run has taken over. */
async function writeTrack() {
  const track = (moments = new Map());
  refresh();
  if (!video.duration) return;
  if (video.duration === Infinity) throw new Error("This video does not state its length.");
  await listFormats();
  const settings = { ...style(), every: EVERY, density: Number($("density").value) || null };
  const camera = $("frames").checked ? new Camera(video.src) : null;
  let stream, last, second;
  try {
    while (track === moments && (second = nextMoment(track)) !== undefined) {
      try {
        const continues = second === last + EVERY;
        if (!continues) {
          stream?.close();
          stream = await Stream.open(settings);
        }
        await tell(stream, camera, continues ? last : -Infinity, second);
        track.set(second, await stream.tick(second));
        last = second;
        refresh();
      } catch (error) {
        if (!error.busy && track === moments) throw error;
        last = undefined;
        await new Promise((resume) => setTimeout(resume, 1000));
      }
    }
  } finally {
    stream?.close();
    camera?.close();
  }
}

/** Sends what was said and seen since the tick at `last`. */
async function tell(stream, camera, last, second) {
  const heard = between(last, second - EVERY, (at) => viewers.get(at));
  for (const { time, text } of heard.slice(-CONTEXT)) stream.send("comment", { time, text });
  for (let at = Math.max(last + 1, second + 1 - model.frames, 0); camera && at <= second; at++) {
    stream.send("frame", { frame: await camera.frame(at) });
  }
}

function written() {
  const comments = [...moments.values()].flatMap((moment) => moment.comments);
  return comments.filter(({ time }) => time < video.duration).sort(byTime);
}

let stale = true;
const refresh = () => (stale = true);

function paint() {
  const now = video.currentTime;
  const recent = between(now - FLIGHT, now, (at) => [
    ...(viewers.get(at) ?? []),
    ...(moments.get(at)?.comments ?? []),
  ]);
  screen.draw(now, recent.filter(({ time }) => time <= now).sort(byTime));
  if (stale && Number.isFinite(video.duration)) {
    stale = false;
    drawTimeline(video, EVERY, moments, viewers);
    const [count, share] = [written().length, moments.size / Math.ceil(video.duration / EVERY)];
    const state = share < 1 ? `, ${Math.floor(100 * share)}% written` : ", all written";
    $("progress").textContent = `${count.toLocaleString("en")} generated${state}`;
    $("download").disabled = !count;
  }
  requestAnimationFrame(paint);
}

async function listFormats() {
  const suffixes = await (await call("player/formats")).json();
  if (!$("format").length) $("format").append(...suffixes.map((suffix) => new Option(suffix)));
}

async function readViewers() {
  const [file] = $("comment-file").files;
  viewers = new Map();
  $("loaded").textContent = "";
  if (!file) return;
  const answer = await call(`player/read?${new URLSearchParams({ name: file.name })}`, file);
  const { comments, skipped } = await answer.json();
  viewers = Map.groupBy(comments, ({ time }) => momentAt(time));
  const notes = Object.entries(skipped).map(([reason, count]) => `; ${count} skipped (${reason})`);
  $("loaded").textContent = `${comments.length.toLocaleString("en")} read${notes.join("")}`;
}

$("video-file").onchange = () => {
  const [file] = $("video-file").files;
  if (!file) return;
  moments = new Map();
  URL.revokeObjectURL(video.src);
  video.src = URL.createObjectURL(file);
  video.hidden = false;
  $("invitation").hidden = true;
};
video.onerror = () =>
  complain(new Error("This browser cannot play that video. Convert it to H.264 MP4, or to WebM."));
video.onloadedmetadata = () => {
  if (!video.videoWidth) return video.onerror(); // it would play the sound alone
  guarded(writeTrack)();
  video.play().catch(() => {}); // a browser may want a click first
};
video.ontimeupdate = window.onresize = refresh;
$("settings").onchange = guarded(writeTrack);
$("comment-file").onchange = $("token").onchange = guarded(async () => {
  await readViewers().catch(complain);
  await writeTrack();
});
$("timeline").onclick = ({ offsetX, target }) => {
  if (video.duration) video.currentTime = (offsetX / target.clientWidth) * video.duration;
};
$("enlarge").onclick = () => $("stage").requestFullscreen();
$("download").onclick = guarded(async () => {
  const suffix = $("format").value;
  const answer = await call(`player/write?${new URLSearchParams({ suffix })}`, written());
  const href = URL.createObjectURL(await answer.blob());
  const name = ($("video-file").files[0]?.name ?? "track").replace(/\.[^.]*$/, "");
  Object.assign(document.createElement("a"), { href, download: `${name}.generated${suffix}` }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
});
$("density").oninput = () => {
  const density = Number($("density").value);
  $("density-shown").value = density ? `${density} a minute` : "automatic";
};
$("density").oninput();
$("frames").checked = Boolean(model.picture_side);
$("looking").hidden = !model.picture_side;
if (!model.token) guarded(listFormats)();
paint();
