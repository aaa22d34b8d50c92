// Requests to the server. One that finds the session gone raises the event "loggedout".

const TOKEN = "veer-token";

async function post(name, body, signal) {
  const headers = { "content-type": "application/json", "x-veer-token": localStorage.getItem(TOKEN) ?? "" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  if (response.ok) return response;
  if (response.status === 401) {
    dispatchEvent(new Event("loggedout"));
    throw new Error("The session has ended.");
  }
  const isJson = response.headers.get("content-type") === "application/json";
  throw isJson ? await response.json() : new Error(await response.text());
}

export async function ask(name, body = {}) {
  return (await post(name, body)).json();
}

export async function logIn(user, password) {
  localStorage.setItem(TOKEN, (await ask("login", { user, password })).token);
}

/** Runs SQL, and gives each thing that happens. */
export async function* run(sql, signal) {
  const reader = (await post("run", { sql }, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}
