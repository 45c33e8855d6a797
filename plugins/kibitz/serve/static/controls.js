// What both views share: the settings, the server, and how a comment is shown.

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

export function commentElement({ text, sentiment, generated }) {
  const node = element("span", generated ? "comment generated" : "comment", text);
  node.style.setProperty("--tone", tone(sentiment));
  return node;
}

export function style() {
  return { sentiment: $("sentiment").value, variety: Number($("variety").value) };
}

export function complain(error) {
  $("problem").textContent = error?.message ?? "";
  $("problem").hidden = !error;
}

/** A listener that shows its failure on the page. */
export function guarded(action) {
  return async (event) => {
    complain(null);
    try {
      await action(event);
    } catch (error) {
      complain(error);
    }
  };
}

/** A GET, or with a body a POST: a file as it is, and anything else as JSON. */
export async function call(path, body) {
  const headers = { Authorization: `Bearer ${$("token").value}` };
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body });
  if (response.status === 401) throw new Error("Enter this server’s token, at the top.");
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}
