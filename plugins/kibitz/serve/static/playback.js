// Pausing, full screen, and the clock that the comments follow.

import { $ } from "./controls.js";
import { notify, warn } from "./notices.js";

const TAKES_SPACE = "textarea, [type=text], [type=password], [type=checkbox]";

const video = $("video");
let endedAt;
let chosenRate = 1;
let isSilent = false;

/** Returns the video's time. It runs on past the end, so that the last comments can be read. */
export function clock() {
  endedAt = video.ended ? (endedAt ?? performance.now()) : undefined;
  return video.currentTime + (video.ended ? (performance.now() - endedAt) / 1000 : 0);
}

/** The seconds of video in each second, as the user chose. */
export const rate = () => video.playbackRate || chosenRate;

/** Stops the clock, or lets it go. The video is not paused, so that pausing stays the user's. */
export function hold(isHeld) {
  chosenRate = rate();
  const wanted = isHeld ? 0 : chosenRate;
  if (video.playbackRate !== wanted) video.playbackRate = wanted;
}

export function play({ address, hasPicture }) {
  // Silence is muted, or Firefox would refuse it on a machine with no sound device.
  if (isSilent === hasPicture) video.muted = isSilent = !hasPicture;
  URL.revokeObjectURL(video.src);
  video.src = address;
  video.hidden = $("screen").hidden = false;
  $("invitation").hidden = true;
  notify("playback", null);
  toggle();
}

export function eject() {
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
  video.hidden = $("screen").hidden = true;
  $("invitation").hidden = false;
  notify("playback", null);
}

function toggle() {
  if (video.paused) video.play().catch(() => {}); // a browser may want a click first
  else video.pause();
}

video.onerror = () =>
  notify("playback", "The video is damaged here. Convert it to H.264 MP4, or to WebM.");
$("screen").onclick = toggle;

// The focus is usually still on a file's button, which Space would press again. Enter still does.
function onSpace(event) {
  if (event.key !== " " || !video.offsetParent || event.target.matches(TAKES_SPACE)) return;
  event.preventDefault();
  event.stopPropagation(); // or the video's own controls would undo it
  if (!event.repeat) toggle();
}
addEventListener("keydown", onSpace, { capture: true });

// Chromium's seek bar and volume bar keep every key to themselves, so the video takes the focus.
video.onseeking = video.onvolumechange = () => {
  if (document.activeElement !== video) return;
  video.blur();
  video.focus({ preventScroll: true });
};

// The whole page goes to full screen, so that its settings and its errors go with it.
$("enlarge").onclick = () => {
  warn("alone", null);
  document.documentElement.requestFullscreen();
};
video.onfullscreenchange = () => {
  if (document.fullscreenElement !== video) return; // Firefox keeps its own button for that
  document.exitFullscreen();
  warn("alone", "That would show the video without comments. Press “Full screen” in the settings.");
};
$("shrink").onclick = () => document.exitFullscreen();
$("show-settings").onclick = ({ target }) => {
  target.ariaExpanded = String(target.ariaExpanded !== "true");
};
