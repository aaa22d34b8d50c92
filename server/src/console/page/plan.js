// A query's plan as a diagram, which follows it while it runs. Rows flow upwards.

import { ask } from "./api.js";
import { byId, compact, count, duration, empty, html, pixels, problem, repeat, svg } from "./dom.js";

const [WIDTH, HEIGHT, GAP_X, GAP_Y, EDGE] = [236, 64, 18, 20, 14];
const PAUSE = 250;
/** An estimate that is off by this factor is marked. */
const MISJUDGED = 10;
const UNLISTED = ["Node Type", "Description", "Plans", "Alias", "Relation Name", "Startup Cost", "Total Cost", "Plan Width"];
const FIGURES = { "Plan Rows": ["Estimated rows", count], "Actual Rows": ["Rows", count], "Actual Own Time": ["Own time", duration] };

const [diagram, facts, fit] = ["diagram", "facts", "fit"].map(byId);
let [followed, shown, selected] = [null, null, null];

fit.addEventListener("change", draw);
new ResizeObserver(draw).observe(diagram);
// A card that is pressed must still be there when it is released, so these act at once.
for (const panel of [diagram, facts]) {
  panel.addEventListener("pointerdown", select);
  panel.addEventListener("keydown", (event) => event.key === "Enter" && select(event));
}

function select({ target, currentTarget }) {
  const number = target.closest("[data-operator]")?.dataset.operator;
  if (number === undefined) return;
  selected = Number(number);
  draw();
  const card = diagram.querySelector("[aria-pressed=true]");
  if (currentTarget === facts) card.scrollIntoView({ block: "center", inline: "center" });
  else card.focus({ preventScroll: true });
}

/** `onProgress` is told of the query at each look. */
export function followPlan(id, onProgress = () => {}) {
  [followed, shown, selected] = [id, null, null];
  diagram.scrollTo(0, 0);
  return repeat(PAUSE, async () => {
    const answer = await ask("plan", { id }).catch((error) => ({ error }));
    if (answer?.query) onProgress(answer.query);
    if (followed !== id) return false;
    shown = answer ?? {};
    draw();
    return shown.query?.isRunning;
  });
}

/** An operator's first input lies right below it, and the others as far left as they can. */
function layOut(root) {
  const [cards, firstFree] = [[], []];
  const place = (operator, depth, parent, least) => {
    let column = least;
    for (let [below, at] = [operator, depth]; below; [below, at] = [below.Plans?.[0], at + 1]) {
      column = Math.max(column, firstFree[at] ?? 0);
    }
    const card = { operator, parent, left: EDGE + column * (WIDTH + GAP_X), top: EDGE + depth * (HEIGHT + GAP_Y) };
    firstFree[depth] = column + 1;
    cards.push(card);
    for (const input of operator.Plans ?? []) firstFree[depth] = place(input, depth + 1, card, column) + 1;
    return column;
  };
  place(root, 0, null, 0);
  return cards;
}

const nameOf = (operator) => [operator["Node Type"], operator["Relation Name"]].filter(Boolean).join(" ");
const timeOf = (operator) => operator["Actual Own Time"] ?? 0;

function decisionOf({ Adaptive: decision, "Runtime filters": keys }) {
  return [decision, keys && `filtered by a join on ${keys}`].filter(Boolean).join("; ");
}

function edge({ operator, parent, left, top }) {
  const [from, to] = [left, parent.left].map((side) => side + WIDTH / 2);
  const d = `M${from} ${top}v${-GAP_Y / 2}H${to}V${parent.top + HEIGHT}`;
  return svg("path", { d, "stroke-width": 1 + Math.log10(1 + (operator["Actual Rows"] ?? 0)) * 0.7 });
}

function rowsOf(operator) {
  const [actual, estimate] = [operator["Actual Rows"], operator["Plan Rows"]];
  const factor = Math.max(actual, 1) / Math.max(estimate, 1);
  const isOff = factor >= MISJUDGED || (factor <= 1 / MISJUDGED && !shown.query.isRunning && !operator["Runtime filters"]);
  const expected = html("span", { class: isOff ? "misjudged" : "faint" }, `${compact(estimate)} estimated`);
  return html("span", { class: "rows" }, actual !== undefined && `${compact(actual)} rows · `, expected);
}

function box({ operator, left, top }, number, longest) {
  const [decision, description] = [decisionOf(operator), operator.Description ?? ""];
  const time = "Actual Own Time" in operator && html("span", { class: "time" }, duration(timeOf(operator)));
  const summary = operator.Keys ?? operator.Filter ?? description.slice(nameOf(operator).length);
  const attributes = {
    class: decision ? "operator decided" : "operator",
    "data-operator": number,
    "aria-pressed": number === selected,
    title: description,
    style: pixels({ left, top, width: WIDTH, height: HEIGHT }),
  };
  return html(
    "button",
    attributes,
    html("span", {}, time, html("b", {}, nameOf(operator))),
    html("span", { class: decision ? "decision" : "faint" }, decision ? `◆ ${decision}` : summary || "\u00a0"),
    rowsOf(operator),
    html("span", { class: "share", style: { width: `${(100 * timeOf(operator)) / longest}%` } }),
  );
}

function details(operator) {
  const line = ([key, value]) => {
    const [label, format] = FIGURES[key] ?? [key, String];
    return html("p", {}, html("span", { class: "faint" }, `${label}: `), format(value));
  };
  const lines = Object.entries(operator).filter(([key]) => !UNLISTED.includes(key));
  return [html("h2", {}, "Operator"), html("p", {}, operator.Description ?? nameOf(operator)), ...lines.map(line)];
}

function about(cards) {
  const { query, rules } = shown;
  const decisions = cards.flatMap(({ operator }, number) => {
    const decision = decisionOf(operator);
    if (!decision) return [];
    return html("button", { class: "decision", "data-operator": number }, `◆ ${nameOf(operator)}: ${decision}`);
  });
  const none = (items) => (items.length ? items : [html("p", { class: "faint" }, "None")]);
  return [
    html("p", { id: "plan-state" }, `Query ${query.id} · ${query.state} · ${duration(query.milliseconds)}`),
    ...(cards[selected] ? details(cards[selected].operator) : []),
    html("h2", {}, "Decided while running"),
    ...none(decisions),
    ...(rules ? [html("h2", {}, "Rules that fired"), ...none(rules.map((rule) => html("span", { class: "rule" }, rule)))] : []),
  ];
}

function absence() {
  if (!shown) return "Run a query, or choose one under Queries.";
  if (shown.error) return problem(shown.error);
  if (shown.query?.isRunning) return "Planning…";
  return "No plan is kept: the statement had none, or it was too quick, too old or too large.";
}

function draw() {
  if (!shown?.plan) {
    facts.replaceChildren();
    return diagram.replaceChildren(empty(absence()));
  }
  const cards = layOut(shown.plan);
  const width = Math.max(...cards.map(({ left }) => left)) + WIDTH + EDGE;
  const height = Math.max(...cards.map(({ top }) => top)) + HEIGHT + EDGE;
  const longest = Math.max(...cards.map(({ operator }) => timeOf(operator)), 0.001);
  const zoom = fit.checked ? Math.min(1, diagram.clientWidth / width, diagram.clientHeight / height) : 1;
  const edges = svg("svg", { width, height }, cards.slice(1).map(edge));
  const boxes = cards.map((card, number) => box(card, number, longest));
  diagram.replaceChildren(html("div", { class: "sheet", style: { ...pixels({ width, height }), zoom } }, edges, boxes));
  facts.replaceChildren(...about(cards));
}
