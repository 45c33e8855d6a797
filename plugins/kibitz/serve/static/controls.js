// What both views share: what the served model can do, and how a comment is shown.

export const $ = (id) => document.getElementById(id);

/** The answers of /health and /player/setup. `checkServer` keeps both up to date. */
export const model = { sentiments: [] };
export const setup = {};

const SCALE = ["very-negative", "negative", "neutral", "positive", "very-positive"];

export const counted = (number) => number.toLocaleString("en");

export function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Sets an element's text, and hides it if there is none. A screen reader hears only a change. */
export function say(id, text) {
  if ($(id).textContent !== (text || "")) $(id).textContent = text || "";
  $(id).hidden = !text;
}

/** From red through grey to blue, which readers with any common colour blindness tell apart. */
export function tone(sentiment) {
  const name = model.sentiments[sentiment] ?? sentiment; // a file may give the class's index
  const scale = model.sentiments.includes(name) ? model.sentiments : SCALE;
  if (!scale.includes(name)) return "#ffd166";
  const lean = (2 * scale.indexOf(name)) / (scale.length - 1) - 1;
  const [grey, far] = [[184, 190, 204], lean < 0 ? [255, 122, 107] : [84, 190, 255]];
  return `rgb(${grey.map((part, at) => Math.round(part + Math.abs(lean) * (far[at] - part)))})`;
}

export function commentElement({ text, sentiment, generated, retrieved }) {
  const node = element("span", generated ? "comment generated" : "comment", text);
  node.classList.toggle("retrieved", Boolean(retrieved));
  node.style.setProperty("--tone", tone(sentiment));
  return node;
}
