// The SQL box. An error is marked on a copy of the text that lies behind it.

import { byId, html, problem } from "./dom.js";

const DRAFT = "veer-draft";
const [box, marks] = [byId("sql"), byId("marks")];

function edited() {
  marks.replaceChildren();
  sessionStorage.setItem(DRAFT, box.value);
}

box.value = sessionStorage.getItem(DRAFT) ?? "";
box.addEventListener("input", edited);
box.addEventListener("scroll", () => (marks.scrollTop = box.scrollTop));

export const focus = () => box.focus();

export function onRun(run) {
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run();
  });
}

export function insert(text) {
  box.setRangeText(text, box.selectionStart, box.selectionEnd, "end");
  box.focus();
  edited();
}

export function replace(text) {
  box.select();
  insert(text);
}

/** What is selected, or else all, and where it starts. */
export function statements() {
  const { selectionStart: start, selectionEnd: end, value } = box;
  return start < end ? { sql: value.slice(start, end), start } : { sql: value, start: 0 };
}

/** The error's position counts characters from `start`, where a string counts UTF-16 units. */
export function showError(error, start) {
  marks.replaceChildren();
  byId("error").textContent = error ? problem({ ...error, message: titled(error) }) : "";
  if (!error?.position) return;
  const text = box.value;
  const at = start + [...text.slice(start)].slice(0, error.position - 1).join("").length;
  const [word] = text.slice(at).match(/^([\p{L}\p{N}_]+|"[^"]*"|'[^']*'|\S)?/u);
  const mark = html("mark", {}, word || " ");
  marks.append(text.slice(0, at), mark, text.slice(at + word.length), "\n");
  marks.scrollTop = box.scrollTop = mark.offsetTop - box.clientHeight / 2;
}

function titled({ message, state }) {
  return state ? `${message} (${state})` : message;
}
