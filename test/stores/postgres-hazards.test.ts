import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { memoryStore, open, WriteRefused } from "percolator-kv";
import { postgresStore } from "percolator-kv/postgres";
import { conformanceChecks } from "percolator-kv/testing";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { schemaStatement } from "../../src/store/postgres/schema.js";
import { Random } from "../checker/random.js";
import { hasPgbouncer, hasPostgres, sql, startPgbouncer, startPostgres } from "../servers/postgres.js";
import { waitUntil } from "../servers/programs.js";
import { accounts, balances, setBalances } from "../suite/site.js";

const page = readFileSync(join(import.meta.dirname, "../../docs/stores/postgres.md"), "utf8");
const [grants, statement] = [...page.matchAll(/^```sql\n(.*?)\n```/gms)].map(([, block]) => block);

const key = { row: "r", column: "c" };
const get = { kind: "get", ...key };
const put = (value) => ({ kind: "put", ...key, value: Buffer.from(value) });
const increment = { kind: "increment", amount: 1 };
const count = { kind: "count" };

async function opened(url, options = {}) {
  const db = await open(url, options);
  onTestFinished(() => db.close());
  return db;
}

/** Gives a function that runs one batch. */
async function connected(urlOrPool) {
  const store = postgresStore(urlOrPool);
  onTestFinished(() => store.close());
  await store.connect({ namespace: "n", durability: "verify", create: true });
  return Object.assign((...operations) => store.run("n", operations), { store });
}

function ownPool(url, config = {}) {
  const pool = new pg.Pool({ connectionString: url, max: 1, ...config }).on("error", () => {});
  onTestFinished(() => pool.end());
  return pool;
}

const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });

test.for([
  ["postgres://app:hunter2@127.0.0.1:1/db", "STORE_UNAVAILABLE"],
  ["postgresql://127.0.0.1:1/db?password=hunter2", "STORE_UNAVAILABLE"],
  ["postgres://app:hunter2@127.0.0.1:port/db", "INVALID_ARGUMENT"],
  ["postgres://127.0.0.1:1/hunter2@127.0.0.1:1/db", "INVALID_ARGUMENT"],
  ["postgres://app:hunter2@127.0.0.1:1/db?sslrootcert=/nowhere", "INVALID_ARGUMENT"],
])("%s is refused without its password", async ([url, code]) => {
  const error = await open(url).catch((error) => error);
  expect(error.code).toBe(code);
  expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
});

describe.runIf(hasPostgres())("PostgreSQL", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let schemas = 0;
  beforeAll(async () => {
    // Nothing but a commit that waits for it writes the log, and nothing but the tests takes transaction IDs.
    server = await startPostgres(["wal_writer_delay=10s", "autovacuum=off"]);
    await sql(server.url, "CREATE ROLE app LOGIN");
  });
  afterAll(() => server?.stop());

  /** A URL whose search path is an empty schema, with a name that needs quotes. */
  async function newSchema() {
    const name = `"Test-${++schemas}"`;
    await sql(server.url, `CREATE SCHEMA ${name}; GRANT USAGE ON SCHEMA ${name} TO app`);
    return `${server.url}?options=${encodeURIComponent(`-c search_path=${name}`)}`;
  }
  const asApp = (url) => url.replace("admin@", "app@");

  async function alterSystem(settings: Record<string, string>) {
    for (const [name, value] of Object.entries(settings))
      await sql(server.url, `ALTER SYSTEM SET ${name} = '${value}'`);
    await sql(server.url, "SELECT pg_reload_conf()");
    for (const [name, value] of Object.entries(settings)) {
      await waitUntil(`${name} is set`, async () => (await sql(server.url, `SHOW ${name}`))[0][name] === value);
    }
  }

  /** Stands for a writer that waits for its sync. */
  async function holdLock(url) {
    const holder = new pg.Client(url);
    await holder.connect();
    onTestFinished(() => holder.end());
    await holder.query("BEGIN; UPDATE percolator_counters SET counter = counter + 100");
    return holder;
  }
  const waiters = "FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
  const someoneWaits = () =>
    waitUntil("a batch waits", async () => (await sql(server.url, `SELECT ${waiters}`)).length > 0);

  test("a server that takes no writes is opened and read, and a commit fails plainly with the cure", async () => {
    const url = await newSchema();
    await setBalances(await opened(url), { wang: 1 });
    const readOnly = `${url}${encodeURIComponent(" -c default_transaction_read_only=on")}`;
    const db = await opened(readOnly, { onError() {} });

    expect(await balances(db)).toEqual({ wang: 1 });
    const writing = db.transaction((tx) => tx.set(accounts, "wang", "balance", 2), { timeoutMs: 0 });
    await expect(writing).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    const [answer] = await (await connected(readOnly))(put("a"));
    expect(answer).toBeInstanceOf(WriteRefused);
    expect(answer.message).toMatch(/read-only.*more disk/);
  });

  const seed = Number(process.env.SEED ?? 1);
  test(`long batches on few keys agree with the store in memory (SEED=${seed})`, async () => {
    const run = await connected(await newSchema());
    const model = memoryStore();
    await model.connect({ namespace: "n", durability: "trust", create: true });
    const keys = ["a", "b", "c", "d"].flatMap((row) => ["", "x", "y"].map((column) => ({ row, column })));
    const everything = { kind: "scan", start: keys[0], end: { row: "e", column: "" }, limit: 99, keysOnly: false };
    // Revisions differ between stores.
    const comparable = (found) => {
      if (found?.records) return [found.more, found.records.map(comparable)];
      if (found?.value) return [found.row, found.column, ...found.value];
      return typeof found === "string" ? "a revision" : found;
    };

    let passed = 0;
    for (let round = 0; round < 150; round++) {
      const [ours, theirs] = await Promise.all(
        [run.store, model].map(async (store) => {
          const [{ records }, counter] = await store.run("n", [{ ...everything, reverse: false }, count]);
          const answers = await store.run("n", draw(new Random(seed, round), records, counter));
          return [...answers, ...records].map(comparable);
        }),
      );
      expect(ours).toEqual(theirs);
      passed += ours.filter((answer) => answer === "a revision").length;
    }
    expect(passed).toBeGreaterThan(100);

    function draw(random, records, counter) {
      const place = ({ row, column }) => keys.findIndex((key) => key.row === row && key.column === column);
      const guard = (at = random.integer(0, 11)) => ({
        ...keys[at],
        expected: random.chance(0.2) ? undefined : records.find((record) => place(record) === at)?.revision,
      });
      const value = () => Buffer.from([random.integer(0, 255)]);
      const range = (from = random.integer(0, 8), to = from + random.integer(0, 3)) => ({
        start: keys[from],
        end: keys[to],
        records: records.filter((record) => place(record) >= from && place(record) < to),
      });
      const maybe = (item) => (random.chance(0.5) ? [item] : []);
      const atomic = (at = random.integer(0, 10)) => ({
        kind: "atomic",
        guards: maybe(guard()),
        ranges: maybe(range()),
        counterAtLeast: counter + random.integer(-4, 3),
        amount: random.integer(1, 3),
        swaps: maybe({ kind: "swap", ...guard(at), value: value() }),
        puts: maybe({ kind: "put", ...keys[at + 1], value: value() }),
      });
      const remove = (target = guard()) => ({ kind: "remove", ...target, expected: target.expected ?? "none" });
      const kinds = [
        ...[atomic, atomic, atomic, atomic, remove, remove, () => increment, () => count],
        () => ({ kind: "swap", ...guard(), value: value() }),
        () => ({ kind: "put", ...random.pick(keys), value: value() }),
        () => ({ kind: "get", ...random.pick(keys) }),
        () => ({ ...everything, ...range(), limit: random.integer(1, 3), reverse: random.chance(0.5) }),
      ];
      return Array.from({ length: random.integer(1, 25) }, () => random.pick(kinds)());
    }
  });

  test("a batch that writes is one transaction, and one that reads is none", async () => {
    const run = await connected(await newSchema());
    const nextId = async () => Number((await sql(server.url, "SELECT txid_current() AS id"))[0].id);
    const first = await nextId();
    await run(get, put("1"), get, increment, count, put("2"), get);
    await run(count, get, { kind: "time" });
    expect(await nextId()).toBe(first + 2);
  });

  test("a reader passes more writers than the pool has connections, and sees nothing of them", async () => {
    const url = await newSchema();
    const run = await connected(url);
    await run(put("old"), increment);
    const holder = await holdLock(url);
    const writing = Promise.all(Array.from({ length: 16 }, () => run(put("new"), increment)));
    await someoneWaits();
    expect(await run(count, get)).toMatchObject([1, { value: Buffer.from("old") }]);
    await holder.query("COMMIT");
    expect(Math.max(...(await writing).map(([, counter]) => counter))).toBe(117);
  });

  test.for([
    ["ends its request", (connection) => Object.assign(connection, { sync() {} })],
    ["reads its answer", (connection) => connection.stream.pause()],
  ])("a client that stops before it %s holds up nobody", async ([, stall]) => {
    const url = await newSchema();
    const pool = ownPool(url);
    const [stopped, other] = [await connected(pool), await connected(url)];
    pool.once("acquire", (client) => stall(client.connection));
    // More than the sockets' buffers hold.
    const unanswered = stopped(put("x".repeat(300_000)), ...Array(20).fill(get), increment).catch((error) => error);
    await waitUntil("it has committed", async () => (await other(count))[0] === 1);
    expect(await other(increment)).toEqual([2]);
    await stopped.store.close();
    expect(await unanswered).toBeInstanceOf(Error);
  });

  test("a connection that is lost fails its batch, and one that is idle fails nothing", async () => {
    const url = await newSchema();
    const run = await connected(`${url}&application_name=victim`);
    await Promise.all([run(increment), run(increment)]);
    const holder = await holdLock(url);
    const lost = run(increment).catch((error) => error);
    await someoneWaits();
    await sql(url, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'victim'");
    expect((await lost).message).toMatch(/terminat/);
    await holder.query("ROLLBACK");
    expect(await run(increment)).toEqual([3]);
  });

  test("the application's pool stays open and as it was, and its settings do no harm", async () => {
    const pool = ownPool(await newSchema(), { types: { getTypeParser: () => (text) => `<${text}>` } });
    const run = await connected(pool);
    await pool.query(
      "SET search_path = ''; SET bytea_output = escape; SET default_transaction_isolation = serializable",
    );
    const settings = async () => (await pool.query("SHOW ALL")).rows;
    const before = await settings();
    const [counter, revision, record] = await run(increment, put("\0\\"), get);
    expect([counter, revision]).toEqual([1, expect.stringMatching(/^\d+$/)]);
    expect(record).toEqual({ revision, value: Buffer.from("\0\\") });
    await run.store.close();
    expect(await settings()).toEqual(before);
  });

  test("writers whose sessions are serializable queue, and do not fail", async () => {
    const run = await connected(`${await newSchema()}%20-c%20default_transaction_isolation%3Dserializable`);
    const answers = await Promise.all(Array.from({ length: 20 }, () => run(get, increment)));
    expect(new Set(answers.map(([, counter]) => counter)).size).toBe(20);
  });

  test("clients that race to be the first all open", async () => {
    const url = await newSchema();
    const dbs = await Promise.all(Array.from({ length: 4 }, () => opened(url)));
    await setBalances(dbs[0], { wang: 1 });
    for (const db of dbs) expect(await balances(db)).toEqual({ wang: 1 });
  });

  test("a client that loses the race to create uses what the winner made", async () => {
    const url = await newSchema();
    const winner = ownPool(url);
    await winner.query(`BEGIN; ${statement}`);
    const connecting = connected(url);
    await someoneWaits();
    await winner.query("COMMIT");
    expect(await (await connecting)(increment)).toEqual([1]);
  });

  test("a role that may not create tables works once the documented statements have run", async () => {
    const url = await newSchema();
    expect(statement).toBe(schemaStatement);
    await expect(open(asApp(url))).rejects.toMatchObject(refusal("INVALID_ARGUMENT", /cannot create.*postgres\.md/));
    await sql(url, `${statement} REVOKE ALL ON PROCEDURE percolator_run_1 FROM public`);
    await expect(open(asApp(url))).rejects.toMatchObject(refusal("INVALID_ARGUMENT", /Grant.*postgres\.md.*denied/));
    await sql(url, grants);
    const db = await opened(`${asApp(url)}&namespace=shop`);
    await setBalances(db, { wang: 1 });
    expect(await balances(db)).toEqual({ wang: 1 });
    expect(await sql(url, "SELECT namespace FROM percolator_counters")).toEqual([{ namespace: "shop" }]);

    await sql(url, "REVOKE INSERT ON percolator_records FROM app");
    await expect(balances(db)).resolves.toEqual({ wang: 1 });
    const run = await connected(asApp(url));
    await expect(run(increment, put("1"))).rejects.toMatchObject(refusal("INVALID_ARGUMENT", /Grant.*denied/));
    expect(await run(count)).toEqual([0]);
    await sql(url, grants);
  });

  test("a namespace that is made again shares no revision with the old one, so no late commit passes its guards", async () => {
    const url = await newSchema();
    const old = await connected(url);
    const [expected] = await old(put("old"));
    await sql(url, "TRUNCATE percolator_counters, percolator_records");
    await (await connected(url))(put("new"));
    expect(await old({ ...put("late"), kind: "swap", expected })).toEqual([undefined]);
  });

  test("nothing is created with `create: false`", async () => {
    const url = await newSchema();
    await expect(open(url, { create: false })).rejects.toMatchObject(refusal("INVALID_ARGUMENT", /not to be created/));
    expect(await sql(url, "SELECT to_regclass('percolator_records') AS found")).toEqual([{ found: null }]);
  });

  test.for(["percolator_counters", "percolator_records"])("%s is not made anew beside the other", async (table) => {
    const url = await newSchema();
    await sql(url, `${statement} DROP TABLE ${table}`);
    await expect(open(url)).rejects.toMatchObject(refusal("INVALID_ARGUMENT", table));
  });

  test.for(["percolator_counters", "percolator_records"])("an unlogged %s is refused", async (table) => {
    const url = await newSchema();
    await sql(url, `${statement} ALTER TABLE ${table} SET UNLOGGED`);
    const { code, message } = await open(url).catch((error) => error);
    expect(code).toBe("STORE_UNSAFE");
    await sql(url, /Run: (.*?)\./.exec(message)[1]);
    await opened(url);
  });

  test.for(["fsync", "full_page_writes"])("%s = off is refused, unless trusted", async (setting) => {
    const url = await newSchema();
    await alterSystem({ [setting]: "off" });
    onTestFinished(() => alterSystem({ [setting]: "on" }));
    await expect(open(url)).rejects.toMatchObject(refusal("STORE_UNSAFE", `SET ${setting} = on`));
    await opened(`${url}&durability=trust`);
  });

  test("an open client stops committing on a server that has turned unsafe, until that is mended", async () => {
    const db = await opened(await newSchema());
    const write = () => db.transaction((tx) => tx.set(accounts, "wang", "balance", 1), { timeoutMs: 2000 });
    await write();
    await alterSystem({ fsync: "off" });
    onTestFinished(() => alterSystem({ fsync: "on" }));

    await expect.poll(() => write().catch(({ message }) => message), { timeout: 20_000 }).toMatch(/has fsync off/);
    await expect(write()).rejects.toMatchObject({ code: "STORE_UNSAFE" });
    await alterSystem({ fsync: "on" });
    await write();
  });

  test("a timeout that would end the wait for a synchronous standby is refused", async () => {
    const url = `${await newSchema()}&statement_timeout=60000`;
    await connected(url);
    await alterSystem({ synchronous_standby_names: "other" });
    onTestFinished(() => alterSystem({ synchronous_standby_names: "" }));
    await expect(open(url)).rejects.toMatchObject(refusal("STORE_UNSAFE", /statement_timeout = 0/));
  });

  describe.runIf(hasPgbouncer())("through PgBouncer in transaction mode", () => {
    let bouncer: Awaited<ReturnType<typeof startPgbouncer>>;
    beforeAll(async () => {
      bouncer = await startPgbouncer(server.port);
    });
    afterAll(() => bouncer?.stop());

    test("concurrent transactions commit", async () => {
      const dbs = await Promise.all([opened(bouncer.url), opened(bouncer.url)]);
      const rows = Array.from({ length: 20 }, (_, row) => [row, row]);
      await Promise.all(rows.map(([row]) => setBalances(dbs[row % 2], { [row]: row })));
      expect(await balances(dbs[0])).toEqual(Object.fromEntries(rows));
    });

    for (const check of conformanceChecks) test(check.name, () => check.run(() => postgresStore(bouncer.url)));
  });

  test("a crash loses no commit, even of a session with synchronous_commit off, and clients carry on", async () => {
    const url = `${await newSchema()}%20-c%20synchronous_commit%3Doff`;
    const [db, run] = [await opened(url), await connected(url)];
    await setBalances(db, { wang: 1 });
    const [revision] = await run(put("kept"), increment);
    await server.restart();
    expect(await balances(db)).toEqual({ wang: 1 });
    expect(await run(get, increment)).toEqual([{ revision, value: Buffer.from("kept") }, 2]);
  });

  // Last, since the server stays a standby.
  test("a standby is refused even if trusted, and serves no read to a client that was there before", async () => {
    const url = await newSchema();
    const run = await connected(url);
    writeFileSync(join(server.folder, "standby.signal"), "");
    await server.restart();
    await expect(open(url, { durability: "trust" })).rejects.toMatchObject(refusal("STORE_UNSAFE", /standby/));
    await expect(run(get)).rejects.toThrow(/standby/);
  });
});
