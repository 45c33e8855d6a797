// The settings of writing. They fit themselves to the model, and are checked before they are sent.

import { $, counted, model, setup } from "./controls.js";
import { server } from "./server.js";

const READINGS = {
  variety: (value) => value.toFixed(1),
  density: (value) => (value ? `${value} a minute` : "automatic"),
  length: (value) => (value ? `up to ${value} ${value > 1 ? "words" : "word"}` : "any"),
};

/** Returns the fields that both views send. What the model cannot use is left out. */
export function style() {
  const examples = $("examples").value.split("\n").map((line) => line.trim());
  return {
    sentiment: $("sentiment").value,
    variety: Number($("variety").value),
    max_words: Number($("length").value) || null,
    title: (model.reads_title && $("title").value.trim()) || null,
    examples: model.reads_examples ? examples.filter(Boolean) : [],
  };
}

/** Refuses a request that is over a limit, in the words of the page and not those of the API. */
export function checkLimits({ post, title, examples }) {
  const { most } = setup;
  const check = (what, items, limit, unit = "characters") => {
    const { length } = [...(items ?? "")]; // an emoji is one character
    if (length <= limit) return;
    throw new Error(`${what} has ${counted(length)} ${unit}. Shorten it to ${counted(limit)}.`);
  };
  check("The post", post, most.post);
  check("The title", title, most.title);
  check("The list of examples", examples, most.examples, "lines");
  examples.forEach((text, at) => check(`Example ${at + 1}`, text, most.example));
}

server.addEventListener("model", () => {
  const { options, value } = $("sentiment");
  options.length = 2; // these two are not classes
  $("sentiment").append(...model.sentiments.map((name) => new Option(name)));
  $("sentiment").value = value;
  if (!$("sentiment").value || !model.sentiments.length) options.selectedIndex = 0;
  $("sentiment").disabled = !model.sentiments.length;
  $("variety").disabled = !model.variety;
  $("title").parentNode.hidden = !model.reads_title;
  $("examples").parentNode.hidden = !model.reads_examples;
  $("frames").parentNode.hidden = !model.picture_side;
});

for (const [id, reading] of Object.entries(READINGS)) {
  $(id).oninput = () => ($(`${id}-shown`).value = reading(Number($(id).value)));
  $(id).oninput();
}
$("settings").onsubmit = (event) => event.preventDefault(); // Enter in the title would reload
