// Pausing, full screen, and the clock that the comments follow.

import { $ } from "./controls.js";
import { notify } from "./notices.js";

const video = $("video");
let endedAt;

/** Returns the video's time. It runs on past the end, so that the last comments can be read. */
export function clock() {
  endedAt = video.ended ? (endedAt ?? performance.now()) : undefined;
  return video.currentTime + (video.ended ? (performance.now() - endedAt) / 1000 : 0);
}

export function play(address) {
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
  if (event.key !== " " || video.hidden || event.target.matches("#token, #frames")) return;
  event.preventDefault();
  event.stopPropagation(); // or the video's own controls would undo it
  if (!event.repeat) toggle();
}
addEventListener("keydown", onSpace, { capture: true });

// The whole page goes to full screen, so that its settings and its errors go with it.
$("enlarge").onclick = () => document.documentElement.requestFullscreen();
$("shrink").onclick = () => document.exitFullscreen();
$("show-settings").onclick = ({ target }) => {
  target.ariaExpanded = String(target.ariaExpanded !== "true");
};
