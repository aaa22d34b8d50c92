// The results grid. Only the rows that are in view exist as elements.

import { byId, count, empty, html, pixels } from "./dom.js";

const [ROW_HEIGHT, HEAD_HEIGHT, CHARACTER_WIDTH, PADDING] = [24, 44, 7.9, 20];
const [MEASURED_ROWS, SPARE_ROWS, MOST_COLUMNS] = [500, 10, 300];
const [WIDEST, WIDEST_ALONE, LONGEST_TEXT] = [60, 300, 2000];

const panel = byId("results");
let draw = () => {};

panel.addEventListener("scroll", () => draw());
new ResizeObserver(() => draw()).observe(panel);

function widthsOf(columns, rows) {
  const sample = [...rows.slice(0, MEASURED_ROWS), ...rows.slice(-MEASURED_ROWS)];
  return columns.map(({ name, isNumber }, place) => {
    const measured = isNumber ? rows : sample;
    const longest = measured.reduce((most, row) => Math.max(most, row[place]?.length ?? 0), Math.max(name.length, 8));
    return Math.min(longest, columns.length === 1 ? WIDEST_ALONE : WIDEST) * CHARACTER_WIDTH + PADDING;
  });
}

export function showGrid(result) {
  draw = () => {};
  if (!result) return panel.replaceChildren(empty("Write SQL above, and press Ctrl+Enter."));
  const [{ rows }, columns] = [result, result.columns.slice(0, MOST_COLUMNS)];
  const widths = widthsOf(columns, rows);
  const margin = (text) => {
    const width = count(rows.length).length * CHARACTER_WIDTH + PADDING;
    return html("div", { class: "faint number", style: pixels({ width }) }, text);
  };
  const cell = (role, place, title, ...content) => {
    const classes = [columns[place].isNumber && "number", title === null && "null"].filter(Boolean).join(" ");
    return html("div", { role, title, class: classes, style: pixels({ width: widths[place] }) }, ...content);
  };
  const heading = ({ name, type }, place) => cell("columnheader", place, type, name, html("span", { class: "faint" }, type));
  const line = (row, number) => {
    const texts = columns.map((_, place) => row[place]?.slice(0, LONGEST_TEXT) ?? null);
    const cells = texts.map((text, place) => cell("cell", place, text, text?.replace(/\r?\n/g, "↵") ?? "NULL"));
    return html("div", { role: "row" }, margin(count(number + 1)), cells);
  };

  const more = result.columns.length - columns.length;
  const rest = more > 0 && html("div", { class: "faint" }, `and ${count(more)} more columns, which the download has`);
  const head = html("div", { role: "row", class: "head" }, margin(""), columns.map(heading), rest);
  const body = html("div", { role: "rowgroup", class: "body" });
  const style = pixels({ height: HEAD_HEIGHT + rows.length * ROW_HEIGHT });
  panel.replaceChildren(html("div", { role: "table", class: "grid", "aria-rowcount": rows.length, style }, head, body));
  panel.scrollTo(0, 0);
  draw = () => {
    const first = Math.max(0, Math.floor(panel.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const shown = rows.slice(first, first + Math.ceil(panel.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    body.style.top = `${HEAD_HEIGHT + first * ROW_HEIGHT}px`;
    body.replaceChildren(...shown.map((row, offset) => line(row, first + offset)));
  };
  draw();
}
