// Makes elements. Whatever is not an element becomes text, so no name or value is ever read as HTML.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const empty = (text) => html("p", { class: "empty" }, text);

export const pixels = (box) => Object.fromEntries(Object.entries(box).map(([side, length]) => [side, `${length}px`]));

export const count = new Intl.NumberFormat("en").format;

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export const rowCount = (rows) => `${count(rows)} ${rows === 1 ? "row" : "rows"}`;

export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
}

export const problem = (error) => [error.message, error.detail, error.hint].filter(Boolean).join("\n");

/** Calls `step` until it gives something false, with a pause between the calls. */
export async function repeat(pause, step) {
  while (await step()) await new Promise((resume) => setTimeout(resume, pause));
}
