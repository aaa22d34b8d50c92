// A bar or line chart of two columns of the result.

import { byId, count, empty, html, svg } from "./dom.js";

const MARGIN = { left: 76, right: 40, top: 16, bottom: 40 };
const [MOST_BARS, MOST_DOTS, LONGEST_LABEL, CHARACTER_WIDTH] = [200, 100, 22, 7];

const [canvas, kind, across, value] = ["canvas", "chart-kind", "chart-x", "chart-y"].map(byId);
let result = null;

for (const choice of [kind, across, value]) choice.addEventListener("change", draw);
new ResizeObserver(draw).observe(canvas);

export function showChart(next) {
  const names = (it) => JSON.stringify(it?.columns);
  const isAlike = names(next) === names(result);
  result = next;
  if (!isAlike) choose(result?.columns ?? []);
  draw();
}

function choose(columns) {
  const options = () => columns.map(({ name }, place) => html("option", { value: place }, name));
  across.replaceChildren(...options());
  value.replaceChildren(...options().filter((_, place) => columns[place].isNumber));
  value.selectedIndex = value.length - 1;
  kind.value = columns[0]?.isMoment || result?.rows.length > MOST_BARS ? "line" : "bar";
}

/** Round numbers from at most `low` to at least `high`. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: Math.min(Math.max(last - first, 1), 10) + 1 }, (_, number) => (first + number) * step);
}

const tickText = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 }).format;
const scale = ([low, high], [from, to]) => (at) => from + (high > low ? (at - low) / (high - low) : 0.5) * (to - from);
const extent = (numbers) => [numbers.reduce((a, b) => Math.min(a, b)), numbers.reduce((a, b) => Math.max(a, b))];
const shortened = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);

/** A number, or a time in ISO form as one. */
function placeOf(text, { isNumber, isMoment }) {
  if (text === null || !(isNumber || isMoment)) return NaN;
  if (isNumber) return Number(text);
  return /^\d{4}-/.test(text) ? Date.parse(text.replace(" ", "T").replace(/(T.*[+-]\d\d)$/, "$1:00")) : NaN;
}

function points(isLine) {
  const all = result.rows.map((row) => ({
    label: row[across.value] ?? "NULL",
    text: row[value.value],
    x: placeOf(row[across.value], result.columns[across.value]),
    y: Number(row[value.value] ?? NaN),
  }));
  const known = all.filter(({ y }) => Number.isFinite(y));
  const placed = known.filter(({ x }) => Number.isFinite(x));
  if (isLine && placed.length) return placed.sort((a, b) => a.x - b.x);
  return known.slice(0, isLine ? undefined : MOST_BARS).map((point, x) => ({ ...point, x }));
}

/** Of those in each column of pixels, only the highest and the lowest show. */
function thinned(all, x) {
  const columns = Map.groupBy(all, (point) => Math.round(x(point.x)));
  return [...columns.values()].flatMap((column) => {
    const ends = extent(column.map(({ y }) => y)).map((y) => column.findIndex((point) => point.y === y));
    return [...new Set(ends)].sort((a, b) => a - b).map((place) => column[place]);
  });
}

function labels(all, x, top, isSlanted) {
  let free = -Infinity;
  return all.flatMap((point) => {
    const [text, at] = [shortened(point.label), x(point.x)];
    const half = isSlanted ? 11 : (text.length * CHARACTER_WIDTH) / 2 + 10;
    if (at - half < free) return [];
    free = at + half;
    const transform = `translate(${at} ${top + 18}) rotate(${isSlanted ? -35 : 0})`;
    return svg("text", { transform, "text-anchor": isSlanted ? "end" : "middle" }, text);
  });
}

function draw() {
  const [{ clientWidth: width, clientHeight: height }, isLine] = [canvas, kind.value === "line"];
  const all = result && value.length && width ? points(isLine) : [];
  const isPartial = all.length && all.length < result.rows.length;
  byId("chart-note").textContent = isPartial ? `${count(all.length)} of ${count(result.rows.length)} rows` : "";
  if (!all.length) return canvas.replaceChildren(empty("A chart needs a result with a column of numbers."));

  const band = (width - MARGIN.left - MARGIN.right) / all.length;
  const isSlanted = !isLine && all.some(({ label }) => shortened(label).length * CHARACTER_WIDTH + 20 > band);
  const bottom = height - MARGIN.bottom - (isSlanted ? 60 : 0);
  const [low, high] = extent(all.map(({ y }) => y));
  const marks = isLine ? ticks(low, high) : ticks(Math.min(low, 0), Math.max(high, 0));
  const x = scale(isLine ? extent(all.map(({ x }) => x)) : [-0.5, all.length - 0.5], [MARGIN.left, width - MARGIN.right]);
  const y = scale(extent(marks), [bottom, MARGIN.top]);

  const tip = ({ label, text }) => svg("title", {}, `${label}: ${text}`);
  const gridLine = (mark) => [
    svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(mark), y2: y(mark) }),
    svg("text", { x: MARGIN.left - 8, y: y(mark) + 4, "text-anchor": "end" }, tickText(mark)),
  ];
  const bar = (point) => {
    const [top, base] = extent([y(point.y), y(0)]);
    return svg("rect", { x: x(point.x) - band * 0.4, width: band * 0.8, y: top, height: base - top }, tip(point));
  };
  const dot = (point) => svg("circle", { cx: x(point.x), cy: y(point.y), r: 3 }, tip(point));
  const line = () => svg("path", { d: `M${thinned(all, x).map((point) => `${x(point.x)} ${y(point.y)}`).join("L")}` });
  const shapes = isLine ? [line(), ...(all.length <= MOST_DOTS ? all.map(dot) : [])] : all.map(bar);
  const attributes = { width, height, role: "img", "aria-label": `A ${kind.value} chart` };
  canvas.replaceChildren(svg("svg", attributes, marks.flatMap(gridLine), shapes, labels(all, x, bottom, isSlanted)));
}
