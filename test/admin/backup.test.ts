import fc from "fast-check";
import { type Database, everyColumn, memoryStore, observer, table } from "percolator-kv";
import {
  check,
  exportBackup,
  listLocks,
  listTables,
  restoreBackup,
  valueFromJson,
  valueToJson,
  verifyBackup,
} from "percolator-kv/admin";
import { faultyStore } from "percolator-kv/testing";
import { describe, expect, test } from "vitest";
import { encodeValue } from "../../src/encoding/value.js";
import { all, client, dieHolding, t } from "./site.js";

const backupOf = (db: Database) => all(exportBackup(db));
const cellsOf = (db: Database) => db.transaction((tx) => all(tx.scan(t)));
const stored = (value: unknown) => Buffer.from(encodeValue([value], () => "test")).toString("hex");

async function copyOf(db: Database): Promise<Database> {
  const target = await client();
  await restoreBackup(target, await backupOf(db));
  return target;
}

describe("values", () => {
  test("every type comes back exactly, under any name", async () => {
    let deep: unknown = 1n;
    for (let depth = 0; depth < 999; depth++) deep = new Map([[depth, deep]]);
    const values = [
      [null, -0, Number.NaN, Infinity, -Infinity, 1e21, 5e-324, -(2n ** 200n), "", "\ud800\u2028\r\n\x85", undefined],
      [
        new Date(-1),
        new Date(8.64e15),
        new Date(Number.NaN),
        new Uint8Array([0, 255]),
        Buffer.from("x"),
        new Set([{}]),
      ],
      [{ $bigint: "1" }, { $object: { $date: 1 } }, { $ref: 1 }, { a: undefined }, JSON.parse('{"__proto__":{"a":1}}')],
      Object.assign(Object.create(null), { $set: 1 }),
      null,
      "long".repeat(1000),
      deep,
    ];
    const db = await client();
    await db.transaction((tx) => {
      for (const [index, value] of values.entries()) tx.set(t, "\0\n".repeat(index), "😀".repeat(index), value);
    });
    const exact = async (db: Database) =>
      (await cellsOf(db)).map(({ row, column, value }) => [row, column, stored(value)]);
    const copy = await copyOf(db);
    expect(await exact(copy)).toEqual(await exact(db));
    expect(await exact(copy)).toHaveLength(values.length);
  });

  test("random values survive JSON", () => {
    const key = fc.constantFrom("$bigint", "$map", "$object", "$bare", "__proto__", "a", "1");
    const values = fc.anything({
      key,
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withNullPrototype: true,
    });
    const survives = (value: unknown) =>
      stored(valueFromJson(JSON.parse(JSON.stringify(valueToJson(value))))) === stored(value);
    fc.assert(fc.property(values, survives), { seed: 8, numRuns: 300 });
  });
});

describe("export", () => {
  test("is one snapshot while writers and the collector go on", async () => {
    const db = await client();
    const rows = Array.from({ length: 12 }, (_, n) => `r${n}`);
    const setAll = (value: number) => db.transaction((tx) => rows.map((row) => tx.set(t, row, "c", value)));
    await setAll(0);
    const lines = [];
    for await (const line of exportBackup(db)) {
      await setAll(lines.push(line));
      await db.gc({ keepMs: 0 });
    }
    const target = await client();
    await restoreBackup(target, lines);
    expect((await cellsOf(target)).map(({ value }) => value)).toEqual(rows.map(() => 1));
  });

  test("holds an async commit whose client died after acknowledging it", async () => {
    const store = memoryStore();
    const dying = faultyStore(store);
    const writer = await client(dying, { commit: "async" });
    const run = dying.run;
    let swaps = 0;
    // Its two prewrites land, and no later swap.
    dying.run = (namespace, batch) => {
      swaps += batch.filter(({ kind }) => kind === "swap").length;
      if (swaps > 2) dying.crash();
      return run(namespace, batch);
    };
    await writer.transaction((tx) => tx.setRow(t, "r", { a: 1, b: 2 }));
    await writer.close();
    const db = await client(store);
    expect(await all(listLocks(db))).toHaveLength(2);
    expect((await cellsOf(await copyOf(db))).map(({ value }) => value)).toEqual([1, 2]);
  });

  test("gets no trailer if an observer is removed under it", async () => {
    const db = await client();
    await (await db.startWorker([observer("o", t, "c", () => {})])).close();
    const lines = exportBackup(db);
    while (!(await lines.next()).value.includes('"observer"'));
    await db.removeObserver("o");
    await expect(all(lines)).rejects.toMatchObject({ code: "CONFLICT" });
  });
});

describe("restore", () => {
  async function sample(cells = 3) {
    const db = await client(memoryStore(), { tuning: {} });
    await (await db.startWorker([observer("o", t, "0", () => {})])).close();
    await db.transaction((tx) => Array.from({ length: cells }, (_, n) => tx.set(t, "r", String(n), n)));
    return backupOf(db);
  }

  test("refuses a backup that is cut at any byte, or changed at any", async () => {
    const bytes = Buffer.from((await sample()).join("").trimEnd());
    expect(await verifyBackup([bytes])).toEqual({ cells: 3, observers: 1 });
    expect(await verifyBackup([`\ufeff${String(bytes).replaceAll("\n", "\r\n")}`])).toEqual({ cells: 3, observers: 1 });
    for (let at = 0; at < bytes.length; at++) {
      await expect(verifyBackup([bytes.subarray(0, at)])).rejects.toThrow(/truncated|empty|header|damaged/);
      await expect(verifyBackup([bytes.with(at, bytes[at] ^ 1)])).rejects.toMatchObject({
        code: expect.stringMatching(/^(INVALID_ARGUMENT|FORMAT_UNSUPPORTED)$/),
      });
    }
  });

  test.each([
    ["no trailer", (lines) => lines.slice(0, -1), /truncated/],
    ["a line lost", (lines) => lines.toSpliced(-2, 1), /checksum/],
    ["more after the trailer", (lines) => [...lines, lines[2]], /goes on after/],
  ])("with %s, leaves no cell, lock or observer", async (_name, spoil, message) => {
    const target = await client(memoryStore(), { tuning: {} });
    await expect(restoreBackup(target, spoil(await sample(2001)))).rejects.toThrow(message);
    expect(target.stats().flushes).toBeGreaterThan(0);
    expect([await all(listLocks(target)), await listTables(target), await target.observers()]).toEqual([[], [], []]);
  });

  test("keeps an observer that the target had before it failed", async () => {
    const target = await client();
    await (await target.startWorker([observer("o", t, "0", () => {})])).close();
    await expect(restoreBackup(target, (await sample()).slice(0, -1))).rejects.toThrow(/truncated/);
    expect(await target.observers()).toMatchObject([{ name: "o" }]);
  });

  test("refuses a target that holds data, or gains some meanwhile", async () => {
    const lines = await sample();
    const target = await client();
    async function* overtaken() {
      yield* lines;
      await target.transaction((tx) => tx.set(table("other"), "r", "c", 1));
    }
    await expect(restoreBackup(target, overtaken())).rejects.toMatchObject({ code: "CONFLICT" });
    await expect(restoreBackup(target, lines)).rejects.toThrow(/not empty.*"other"/);
    expect(await cellsOf(target)).toEqual([]);
  });

  test("takes a target with only deleted cells and the locks of a restore that was killed", async () => {
    const store = memoryStore();
    const target = await client(store);
    await target.transaction((tx) => tx.set(t, "old", "c", 1));
    await target.transaction((tx) => tx.delete(t, "old", "c"));
    const lines = await sample();
    await dieHolding(store, { 0: 9, 1: 9, 7: 9 }, 150);
    await restoreBackup(target, lines);
    expect((await cellsOf(target)).map(({ value }) => value)).toEqual([0, 1, 2]);
    expect((await check(target)).faults).toBe(0);
  });

  test("waits for the only lock of a restore that was killed", async () => {
    const store = memoryStore();
    const target = await client(store);
    const lines = await sample();
    await dieHolding(store, { 0: 9 }, 500);
    await restoreBackup(target, lines);
    expect((await cellsOf(target)).map(({ value }) => value)).toEqual([0, 1, 2]);
  });
});

describe("observers' state", () => {
  /** Gives the runs that are due, as "observer row previous>value". */
  async function runsIn(db: Database, names = ["o"]): Promise<string[]> {
    const runs: string[] = [];
    const observers = names.map((name) =>
      observer(name, t, everyColumn, (_tx, { row, value, previous }) =>
        runs.push(`${name} ${row} ${previous}>${value}`),
      ),
    );
    const worker = await db.startWorker(observers);
    await db.settled();
    await worker.close();
    return runs.sort();
  }

  test("what was pending runs once, and nothing else does, also through a second backup", async () => {
    const db = await client();
    const long = "x".repeat(100);
    await db.transaction((tx) => ["done", "changed", "same", "deleted", "weak"].map((row) => tx.set(t, row, "c", 1)));
    await db.transaction((tx) => tx.set(t, "long", "c", long));
    expect(await runsIn(db)).toHaveLength(6);
    await db.transaction((tx) => {
      tx.set(t, "changed", "c", 2);
      tx.set(t, "same", "c", 1);
      tx.set(t, "new", "c", 1);
      tx.delete(t, "deleted", "c");
      tx.notify(t, "weak", "c");
    });
    const copy = await copyOf(await copyOf(db));
    const due = ["o changed 1>2", "o deleted 1>undefined", "o new undefined>1", "o same 1>1", "o weak 1>1"];
    expect([await runsIn(copy), await runsIn(db)]).toEqual([due, due]);
    await copy.transaction((tx) => [tx.set(t, "done", "c", 1), tx.set(t, "long", "c", 2)]);
    expect(await runsIn(copy)).toEqual(["o done 1>1", `o long ${long}>2`]);
  });

  test("a pending delete runs only the observers that had it pending, also if they never saw its put", async () => {
    const db = await client();
    const change = (row: string, value?: number) =>
      db.transaction((tx) => (value ? tx.set(t, row, "c", value) : tx.delete(t, row, "c")));
    for (const row of ["seen", "twice", "over"]) await change(row, 1);
    await runsIn(db, ["o", "p"]);
    for (const row of ["twice", "over"]) await change(row);
    await runsIn(db, ["o", "p"]);
    for (const row of ["twice", "unseen"]) await change(row, 2);
    for (const row of ["seen", "twice", "unseen"]) await change(row);
    const worker = await db.startWorker(["p", "late"].map((name) => observer(name, t, everyColumn, () => {})));
    const states = async () => (await db.observers()).map(({ backlog, backfilled }) => backfilled && backlog);
    await expect.poll(states, { timeout: 20_000 }).toEqual([3, 0, 0]);
    await worker.close();
    const copy = await copyOf(await copyOf(db));
    const due = ["o seen 1>undefined", "o twice undefined>undefined", "o unseen undefined>undefined"];
    expect([await runsIn(copy, ["o", "p", "late"]), await runsIn(db, ["o", "p", "late"])]).toEqual([due, due]);
  });

  test("a weak notification runs only the observer that had it pending, even in a backup with no cell", async () => {
    const db = await client();
    await runsIn(db, ["o", "p"]);
    await db.transaction((tx) => tx.notify(t, "r", "c"));
    const worker = await db.startWorker([observer("p", t, everyColumn, () => {})]);
    await expect
      .poll(async () => (await db.observers()).map(({ backlog }) => backlog), { timeout: 20_000 })
      .toEqual([1, 0]);
    await worker.close();
    expect(await runsIn(await copyOf(db), ["o", "p"])).toEqual(["o r undefined>undefined"]);
  });

  test("a total that is derived while the export runs is right after the restore", async () => {
    const totals = table<{ sum: number }>("totals");
    const sum = observer("sum", table<{ c: number }>("t"), "c", async (tx, { value = 0, previous = 0 }) => {
      tx.set(totals, "", "sum", ((await tx.getForUpdate(totals, "", "sum")) ?? 0) + value - previous);
    });
    const db = await client();
    await db.startWorker([sum]);
    const write = (n: number) =>
      db.transaction((tx) => (n % 5 ? tx.set(t, `${n % 13}`, "c", n) : tx.delete(t, `${n % 13}`, "c")));
    for (let n = 0; n < 30; n++) await write(n);
    const lines = [];
    for await (const line of exportBackup(db)) await write(100 + lines.push(line));
    const target = await client();
    await restoreBackup(target, lines);
    await target.startWorker([sum]);
    await target.settled();
    const expected = (await cellsOf(target)).reduce((total, { value }) => total + (value as number), 0);
    expect(await target.transaction((tx) => tx.get(totals, "", "sum"))).toBe(expected);
    expect(expected).toBeGreaterThan(0);
  });
});

test("a restored store keeps history for as long as the exported one did, unless it has a retention of its own", async () => {
  const backup = await backupOf(await client(memoryStore(), { retentionMs: 86_400_000 }));
  const retentionAfter = async (options) => {
    const target = await client(memoryStore(), options);
    await restoreBackup(target, backup);
    return JSON.parse((await backupOf(target))[0]).retentionMs;
  };
  expect([await retentionAfter({}), await retentionAfter({ retentionMs: 5000 })]).toEqual([86_400_000, 5000]);
});
