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

function show() {
  const kinds = new Map([...notices.values()].map(({ text, kind }) => [text, kind]));
  $("problem").replaceChildren(...[...kinds].map(([text, kind]) => row(text, kind)));
  $("problem").hidden = !kinds.size;
}

function row(text, kind) {
  const node = element("p", kind, text);
  const close = node.appendChild(element("button", "close", ""));
  close.ariaLabel = "Close this message";
  close.onclick = () => {
    for (const [topic, notice] of notices) if (notice.text === text) notices.delete(topic);
    show();
  };
  return node;
}
