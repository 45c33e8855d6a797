// The view of a reply model: a post in; replies, and what each attended to, out.

import { $, commentElement, element, model, say } from "./controls.js";
import { warner } from "./notices.js";
import { Task, call, server } from "./server.js";
import { checkLimits, style } from "./settings.js";

const NONE = "The model has no reply to show. Press Reply to try again.";
const EARLIER = "These replies are to the post as it was before. Press Reply for new ones.";

const warn = warner();
let asked, askedAt, answer; // the latest request, and what came of it

const asking = new Task(async (signal) => {
  checkLimits(asked);
  answer = await call("v1/replies", asked, signal);
  $("replies").replaceChildren(...answer.replies.map((each) => item(each, answer.words)));
  warn(answer.warnings);
});

function ask(event) {
  event?.preventDefault();
  const request = { post: $("post").value, ...style() };
  const isUnderWay = asking.isRunning && JSON.stringify(request) === JSON.stringify(asked);
  if (isUnderWay || !request.post.trim() || model.task !== "post_commenting") return;
  forget();
  [asked, askedAt] = [request, performance.now()];
  asking.start().then(showState);
  showState();
}

function forget() {
  answer = null;
  $("replies").replaceChildren();
  warn();
}

function showState() {
  const isOutdated = Boolean(answer?.replies.length) && asked.post !== $("post").value;
  const result = isOutdated ? EARLIER : answer?.replies.length === 0 && NONE;
  const seconds = Math.floor((performance.now() - askedAt) / 1000);
  say("reply-state", asking.isRunning ? "The model is writing replies…" : result);
  say("reply-wait", asking.isRunning && seconds > 1 && `No answer for ${seconds} s.`);
  $("replying").classList.toggle("busy", asking.isRunning);
  $("replies").classList.toggle("outdated", isOutdated);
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

server.addEventListener("model", () => {
  if (model.task !== "post_commenting") {
    asking.stop();
    forget();
  } else if (asking.isRunning) ask(); // with the settings that this model takes
  showState();
});
setInterval(() => asking.isRunning && showState(), 500);
$("asking").onsubmit = ask;
$("settings").addEventListener("change", ask);
$("post").oninput = showState;
$("post").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) ask(event);
};
