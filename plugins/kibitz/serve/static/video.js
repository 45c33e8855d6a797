// The view of a video model. It joins the user's files and settings to the track and the screen.

import { $, model, style } from "./controls.js";
import { Picker, openSilence, openVideo } from "./files.js";
import { warn } from "./notices.js";
import { clock, eject, play } from "./playback.js";
import { Screen } from "./screen.js";
import { Task, call, send } from "./server.js";
import { drawTimeline } from "./timeline.js";
import { EVERY, Track, countBefore } from "./track.js";

const LINE_SECONDS = 8; // how long a line lasts, if its end is not known
const NO_LINES =
  "This model reads what is said, but the page does not listen to the video. Pick its " +
  "subtitles; the command “kibitz transcribe” can write them.";

const video = $("video");
const [screen, track] = [new Screen(), new Track()];
let media = null; // the video, or the silence that plays under subtitles alone
let opened = []; // the comment file's comments, generated ones included
let viewers = [];
let lines = [];
let rewrites = 0;
let stale = true;
let paintedAt;

const refresh = () => (stale = true);
const counted = (items) => items.length.toLocaleString("en");
const listSkipped = (skipped) =>
  Object.entries(skipped).map(([reason, count]) => `; ${count} skipped (${reason})`);
const upload = (route, file, signal) =>
  call(`player/${route}?${new URLSearchParams({ name: file.name })}`, file, signal);

function updateTrack() {
  const settings = { ...style(), every: EVERY, density: Number($("density").value) || null };
  const frames = media?.hasPicture && $("frames").checked ? media.address : null;
  const edition = JSON.stringify([settings, frames, rewrites]);
  const read = model.reads_speech ? lines : [];
  track.follow({ duration: media?.duration ?? 0, settings, frames, edition, viewers, lines: read });
}

function warnOfMissingLines() {
  warn("no lines", model.reads_speech && media?.hasPicture && !lines.length && NO_LINES);
  const late = media?.hasPicture && lines[0]?.time >= media.duration;
  warn("late lines", late && "The subtitles begin after the video’s end, so none is read.");
}

function setMedia(next) {
  media = next;
  if (media) play(media.address);
  else eject();
  screen.clear();
  if (!media) saving.stop();
  warn("frames", media?.hasPicture && model.picture_warning);
  warnOfMissingLines();
}

function setComments(comments = [], skipped = {}, warnings = []) {
  warn("comments", warnings.join(" "));
  opened = comments;
  viewers = comments.filter(({ generated }) => !generated);
  const generated = comments.filter((each) => each.generated);
  const notes = listSkipped(skipped);
  if (generated.length) notes.unshift(`, ${counted(generated)} of them generated`);
  $("loaded").textContent = `${counted(comments)} read${notes.join("")}`;
}

function setLines({ lines: next = [], skipped = {}, warnings = [] } = {}) {
  if (model.reads_speech && lines.length + next.length) rewrites++;
  lines = next;
  $("heard").textContent = `${counted(lines)} lines${listSkipped(skipped).join("")}`;
  warn("speech", warnings.join(" "));
  warnOfMissingLines();
}

const commentPicker = new Picker("comment-file", async (file, signal) => {
  const { comments, skipped, warnings } = await upload("read", file, signal);
  setComments(comments, skipped, warnings);
  updateTrack();
});

const subtitlePicker = new Picker("subtitle-file", async (file, signal) => {
  const answer = await upload("subtitles", file, signal);
  if (!media?.hasPicture) setMedia(openSilence(Math.ceil(answer.lines.at(-1).time + LINE_SECONDS)));
  setLines(answer);
  updateTrack();
});

const videoPicker = new Picker("video-file", async (file, signal) => {
  const next = await openVideo(file);
  signal.throwIfAborted();
  if (media?.hasPicture) {
    setMedia(null);
    track.moments.clear();
    removeComments();
    removeSubtitles();
  }
  setMedia(next);
  updateTrack();
});

function removeComments() {
  commentPicker.clear();
  setComments();
  updateTrack();
}

function removeSubtitles() {
  subtitlePicker.clear();
  if (!media?.hasPicture) {
    setMedia(null);
    track.moments.clear();
  }
  setLines();
  updateTrack();
}

const saving = new Task(async (signal) => {
  await track.finished(signal);
  if (!track.comments().length) throw new Error("The track has no comments. Raise the density.");
  const suffix = $("format").value;
  const path = `player/write?${new URLSearchParams({ suffix })}`;
  const href = URL.createObjectURL(await send(path, track.comments(), signal));
  const name = (videoPicker.file ?? subtitlePicker.file).name.replace(/\.[^.]*$/, "");
  Object.assign(document.createElement("a"), { href, download: `${name}.generated${suffix}` }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
});

function commentsBetween(start, end) {
  const found = opened.slice(countBefore(opened, start), countBefore(opened, end + 1));
  const due = [...found, ...track.comments(start, end)];
  return due.filter(({ time }) => start <= time && time <= end).sort((a, b) => a.time - b.time);
}

function showState() {
  const share = track.share;
  const state = share < 1 ? `${Math.floor(100 * share)}% written` : "all written";
  $("progress").textContent = media ? `${counted(track.comments())} generated, ${state}` : "No track yet";
  $("finishing").value = share;
  $("saving").hidden = !saving.isRunning;
  $("download").disabled = !media || saving.isRunning;
  $("rewrite").disabled = !media;
  $("outdated").hidden = !track.missesViewers;
  $("comments-in-use").hidden = !commentPicker.file;
  $("subtitles-in-use").hidden = !subtitlePicker.file;
  drawTimeline(media?.duration ?? 0, video.currentTime, track.moments, opened);
}

function paint() {
  requestAnimationFrame(paint);
  const now = clock();
  if (now === paintedAt && !stale) return;
  if (stale) showState();
  screen.draw(now, video.paused && !video.ended, commentsBetween);
  const line = lines[countBefore(lines, now + 0.001) - 1];
  const said = line && now < (line.end ?? line.time + LINE_SECONDS) ? line.text : "";
  if ($("caption").textContent !== said) $("caption").textContent = said;
  [paintedAt, stale] = [now, false];
}

track.addEventListener("change", refresh);
new ResizeObserver(refresh).observe($("stage"));
video.ontimeupdate = refresh;
video.onseeking = () => {
  screen.clear();
  refresh();
};
$("settings").onchange = updateTrack;
$("remove-comments").onclick = removeComments;
$("remove-subtitles").onclick = removeSubtitles;
$("rewrite").onclick = () => {
  rewrites++;
  updateTrack();
};
$("download").onclick = () => {
  saving.start().then(refresh);
  refresh();
};
$("cancel").onclick = () => {
  saving.stop();
  refresh();
};
$("timeline").onclick = ({ offsetX, target }) => {
  if (media) video.currentTime = (offsetX / target.clientWidth) * media.duration;
};
$("density").oninput = () => {
  const density = Number($("density").value);
  $("density-shown").value = density ? `${density} a minute` : "automatic";
};
$("density").oninput();
$("frames").checked = Boolean(model.picture_side);
$("looking").hidden = !model.picture_side;
paint();
