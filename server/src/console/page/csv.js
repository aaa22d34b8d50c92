// Saves a result as CSV that is safe to open in a spreadsheet.

import { html } from "./dom.js";

// A spreadsheet runs a cell that starts so. Where its separator is a semicolon or a tab, a cell may start after one.
const FORMULA = /(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

function field(text, isNumber) {
  if (text === null) return "";
  if (isNumber && /\d$/.test(text)) return text;
  return `"${text.replace(FORMULA, "$1'").replaceAll('"', '""')}"`;
}

export function download({ columns, rows }) {
  const line = (fields) => `${fields.join(",")}\r\n`;
  const header = line(columns.map(({ name }) => field(name)));
  const lines = rows.map((row) => line(row.map((text, place) => field(text, columns[place].isNumber))));
  // Without the byte order mark, Excel misreads all that isn't ASCII.
  const href = URL.createObjectURL(new Blob(["\ufeff", header, lines.join("")], { type: "text/csv" }));
  html("a", { href, download: "result.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
