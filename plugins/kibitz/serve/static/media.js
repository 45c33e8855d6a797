// What the page plays: a video, or the silence under subtitles that have none.

const SAMPLES = 8000; // a second, each of one byte: the least that every browser plays
const MAX_HOURS = 12;

/** Returns the address and the length of a video, once it is known to play. */
export async function openVideo(file) {
  const trial = Object.assign(document.createElement("video"), { preload: "metadata" });
  const address = (trial.src = URL.createObjectURL(file));
  await new Promise((resume) => (trial.onloadedmetadata = trial.onerror = resume));
  const { videoWidth, duration } = trial; // with no width, it would play the sound alone
  trial.removeAttribute("src");
  trial.load();
  if (videoWidth && Number.isFinite(duration)) return { address, duration, hasPicture: true };
  URL.revokeObjectURL(address);
  const fault = videoWidth ? "it does not state its length" : "this browser cannot play it";
  throw new Error(`${file.name}: ${fault}. Convert it to H.264 MP4, or to WebM.`);
}

/** Returns a silent WAV file, which gives subtitles with no video a clock and its controls. */
export function openSilence(duration) {
  if (duration > MAX_HOURS * 3600) {
    throw new Error(`These subtitles run past ${MAX_HOURS} hours. Pick their video first.`);
  }
  const size = duration * SAMPLES;
  const numbers = (...values) => new Uint32Array(values);
  const pair = (first, second) => new Uint16Array([first, second]);
  const format = [numbers(16), pair(1, 1), numbers(SAMPLES, SAMPLES), pair(1, 8)]; // mono PCM
  const header = ["RIFF", numbers(36 + size), "WAVEfmt ", ...format, "data", numbers(size)];
  const second = new Blob([new Uint8Array(SAMPLES).fill(128)]);
  const file = new Blob([...header, ...Array(duration).fill(second)], { type: "audio/wav" });
  return { address: URL.createObjectURL(file), duration, hasPicture: false };
}
