import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { memoryStore, observer, open, PercolatorError, table } from "percolator-kv";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { balances, collect, setBalances, things } from "../suite/site.js";

async function database(options = {}) {
  const db = await open("memory:", options);
  onTestFinished(() => db.close());
  return db;
}

async function expectRefusal(call: () => unknown, message: RegExp, code = "INVALID_ARGUMENT") {
  const error = await (async () => call())().then(
    () => "accepted",
    (error) => error,
  );
  expect(error).toBeInstanceOf(PercolatorError);
  expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  return error;
}

describe("open", () => {
  test.each([
    [{ lockTTL: 1 }, /lockTTL.*lockTtlMs/],
    [{ lockTtlMs: 0 }, /lockTtlMs/],
    [{ lockTtlMs: Infinity }, /lockTtlMs/],
    [{ lockTtlMs: "3000" }, /lockTtlMs/],
    [{ retentionMs: -1 }, /retentionMs/],
    [{ timeoutMs: Number.NaN }, /timeoutMs/],
    [{ maxAttempts: 1.5 }, /maxAttempts/],
    [{ isolation: "read-committed" }, /isolation.*serializable/],
    [{ commit: "one-phase" }, /commit.*async/],
    [{ durability: "none" }, /durability/],
    [{ namespace: "a b" }, /namespace/],
    [{ namespace: "" }, /namespace/],
    [{ signal: new AbortController() }, /signal/],
    [{ create: false }, /no database/],
    [null, /options/],
  ])("refuses the options %o", (options, message) => expectRefusal(() => open("memory:", options), message));

  test.each([
    "mysql://user:hunter2@127.0.0.1:1/db",
    "http://127.0.0.1:1",
    "file:///data",
    "redis:/user:hunter2@127.0.0.1:1",
    "user:hunter2@127.0.0.1:1",
    "127.0.0.1:1",
    "127.0.0.1:1/0",
    "127.0.0.1:1,password=hunter2",
    "postgres//user:hunter2@127.0.0.1/db",
    "host=127.0.0.1 port=1 password=hunter2",
    "Server=127.0.0.1;Password=hunter2",
    "dbname=shop",
    "memory:other",
    "",
    " ",
    undefined,
    {},
  ])("does not take %o for a folder, and prints no password", async (target) => {
    expect(inspect(await expectRefusal(() => open(target), /folder/))).not.toContain("hunter2");
  });

  test("makes no folder if it refuses the options", async () => {
    const parent = await mkdtemp(join(tmpdir(), "percolator-open-"));
    onTestFinished(() => rm(parent, { recursive: true }));
    await expectRefusal(() => open(join(parent, "data"), { lockTtlMs: -1 }), /lockTtlMs/);
    await expectRefusal(() => open(join(parent, "data"), { create: false }), /data/);
    expect(await readdir(parent)).toEqual([]);
  });

  test('gives each "memory:" its own store, and never closes a store that it was given', async () => {
    await setBalances(await database(), { wang: 1 });
    expect(await balances(await database())).toEqual({});
    const store = { ...memoryStore(), close: vi.fn() };
    await (await open(store)).close();
    expect(store.close).not.toHaveBeenCalled();
  });

  test("its transaction options are defaults that a transaction may override", async () => {
    const db = await database({ commit: "async" });
    await setBalances(db, { wang: 1 });
    await db.transaction((tx) => tx.set(things, "a", "b", 1), { commit: "two-phase" });
    expect(db.stats()).toMatchObject({ commits: 2, asyncCommits: 1 });
  });
});

describe("a bad argument is named, and the transaction goes on", () => {
  const watch = observer("watch", things, "c", () => {});
  const mistakes: [(given) => unknown, RegExp][] = [
    [() => table(""), /table name/],
    [() => table("a\x1fb"), /control/],
    [() => table("t", { c: {} }), /Standard Schema/],
    [() => observer("", things, "c", () => {}), /observer name/],
    [() => observer("o", things, undefined, () => {}), /column/],
    [() => observer("o", things, "c", undefined), /handler/],
    [({ db }) => db.transaction(), /function/],
    [({ db }) => db.transaction(() => {}, { timeout: 1 }), /timeout.*timeoutMs/],
    [({ db }) => db.begin({ isolation: "none" }), /isolation/],
    [({ db }) => db.snapshot({ at: 1e9 }), /future/],
    [({ db }) => db.snapshot({ at: new Date() }), /at must/],
    [({ db }) => db.snapshot(5), /options/],
    [({ db }) => db.outcome("nonsense"), /COMMIT_UNKNOWN/],
    [({ db }) => db.outcome(undefined), /COMMIT_UNKNOWN/],
    [({ db }) => db.gc({ keepMs: -1 }), /keepMs/],
    [({ db }) => db.startWorker(watch), /array/],
    [({ db }) => db.startWorker([watch, watch]), /Two observers/],
    [({ db }) => db.startWorker([watch], { concurrency: 0 }), /concurrency/],
    [({ db }) => db.retryFailures("nobody"), /nobody/],
    [({ db }) => collect(db.failures("nobody")), /nobody/],
    [({ tx }) => tx.get("things", "r", "c"), /table\(name\)/],
    [({ tx }) => tx.get(things, 1, "c"), /row must be a string/],
    [({ tx }) => tx.getForUpdate(things, "r"), /column must be a string/],
    [({ tx }) => tx.getRow(things, null), /row/],
    [({ tx }) => tx.deleteRow(things), /row/],
    [({ tx }) => tx.set(things, "\ud800", "c", 1), /surrogate/],
    [({ tx }) => tx.set(things, "r", "c", undefined), /delete/],
    [({ tx }) => tx.setRow(things, "r", new Map([["c", 1]])), /setRow/],
    [({ tx }) => tx.setRow(things, "r", { good: 1, bad: () => {} }), /"bad"/],
    [({ tx }) => collect(tx.scan(things, { limit: -1 })), /limit/],
    [({ tx }) => collect(tx.scan(things, { from: "a" })), /from.*start/],
    [({ tx }) => collect(tx.scanRow(things, "r", { prefix: 1 })), /prefix/],
    [({ tx }) => tx.savepoint(), /function/],
  ];
  test.each(
    mistakes.map(([call, message]) => [String(call).replace(/^.*?=>\s*|\(0,\s*|__\w+__\./g, ""), call, message]),
  )("%s", async (_name, call, message) => {
    const db = await database();
    await db.transaction(async (tx) => {
      tx.set(things, "kept", "c", 1);
      await expectRefusal(() => call({ db, tx }), message);
    });
    expect(await db.transaction((tx) => collect(tx.scan(things)))).toEqual([{ row: "kept", column: "c", value: 1 }]);
    expect([db.stats().open, await db.observers()]).toEqual([0, []]);
  });
});

describe("values", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);

  test.each([
    ["a function", { f() {} }],
    ["a symbol", [Symbol("s")]],
    ["a symbol as a key", { [Symbol("s")]: 1 }],
    ["a promise", Promise.resolve(1)],
    ["an instance of a class", new (class Money {})()],
    ["a subclass of Map", new (class Index extends Map {})()],
    ["a regular expression", /a/],
    ["an error", new Error("e")],
    ["a DataView", new DataView(new ArrayBuffer(1))],
    ["a subclass of a typed array", new (class Vector extends Float32Array {})(1)],
    ["an array with holes", new Array(2)],
    ["an array with a property", Object.assign([1], { extra: 1 })],
    ["a cycle", cycle],
  ])("%s is refused, naming the cell", async (_name, value) => {
    const tx = await (await database()).begin();
    await expectRefusal(() => tx.set(things, "row", "column", value), /"things", "row", "column"/);
  });

  test("awkward ones come back equal", async () => {
    const db = await database();
    const values = [
      ...[Number.NaN, -Infinity, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER, 2 ** 53, 5e-324, 0n],
      ...["\ud800", "\ufeffmark", new Date(Number.NaN), Buffer.from("ab"), new Uint8Array(9).subarray(3, 5)],
      ...[[undefined], { a: undefined }, JSON.parse('{"__proto__":{"a":1},"constructor":1}'), Object.create(null)],
      new Map([[[1], [[2]]]]),
    ];
    await db.transaction((tx) => tx.setRow(things, "r", JSON.parse('{"__proto__":1}')));
    await db.transaction((tx) => tx.set(things, "r", "values", values));
    const row = await db.transaction((tx) => tx.getRow(things, "r"));
    expect(Object.keys(row)).toEqual(["__proto__", "values"]);
    expect(inspect(row.values, { depth: 9 })).toBe(inspect(values, { depth: 9 }));
  });

  test("a value is captured at set, and each read gives a copy", async () => {
    const db = await database();
    const fresh = () => ({ list: [1], bytes: Uint8Array.of(1), buffer: Buffer.of(1) });
    const spoil = (value) => Object.values(value).map((part) => part.fill(2));
    const readTwice = async (tx) => {
      spoil(await tx.get(things, "r", "c"));
      spoil((await tx.getRow(things, "r")).c);
      expect(await tx.get(things, "r", "c")).toEqual(fresh());
    };
    await db.transaction(async (tx) => {
      const value = fresh();
      tx.set(things, "r", "c", value);
      spoil(value);
      await readTwice(tx);
    });
    await db.transaction(readTwice);
  });

  test("what is past a limit is refused at set, and nothing is written", async () => {
    const db = await database({ tuning: { bufferBytes: 2 ** 20 } });
    const deep = Array.from({ length: 5000 }).reduce((inner) => [inner], 0);
    const setting = (value: unknown, cells = 1) =>
      db.transaction((tx) => {
        for (let index = 0; index < cells; index++) tx.set(things, `row ${index}`, "c", value);
      });
    await expectRefusal(() => setting(new Uint8Array(2 ** 24 + 1)), /16 MiB/, "LIMIT_EXCEEDED");
    await expectRefusal(() => setting(deep), /deeper/, "LIMIT_EXCEEDED");
    await expectRefusal(() => setting("x".repeat(1024), 1024), /flush/, "LIMIT_EXCEEDED");
    expect(await db.transaction((tx) => collect(tx.scan(things)))).toEqual([]);
  });
});

describe("validators", () => {
  test("an empty object leaves the table without any", async () => {
    await using db = await open("memory:");
    const plain = table("plain", {});
    await db.transaction((tx) => tx.set(plain, "row", "column", 1));
    expect(await db.get(plain, "row", "column")).toBe(1);
  });

  const people = table("people", {
    name: z.string().trim(),
    address: z.object({ zip: z.string().length(5) }),
    slow: z.string().refine(async () => true),
  });

  test("their output is what is stored", async () => {
    const db = await database();
    await db.transaction((tx) => tx.setRow(people, "wang", { name: " Wang ", address: { zip: "12345" } }));
    expect(await db.transaction((tx) => tx.getRow(people, "wang"))).toEqual({
      name: "Wang",
      address: { zip: "12345" },
    });
  });

  test.each([
    [{ address: { zip: "1" } }, /"wang", "address".*zip: /],
    [{ age: 1 }, /"age".*no such column/],
    [{ toString: 1 }, /no such column/],
    [{ slow: "a" }, /asynchronous/],
  ])("%o is refused with the rest of its row", async (columns, message) => {
    const tx = await (await database()).begin();
    await expectRefusal(() => tx.setRow(people, "wang", { name: "Wang", ...columns }), message);
    expect(await tx.getRow(people, "wang")).toBeUndefined();
  });
});

test.each(["/", "?w="])(
  "a MongoDB password with @ and %s in it is refused, and no part of it is dialled",
  async (mark) => {
    const refusal = await expectRefusal(
      () => open(`mongodb://app:x@127.0.0.1:1${mark}a@127.0.0.1:2`),
      /percent-encode/,
    );
    expect(inspect(refusal)).not.toContain("127.0.0.1:1");
  },
);
