// Fits the page to the model, and starts its view.

import { $, model } from "./controls.js";
import { notify } from "./notices.js";
import { Task, checkServer } from "./server.js";

for (const part of document.querySelectorAll("[data-task]")) {
  if (part.dataset.task !== model.task) part.remove();
}
$("lock").hidden = !model.token;
$("sentiment").append(...model.sentiments.map((name) => new Option(name)));
$("sentiment").disabled = !model.sentiments.length;
$("variety").disabled = !model.variety;
$("variety").oninput = () => ($("variety-shown").value = Number($("variety").value).toFixed(1));
$("variety").oninput();

const signingIn = new Task(async (signal) => {
  const suffixes = await checkServer(signal);
  if ($("format")?.length === 0) $("format").append(...suffixes.map((each) => new Option(each)));
});

if (model.writes) {
  $("token").onchange = () => signingIn.start();
  signingIn.start();
  await import(model.task === "video_commenting" ? "./video.js" : "./replies.js");
  document.querySelector("main").hidden = false;
} else {
  notify("model", "This model only ranks comments: call POST /v1/rank.");
}
