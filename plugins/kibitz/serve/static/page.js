// Shows the view that fits the model, also when the server comes back with another one.

import { $, model, setup } from "./controls.js";
import { notify } from "./notices.js";
import { Task, server, watchServer } from "./server.js";
import "./settings.js";
import "./replies.js";
import "./video.js";

const signingIn = new Task(() => {
  if (!$("format").length) $("format").append(...setup.formats.map((each) => new Option(each)));
});

server.addEventListener("model", () => {
  document.body.dataset.task = model.task;
  $("lock").hidden = !model.token;
  $("connecting").hidden = true;
  document.querySelector("main").hidden = !model.writes;
  notify("model", !model.writes && "This model only ranks comments: call POST /v1/rank.");
  if (!signingIn.isRunning) signingIn.start(); // it may have come back with a token
});

$("token").onchange = () => signingIn.start();
signingIn.start();
watchServer();
