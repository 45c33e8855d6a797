// The view of a video model. It joins the user's files and settings to the track and the screen.

import { playingTime, showCaptions } from "./captions.js";
import { $, counted, model } from "./controls.js";
import { Download } from "./download.js";
import { Picker, TextPicker } from "./files.js";
import { openSilence, openVideo } from "./media.js";
import { warner } from "./notices.js";
import { clock, eject, play } from "./playback.js";
import { Screen } from "./screen.js";
import { server } from "./server.js";
import { style } from "./settings.js";
import { Speed } from "./speed.js";
import { drawTimeline } from "./timeline.js";
import { EVERY, Track, countBefore, momentAt } from "./track.js";
import { watchWaiting } from "./waiting.js";

const NO_LINES =
  "This model reads what is said, but the page does not listen to the video. Pick its " +
  "subtitles; the command “kibitz transcribe” can write them.";

const video = $("video");
const [track, warn] = [new Track(), warner()];
let media = null; // the video, or the silence that plays under subtitles alone
let opened = []; // the comment file's comments, generated ones included
let openedSet = new Set();
let viewers = [];
let lines = [];
let rewrites = 0;
let stale = true;
let paintedAt;

const screen = new Screen({
  between(start, end) {
    const found = opened.slice(countBefore(opened, start), countBefore(opened, end + 1));
    const due = [...found, ...track.comments(start, end)];
    return due.filter(({ time }) => start <= time && time <= end).sort((a, b) => a.time - b.time);
  },
  has: (comment) => openedSet.has(comment) || track.has(comment),
  isOutdated: (comment) => !openedSet.has(comment) && !track.isWritten(momentAt(comment.time)),
});

const refresh = () => (stale = true);
const isShown = () => model.task === "video_commenting" && model.writes;
const listSkipped = (skipped) =>
  Object.entries(skipped).map(([reason, count]) => `; ${count} skipped (${reason})`);

/** Brings the track and the warnings in line with the files, the settings and the model. */
function update() {
  const settings = { ...style(), every: EVERY, density: Number($("density").value) || null };
  const isSeen = media?.hasPicture && model.picture_side && $("frames").checked;
  const frames = isSeen ? media.address : null;
  const edition = JSON.stringify([settings, frames, rewrites, { ...model, token: null }]);
  const duration = (isShown() && media?.duration) || 0;
  const read = model.reads_speech ? lines : [];
  track.follow({ duration, settings, frames, edition, viewers, lines: read });

  const warnings = [
    model.picture_warning,
    model.reads_speech && !lines.length && NO_LINES,
    lines[0]?.time >= duration && "The subtitles begin after the video’s end, so none is read.",
    opened[0]?.time >= duration && "The comments begin after the video’s end, so none is shown.",
  ];
  warn(isShown() && media?.hasPicture ? warnings.filter(Boolean) : []);
  $("about-retrieved").hidden = !(model.retrieves || opened.some(({ retrieved }) => retrieved));
  refresh();
}

function setMedia(next) {
  media = next;
  if (media) play(media);
  else eject();
  screen.clear();
}

function setComments({ comments = [], skipped = {} } = {}) {
  [opened, openedSet] = [comments, new Set(comments)];
  viewers = comments.filter(({ generated }) => !generated);
  const generated = comments.length - viewers.length;
  const notes = listSkipped(skipped);
  if (generated) notes.unshift(`, ${counted(generated)} of them generated`);
  $("loaded").textContent = `${counted(comments.length)} read${notes.join("")}`;
}

function setLines({ lines: next = [], skipped = {} } = {}) {
  if (model.reads_speech && JSON.stringify(next) !== JSON.stringify(lines)) rewrites++;
  lines = next;
  const read = `${counted(lines.length)} ${lines.length === 1 ? "line" : "lines"}`;
  $("heard").textContent = `${read}${listSkipped(skipped).join("")}`;
}

const length = () => (media?.hasPicture ? { seconds: media.duration } : {});
const commentPicker = new TextPicker("comment", { route: "read", fields: length }, (answer) => {
  setComments(answer);
  update();
});

const subtitlePicker = new TextPicker("subtitle", { route: "subtitles" }, (answer, file) => {
  if (!media?.hasPicture) {
    // With no video, the subtitles are what is played, so new ones are like another video.
    const silence = openSilence(playingTime(answer.lines));
    if (JSON.stringify(answer.lines) !== JSON.stringify(lines)) track.clear();
    if (media && file.name !== subtitlePicker.file.name) removeComments();
    setMedia(silence);
  }
  setLines(answer);
  update();
});

async function useVideo(file, signal) {
  const next = await openVideo(file);
  signal.throwIfAborted();
  const isAgain = ["name", "size", "lastModified"].every((at) => file[at] === videoPicker.file?.[at]);
  if (isAgain) return URL.revokeObjectURL(next.address);
  if (media?.hasPicture) {
    track.clear();
    removeComments();
    removeSubtitles();
  }
  setMedia(next);
  update();
}
const videoPicker = new Picker("video", useVideo, () => {}); // it needs no server

function removeComments() {
  commentPicker.clear();
  setComments();
}

function removeSubtitles() {
  subtitlePicker.clear();
  if (!media?.hasPicture) {
    setMedia(null);
    track.clear();
  }
  setLines();
}

function showState() {
  const share = track.share;
  const state = share < 1 ? `${Math.floor(100 * share)}% written` : "all written";
  const total = counted(track.comments().length);
  $("progress").textContent = media ? `${total} generated, ${state}` : "No track yet";
  $("rewrite").disabled = !media;
  $("outdated").hidden = !track.missesViewers;
  $("comments-in-use").hidden = !opened.length;
  $("subtitles-in-use").hidden = !lines.length;
  drawTimeline(media?.duration ?? 0, video.currentTime, track, opened);
}

function paint() {
  requestAnimationFrame(paint);
  const [now, isPaused] = [clock(), video.paused && !video.ended];
  if ((now === paintedAt && !stale) || !isShown()) return;
  if (stale) {
    showState();
    screen.revise(now, isPaused);
  }
  screen.draw(now, isPaused);
  showCaptions(lines, now);
  [paintedAt, stale] = [now, false];
}

server.addEventListener("model", () => {
  if (!isShown()) video.pause();
  update();
});
server.addEventListener("restart", () => {
  track.speed = new Speed(EVERY);
  update();
});
track.addEventListener("change", refresh);
new ResizeObserver(refresh).observe($("stage"));
video.ontimeupdate = refresh;
video.addEventListener("seeking", () => {
  screen.clear();
  refresh();
});
$("settings").addEventListener("change", update);
const actions = {
  "remove-comments": removeComments,
  "remove-subtitles": removeSubtitles,
  rewrite: () => rewrites++,
};
for (const [id, act] of Object.entries(actions)) {
  $(id).onclick = () => {
    act();
    update();
  };
}
$("timeline").onclick = ({ offsetX, target }) => {
  if (media) video.currentTime = (offsetX / target.clientWidth) * media.duration;
};
new Download(track, () => videoPicker.file ?? subtitlePicker.file);
watchWaiting(track, [subtitlePicker, commentPicker]);
paint();
