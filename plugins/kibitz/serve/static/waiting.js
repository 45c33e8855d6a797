// When the model is behind or the server hangs, this holds the video and says so on the picture.

import { $, say } from "./controls.js";
import { hold, rate } from "./playback.js";

const GRACE = 1; // seconds of delay that nobody needs to be told of
const SILENCE = 3; // after so many seconds with no answer, they are counted
const HELD = "The model is behind, so the video waits for it.";
const SKIPPING = "The model is behind, so it skips some moments for now.";
const STILL = "The model is writing the comments for this part.";

const video = $("video");
const since = (time) => (performance.now() - time) / 1000;

export function watchWaiting(track, pickers) {
  let dryAt; // when the playhead ran out of comments; it is set until the reserve is full again

  function update() {
    const reserve = track.speed.reserve(rate());
    const mayWait = track.isWriting && !video.ended;
    const ready = mayWait ? track.writtenAfter(video.currentTime, reserve) : Infinity;
    if (ready === 0) dryAt ??= performance.now();
    else if (ready === Infinity || since(dryAt) < GRACE) dryAt = undefined;
    const isBehind = since(dryAt) >= GRACE;
    const isHeld = isBehind && $("patient").checked;
    hold(isHeld);

    const reading = pickers.find(({ pending }) => since(pending?.startedAt) >= GRACE)?.pending;
    const behind = isBehind && (video.paused ? STILL : isHeld ? HELD : SKIPPING);
    const silence = Math.floor(since(reading?.startedAt ?? track.answeredAt));
    const details = [
      !reading && isHeld && ready > 0 && `${Math.ceil(ready)} of ${Math.ceil(reserve)} s ready.`,
      silence >= SILENCE && `No answer for ${silence} s.`,
    ];
    const isPlaying = !video.paused && !isHeld;
    say("why", reading ? `Waiting for the server to read ${reading.name}.` : behind);
    say("how-long", (reading || behind) && !isPlaying && details.filter(Boolean).join(" "));
    $("waiting").hidden = !(reading || behind);
    $("waiting").classList.toggle("playing", isPlaying);
    $("play-on").hidden = !isHeld || video.paused;
  }

  setInterval(update, 200); // unlike the painting, this goes on in a tab that is not shown
  $("play-on").onclick = () => {
    $("patient").checked = false;
    update();
  };
}
