// The tree of schemas, tables and columns. Each level is fetched when it is opened.

import { ask } from "./api.js";
import { byId, html, problem } from "./dom.js";
import { insert } from "./editor.js";

const [tree, filter] = [byId("tree"), byId("filter")];
const opened = new Set([JSON.stringify(["public"])]);

function applyFilter() {
  const sought = filter.value.toLowerCase();
  for (const table of tree.querySelectorAll(".table")) {
    table.hidden = !table.dataset.name.toLowerCase().includes(sought);
  }
}

filter.addEventListener("input", applyFilter);

async function fill(parent, path, item) {
  try {
    const items = document.createDocumentFragment();
    for (const row of await ask("browse", { path })) items.append(item(...row));
    parent.replaceChildren(items.childElementCount ? items : html("span", { class: "faint" }, "nothing here"));
  } catch (error) {
    parent.replaceChildren(html("span", { class: "failure" }, problem(error)));
  }
  applyFilter();
}

function branch(kind, path, label, item) {
  const [key, content] = [JSON.stringify(path), html("div")];
  const ontoggle = ({ target }) => {
    if (!target.open) return opened.delete(key);
    opened.add(key);
    fill(content, path, item);
  };
  const attributes = { class: kind, "data-name": path.at(-1), open: opened.has(key) ? "" : null, ontoggle };
  return html("details", attributes, html("summary", { title: path.at(-1) }, label), content);
}

const note = (text) => html("span", { class: "faint" }, text);

function column(name, inSql, type) {
  const button = html("button", { title: "Write it in the SQL box", onclick: () => insert(inSql) }, name);
  return html("div", { class: "column", title: type }, button, note(type));
}

/** `peek` takes the name of a table whose first rows are wanted. */
export function loadTree(peek) {
  const schema = (schemaName, schemaInSql) => {
    const table = (name, inSql, kind) => {
      const onclick = () => peek(schemaName === "public" ? inSql : `${schemaInSql}.${inSql}`);
      const button = html("button", { class: "peek", "aria-label": `Show rows of ${name}`, onclick }, "rows");
      return branch("table", [schemaName, name], [button, name, note(kind)], column);
    };
    return branch("schema", [schemaName], html("b", {}, schemaName), table);
  };
  return fill(tree, [], schema);
}
