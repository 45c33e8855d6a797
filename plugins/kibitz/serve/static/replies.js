// The view of a reply model: a post in; replies, and what each attended to, out.

import { $, call, commentElement, element, guarded, style } from "./controls.js";

let latest = 0;

const ask = guarded(async (event) => {
  event.preventDefault();
  if (!$("post").value.trim()) return;
  const turn = ++latest;
  const answer = await call("v1/replies", { post: $("post").value, ...style() });
  const { words, replies } = await answer.json();
  if (turn === latest) $("replies").replaceChildren(...replies.map((each) => item(each, words)));
});

function item(reply, words) {
  const node = document.createElement("li");
  node.append(commentElement(reply), element("small", "", reply.sentiment ?? ""));
  if (reply.attention) {
    const row = node.appendChild(element("p", "attention", ""));
    const most = Math.max(...reply.attention, 1e-9);
    reply.attention.forEach((weight, at) => {
      const word = row.appendChild(element("span", "", words[at]));
      word.title = `${Math.round(100 * weight)}%`;
      word.style.setProperty("--weight", weight / most);
    });
  }
  return node;
}

$("asking").onsubmit = $("settings").onchange = $("token").onchange = ask;
$("post").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) ask(event);
};
