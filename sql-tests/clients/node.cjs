// Takes a URL, a query of 200,000 rows and a slow query.
const assert = require("node:assert/strict");
const { Client } = require("pg");
const Cursor = require("pg-cursor");
const { default: postgres } = require("postgres");

const [url, large, slow] = process.argv.slice(2);
const names = ["Ada", "Bruno", "Chen", "Dara", "Emil", "Fay", "Gus"];
const columns = "SELECT column_name FROM information_schema.columns WHERE table_name = 'dept' ORDER BY ordinal_position";

async function nodePostgres() {
  const [client, other] = [new Client(url), new Client(url)];
  await Promise.all([client.connect(), other.connect()]);
  assert.equal((await client.query(columns)).rows[3].column_name, "budget");
  for (const [index, name] of names.entries()) {
    const query = { name: "by_id", text: "SELECT name FROM emp WHERE id = $1", values: [index + 1] };
    assert.deepEqual((await client.query(query)).rows, [{ name }]);
  }
  const cursor = client.query(new Cursor(large));
  assert.equal((await cursor.read(50_000)).length + (await cursor.read(10)).length, 50_010);
  await cursor.close();
  await assert.rejects(client.query("SELECT nothing"), { code: "42703", position: "8" });
  const cancels = [];
  const timer = setInterval(() => cancels.push(other.query("SELECT pg_cancel_backend($1)", [client.processID])), 300);
  await assert.rejects(client.query(slow), { code: "57014" });
  clearInterval(timer);
  await Promise.all(cancels);
  assert.equal((await client.query("SELECT count(*) FROM emp")).rows[0].count, "12");
  await Promise.all([client.end(), other.end()]);
}

async function postgresJs() {
  const sql = postgres(url, { max: 1 });
  assert.equal((await sql.unsafe(columns)).length, 4);
  const found = await Promise.all(names.map((_, index) => sql`SELECT name FROM emp WHERE id = ${index + 1}`));
  assert.deepEqual(found.map(([row]) => row.name), names);
  assert.deepEqual((await sql`SELECT array_agg(id ORDER BY id) a FROM emp WHERE id = ANY (${[2, 1]})`)[0].a, [1, 2]);
  let count = 0;
  for await (const rows of sql.unsafe(large).cursor(50_000)) count += rows.length;
  assert.equal(count, 200_000);
  await assert.rejects(sql.begin((sql) => sql`SELECT 1 / 0`), { code: "22012" });
  const running = sql.unsafe(slow).execute();
  setTimeout(() => running.cancel(), 500);
  await assert.rejects(running, { code: "57014" });
  assert.equal((await sql`SELECT count(*) FROM emp`)[0].count, "12");
  await sql.end();
}

nodePostgres().then(postgresJs).then(() => console.log("ok"));
