// The list of running and recent queries, which is kept current while it is in view.

import { ask } from "./api.js";
import { byId, count, duration, empty, html, problem } from "./dom.js";

const PAUSE = 500;
const panel = byId("queries");
const body = html("tbody");
const heading = (text) => html("th", { class: ["Time", "Rows"].includes(text) ? "number" : null }, text);
const head = html("thead", {}, html("tr", {}, ["Started", "User", "State", "Time", "Rows", "SQL", ""].map(heading)));
const table = html("table", {}, head, body);

/** The cells that never change are made once, so that a button stays under the pointer. */
function newRow(query, showPlan) {
  const button = (text, onclick) => html("button", { class: text.toLowerCase(), onclick }, text);
  return html(
    "tr",
    { "data-id": query.id },
    html("td", { class: "faint" }, new Date(query.started).toLocaleTimeString()),
    html("td", { title: query.application }, query.user),
    html("td"),
    html("td", { class: "number" }),
    html("td", { class: "number" }),
    html("td", { class: "sql", title: query.sql }, query.sql),
    html(
      "td",
      { class: "number" },
      button("Cancel", () => ask("cancel", { id: query.id })),
      button("Plan", () => showPlan(query.id)),
    ),
  );
}

function update(row, { state, isRunning, progress, error, milliseconds, rows }) {
  const [, , status, time, sent] = row.cells;
  const bar = isRunning ? [html("progress", { value: progress || null })] : [];
  status.replaceChildren(html("span", { class: state, title: error }, state), ...bar);
  time.textContent = duration(milliseconds);
  sent.textContent = count(rows);
  row.querySelector(".cancel").hidden = !isRunning;
}

async function refresh(showPlan) {
  const queries = await ask("queries");
  const known = new Map([...body.rows].map((row) => [Number(row.dataset.id), row]));
  queries.forEach((query, place) => {
    const row = known.get(query.id) ?? newRow(query, showPlan);
    if (body.rows[place] !== row) body.insertBefore(row, body.rows[place] ?? null);
    update(row, query);
  });
  while (body.rows.length > queries.length) body.lastChild.remove();
  if (!queries.length) panel.replaceChildren(empty("No queries yet."));
  else if (!table.isConnected) panel.replaceChildren(table);
}

/** `showPlan` takes the id of a query. */
export function watchQueries(showPlan) {
  let isAsking = false;
  const look = async () => {
    if (isAsking || document.hidden || !panel.checkVisibility()) return;
    isAsking = true;
    await refresh(showPlan).catch((error) => panel.replaceChildren(empty(problem(error))));
    isAsking = false;
  };
  setInterval(look, PAUSE);
  new ResizeObserver(look).observe(panel);
}
