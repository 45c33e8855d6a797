// Fits the page to the model, and starts its view.

import { $, complain, model } from "./controls.js";

for (const part of document.querySelectorAll("[data-task]")) {
  if (part.dataset.task !== model.task) part.remove();
}
$("lock").hidden = !model.token;
$("sentiment").append(...model.sentiments.map((name) => new Option(name)));
$("sentiment").disabled = !model.sentiments.length;
$("variety").disabled = !model.variety;
$("variety").oninput = () => ($("variety-shown").value = Number($("variety").value).toFixed(1));
$("variety").oninput();

if (model.writes) {
  await import(model.task === "video_commenting" ? "./video.js" : "./replies.js");
  document.querySelector("main").hidden = false;
} else {
  complain(new Error("This model only ranks comments: call POST /v1/rank."));
}
