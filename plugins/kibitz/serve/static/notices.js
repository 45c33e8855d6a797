// The errors and warnings at the top of the page. Each stays until it is mended or closed.

import { $, element } from "./controls.js";

const notices = new Map(); // keyed by topic, so that mending one leaves the others

/** Shows `text` as the topic's notice, or with no text removes it. */
export function notify(topic, text, kind = "error") {
  if (notices.get(topic)?.text === (text || undefined)) return;
  if (text) notices.set(topic, { text, kind });
  else notices.delete(topic);
  show();
}

export const warn = (topic, text) => notify(topic, text, "warning");

/** Returns a function that shows the server's latest warnings. One that was closed stays closed. */
export function warner() {
  let topics = new Map(); // keyed by text
  return (texts = []) => {
    for (const [text, topic] of topics) if (!texts.includes(text)) warn(topic, null);
    const known = topics;
    topics = new Map(texts.map((text) => [text, known.get(text) ?? {}]));
    for (const [text, topic] of topics) if (!known.has(text)) warn(topic, text);
  };
}

function show() {
  const shown = new Map();
  for (const each of notices.values()) if (!shown.has(gist(each))) shown.set(gist(each), each);
  $("problem").replaceChildren(...[...shown.values()].map(row));
  $("problem").hidden = !shown.size;
}

/** A moment repeats the warning of a whole file with figures of its own, and is not shown again. */
const gist = ({ text, kind }) => (kind === "warning" ? text.replace(/[\d,]+/g, "") : text);

function row(notice) {
  const node = element("p", notice.kind, notice.text);
  const close = node.appendChild(element("button", "close", ""));
  close.ariaLabel = "Close this message";
  close.onclick = () => {
    for (const [topic, each] of notices) if (gist(each) === gist(notice)) notices.delete(topic);
    show();
  };
  return node;
}
