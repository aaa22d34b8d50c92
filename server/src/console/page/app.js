// Logs in, runs SQL, and hands the outcome to the other parts of the page.

import * as api from "./api.js";
import { showChart } from "./chart.js";
import { download } from "./csv.js";
import { byId, duration, problem, repeat, rowCount } from "./dom.js";
import * as editor from "./editor.js";
import { showGrid } from "./grid.js";
import { watchQueries } from "./history.js";
import { followPlan } from "./plan.js";
import { loadTree } from "./tree.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
let result = null;
let cancel = null;

function selectTab(name) {
  for (const tab of tabs) {
    const panel = tab.getAttribute("aria-controls");
    tab.setAttribute("aria-selected", panel === name);
    byId(panel).hidden = panel !== name;
  }
}

function showResult(next) {
  result = next;
  showGrid(result);
  showChart(result);
  byId("download").hidden = !result;
  byId("download").textContent = result?.isCut ? "Download these rows as CSV" : "Download CSV";
}

function showRunning(isRunning) {
  byId("run").disabled = isRunning;
  byId("stop").hidden = byId("progress").hidden = !isRunning;
  byId("progress").removeAttribute("value");
}

function showProgress(query) {
  if (query.isRunning && query.progress > 0) byId("progress").value = query.progress;
}

/** Gives the last rows or the last tag, and how it all ended. */
async function collect(sql) {
  const request = new AbortController();
  const outcome = { end: { error: new Error("The server closed the connection."), notices: [] } };
  cancel = () => request.abort(new Error("The query was canceled."));
  try {
    for await (const event of api.run(sql, request.signal)) {
      if (event.id) {
        cancel = () => api.ask("cancel", { id: event.id });
        followPlan(event.id, showProgress);
      }
      if (event.columns) outcome.result = { columns: event.columns, rows: [] };
      for (const row of event.rows ?? []) outcome.result.rows.push(row);
      if (event.isCut) outcome.result.isCut = true;
      if (event.tag) outcome.tag = event.tag;
      if (event.end) outcome.end = event.end;
    }
  } catch (error) {
    outcome.end.error = error;
  }
  return outcome;
}

function describe({ result, tag, end }) {
  if (end.error) return "Failed";
  if (!result) return tag ?? "Nothing to run";
  const rows = rowCount(result.rows.length);
  return result.isCut ? `Only the first ${rows} of a larger result` : rows;
}

async function run() {
  if (cancel) return;
  const [{ sql, start }, began] = [editor.statements(), performance.now()];
  const elapsed = () => duration(performance.now() - began);
  editor.showError(null);
  showRunning(true);
  const pending = collect(sql);
  repeat(100, () => cancel && (byId("status").textContent = `Running · ${elapsed()}`));
  const outcome = await pending;
  cancel = null;
  showRunning(false);

  const { error, notices, inTransaction } = outcome.end;
  const parts = [describe(outcome), elapsed(), inTransaction && "in a transaction"];
  byId("status").textContent = parts.filter(Boolean).join(" · ");
  byId("notices").textContent = notices.join("\n");
  editor.showError(error, start);
  // The rows before an error are no answer.
  showResult(error ? null : outcome.result);
  if (/^(CREATE|DROP|REFRESH)/.test(outcome.tag)) loadTree(peek);
}

function peek(table) {
  editor.replace(`SELECT * FROM ${table} LIMIT 100`);
  selectTab("results");
  run();
}

async function enter(mayLogIn = true) {
  const { user, isOpen } = await api.ask("session");
  if (!user && isOpen && mayLogIn) return logIn("veer", "");
  byId("login").hidden = Boolean(user);
  byId("console").hidden = !user;
  if (!user) return;
  byId("user").textContent = user;
  loadTree(peek);
  editor.focus();
}

async function logIn(user, password) {
  try {
    await api.logIn(user, password);
    byId("login").reset();
    byId("login-error").textContent = "";
  } catch (error) {
    byId("login-error").textContent = problem(error);
  }
  await enter(false);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  logIn(event.target.user.value, event.target.password.value);
});
byId("logout").addEventListener("click", async () => {
  await api.ask("logout").catch(() => {});
  editor.replace("");
  location.reload();
});
// Nothing that one user saw stays on the page for the next.
addEventListener("loggedout", () => location.reload());
byId("run").addEventListener("click", run);
byId("stop").addEventListener("click", () => cancel?.());
byId("reload").addEventListener("click", () => loadTree(peek));
byId("download").addEventListener("click", () => download(result));
for (const tab of tabs) tab.addEventListener("click", () => selectTab(tab.getAttribute("aria-controls")));
editor.onRun(run);
watchQueries((id) => {
  followPlan(id);
  selectTab("plan");
});
selectTab("results");
showResult(null);
enter();
