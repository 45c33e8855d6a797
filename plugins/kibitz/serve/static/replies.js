// The view of a reply model: a post in; replies, and what each attended to, out.

import { $, commentElement, element, style } from "./controls.js";
import { warn } from "./notices.js";
import { Task, call } from "./server.js";

const asking = new Task(async (signal, request) => {
  const { words, replies, warnings = [] } = await call("v1/replies", request, signal);
  $("replies").replaceChildren(...replies.map((each) => item(each, words)));
  warn("replies", warnings.join(" "));
});

function ask(event) {
  event.preventDefault();
  if ($("post").value.trim()) asking.start({ post: $("post").value, ...style() });
}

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

$("asking").onsubmit = $("settings").onchange = ask;
$("post").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) ask(event);
};
