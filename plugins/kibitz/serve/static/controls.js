// What both views share: the model, the settings, and how a comment is shown.

export const $ = (id) => document.getElementById(id);

export const model = await (await fetch("health")).json();

export function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** From red through grey to blue, which readers with any common colour blindness tell apart. */
export function tone(sentiment) {
  const index = model.sentiments.indexOf(sentiment);
  if (index < 0) return "#ffd166";
  const lean = (2 * index) / (model.sentiments.length - 1) - 1;
  const [grey, far] = [[184, 190, 204], lean < 0 ? [255, 122, 107] : [84, 190, 255]];
  return `rgb(${grey.map((part, at) => Math.round(part + Math.abs(lean) * (far[at] - part)))})`;
}

export function commentElement({ text, sentiment, generated, retrieved }) {
  const node = element("span", generated ? "comment generated" : "comment", text);
  node.classList.toggle("retrieved", Boolean(retrieved));
  node.style.setProperty("--tone", tone(sentiment));
  return node;
}

export function style() {
  return { sentiment: $("sentiment").value, variety: Number($("variety").value) };
}
