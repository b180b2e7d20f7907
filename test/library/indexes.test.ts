import fc from "fast-check";
import { DuplicateKeyError, key, memoryStore, observer, open, parseKey, table } from "percolator-kv";
import { check, exportBackup, listIndexes, listTables, restoreBackup } from "percolator-kv/admin";
import { expect, expectTypeOf, onTestFinished, test } from "vitest";
import { z } from "zod";
import { cellAt } from "../../src/encoding/cell.js";
import { entryCell } from "../../src/encoding/index-cells.js";
import { writeOf } from "../../src/entries/row-keys.js";
import { runTransaction } from "../../src/schedule/retry.js";
import { defaultSettings } from "../../src/transaction/options.js";
import { jsonLines, percolator, scratch } from "../cli/command.js";
import { collect } from "../suite/site.js";

const users = table(
  "users",
  { email: z.string().toLowerCase(), age: z.number(), tags: z.array(z.string()) },
  { indexes: { byEmail: { columns: ["email"], unique: true }, byTag: ["tags", "age"] } },
);
const plain = table("users");
const { path, file } = scratch();

async function opened(emails: Record<string, string> = {}) {
  const db = await open(memoryStore());
  onTestFinished(() => db.close());
  await db.transaction((tx) => {
    for (const [row, email] of Object.entries(emails)) tx.set(users, row, "email", email);
  });
  return db;
}

test("keys sort as their parts do, and give them back", () => {
  const bytes = (text: string | Uint8Array) => Buffer.from(text);
  const natural = (a, b) => Number(a > b) - Number(a < b);
  const byBytes = (a, b) => Buffer.compare(bytes(a), bytes(b));
  const kinds: [fc.Arbitrary<never>, typeof natural][] = [
    [fc.double({ noNaN: true }).map((n) => n + 0), natural],
    [fc.bigInt(), natural],
    [fc.date({ noInvalidDate: true }), natural],
    [fc.boolean(), natural],
    [fc.string({ unit: fc.constantFrom(..."\0\x01\x02\x030a\uffff\u{10000}") }), byBytes],
    [fc.uint8Array({ maxLength: 3 }), byBytes],
  ] as never;
  for (const [part, compare] of kinds) {
    const holds = (a, b) => {
      expect(byBytes(key(a, "z"), key(b, "a"))).toBe(compare(a, b) || 1);
      expect(parseKey(key(a, null, b))).toEqual([a, null, b]);
    };
    fc.assert(fc.property(part, part, holds), { seed: 1, numRuns: 100 });
  }
  expect(key(-0)).toBe(key(0));
  expect([key("wang", 5), key("wangx"), key("wang\0")].map((it) => it.startsWith(key("wang")))).toEqual([
    true,
    false,
    false,
  ]);
  for (const part of [Number.NaN, undefined, {}, "\ud800", new Date(Number.NaN)])
    expect(() => key(part as never)).toThrow("Key parts are");
  for (const text of ["wang", `${key(1)}!`, 5]) expect(() => parseKey(text as string)).toThrow("parseKey takes");
});

test("names and key types are inferred, and a bad declaration is refused", async () => {
  const db = await opened({ li: "LI@x" });
  await db.ensureIndexes(users);
  const hit = await db.find(users, "byEmail", ["li@x"]);
  expectTypeOf(hit?.value.age).toEqualTypeOf<number | undefined>();
  expect(hit).toEqual({ row: "li", value: { email: "li@x" } });
  // @ts-expect-error
  await expect(db.find(users, "byAge", [1])).rejects.toThrow('There is no index "byAge"');
  // @ts-expect-error
  expect((await db.list(users, { index: "byTag", prefix: ["red", "old"] })).rows).toEqual([]);
  // @ts-expect-error
  await expect(db.list(users, { index: "byTag", prefix: "red" })).rejects.toThrow("must be an array");
  await expect(db.find(users, "byEmail", [undefined])).rejects.toThrow("cannot hold undefined");
  // @ts-expect-error
  expect(() => table("t", { a: z.string() }, { indexes: { byB: ["b"] } })).toThrow("does not have");
  for (const bad of [[], "a", null, ["a", "a"], { columns: ["a"], uniq: true }])
    expect(() => table("t", { indexes: { bad: bad as never } })).toThrow("must be a list");
  expect(table("t", { indexes: z.string() }).schemas).toHaveProperty("indexes");
  const changed = table("users", { indexes: { byEmail: ["email"] } });
  await expect(db.ensureIndexes(changed)).rejects.toThrow("dropIndex");
  await expect(db.find(changed, "byEmail", ["li@x"])).rejects.toThrow("dropIndex");
});

test.each([false, true])("two rows swap their unique keys (flushed between: %s)", async (flushes) => {
  const db = await opened({ a: "a@x", b: "b@x" });
  await db.ensureIndexes(users);
  await db.transaction(async (tx) => {
    tx.set(users, "a", "email", "b@x");
    if (flushes) await tx.flush();
    tx.set(users, "b", "email", "a@x");
  });
  expect((await db.list(users, { index: "byEmail" })).rows.map(({ row }) => row)).toEqual(["b", "a"]);
});

test.each([
  ["b@x", { code: "INVALID_ARGUMENT", index: "byEmail", key: "b@x", holder: "b" }],
  [{ at: "x" }, { code: "INVALID_ARGUMENT", message: expect.stringMatching(/"a", "email".*byEmail.*Key parts/) }],
  ["x".repeat(20_000), { code: "LIMIT_EXCEEDED", message: expect.stringMatching(/Row "a".*byEmail/) }],
])("a value that an index cannot take fails its transaction, or the build (%#)", async (email, error) => {
  const db = await opened({ a: "a@x", b: "b@x" });
  await db.ensureIndexes(users);
  let runs = 0;
  const write = () =>
    db.transaction((tx) => {
      runs++;
      tx.set(plain, "a", "email", email);
    });
  await expect(write()).rejects.toMatchObject(error);
  expect(runs).toBe(1);

  await db.dropIndex(users, "byEmail");
  await write();

  await expect(db.ensureIndexes(users)).rejects.toThrow(/ow "a"|"a", "email"/);
  expect((await listIndexes(db)).map(({ name }) => name)).toEqual(["byTag"]);
});

test("a cursor is safe in a URL, and leads on only in its own query", async () => {
  const db = await opened({ a: "é/1", b: "é/2", c: "é/3" });
  await db.ensureIndexes(users);
  const { cursor = "" } = await db.list(users, { index: "byEmail", limit: 1 });
  expect(cursor).toMatch(/^[\w-]+$/);
  expect((await db.list(plain, { index: "byEmail", cursor })).rows).toHaveLength(2);
  const others = [{}, { index: "byTag" }, { index: "byEmail", reverse: true }, { index: "byEmail", start: ["a"] }];
  const madeUp = ["", "abc", `${cursor}A`, 5].map((cursor) => ({ index: "byEmail", cursor }));
  for (const options of [...others, ...madeUp])
    await expect(db.list(plain, { cursor, ...options } as never)).rejects.toThrow("not from this query");
});

test("a build wakes no observer, a handler keeps entries, and a dropped table leaves nothing", async () => {
  const db = await opened({ a: "a@x" });
  await db.startWorker([
    observer("tag", users, "email", (tx, { row, value }) => {
      if (value) tx.setRow(users, row, { tags: [value], age: 1 });
    }),
  ]);
  await db.settled();
  await db.ensureIndexes(users);
  await db.transaction((tx) => tx.set(users, "b", "email", "b@x"));
  await db.settled();
  expect(db.stats().observerRuns).toBe(2);
  expect((await db.find(users, "byTag", ["b@x"]))?.row).toBe("b");
  expect(await listTables(db)).toEqual(["users"]);
  const [index] = db.client.control.latest.indexes;

  await db.dropTable(users);

  expect([await listTables(db), await listIndexes(db)]).toEqual([[], []]);
  const entry = entryCell(index, key("a@x"), "a");
  expect((await runTransaction(db.client, defaultSettings, ({ view }) => view.read(entry))).value).toBeUndefined();
});

test("check finds a missing entry and a stray one", async () => {
  const db = await opened({ a: "a@x" });
  await db.ensureIndexes(users);
  const entry = entryCell(db.client.control.latest.indexes[0], key("a@x"), "a");
  await runTransaction(db.client, defaultSettings, (attempt) =>
    attempt.writeAll([writeOf(entry, undefined), writeOf(cellAt(entry.table, key("z@x"), ""), "z")]),
  );
  const { messages } = await check(db);
  expect(messages).toEqual([expect.stringMatching(/lacks an entry for row "a"/), expect.stringMatching(/stray.*"z"/)]);
});

test("a backup carries indexes, and a restore that fails leaves none", async () => {
  const [source, target] = [await opened({ a: "a@x" }), await opened()];
  await source.ensureIndexes(users);
  const lines = await collect(exportBackup(source));
  await expect(restoreBackup(target, lines.slice(0, -1))).rejects.toThrow("truncated");
  expect(await listIndexes(target)).toEqual([]);

  await restoreBackup(target, lines);

  expect(await listIndexes(target)).toEqual(await listIndexes(source));
  expect((await target.find(users, "byEmail", ["a@x"]))?.row).toBe("a");
  await expect(target.transaction((tx) => tx.set(users, "b", "email", "a@x"))).rejects.toThrow(DuplicateKeyError);
});

test("the command keeps, shows, reads and drops indexes", async () => {
  const store = path();
  const run = (...args: string[]) => percolator(["--store", store, "--json", ...args]);
  const json = async (...args: string[]) => jsonLines((await run(...args)).out);
  const db = await open(store);
  await db.ensureIndexes(users);
  await db.close();
  const load = (rows: string) => run("import", "users", file(`id,email\n${rows}`), "--key", "id");

  expect(await load("a,z@x\nb,y@x\n")).toMatchObject({ code: 0 });
  expect((await load("c,z@x\n")).err).toContain("belongs to row");

  const [first, { cursor }] = await json("list", "users", "--index", "byEmail", "--limit", "1");
  expect(first.row).toBe("b");
  expect(await json("list", "users", "--index", "byEmail", `--cursor=${cursor}`)).toMatchObject([{ row: "a" }]);
  expect(await json("list", "users", "--index", "byEmail", "--prefix", '["z@x"]')).toMatchObject([{ row: "a" }]);
  expect(await run("drop-index", "users", "byEmail")).toMatchObject({ code: 0 });
  expect(await json("indexes")).toEqual([
    { table: "users", name: "byTag", columns: ["tags", "age"], unique: false, state: "ready" },
  ]);
});

test("beside a row type, columns are checked, and so are names and keys once the indexes' type is given", async () => {
  type Order = { user: string; at: Date };
  // @ts-expect-error
  table<Order>("orders", { indexes: { byUser: ["usr"] } });
  // @ts-expect-error
  table<Order>("orders", { indexes: { byUser: { columns: ["usr"], unique: true } } });
  const indexes = { byUser: ["user", "at"] } as const;
  const orders = table<Order, typeof indexes>("orders", { indexes });
  const db = await opened();
  await db.ensureIndexes(orders);
  // @ts-expect-error
  expect(await db.find(orders, "byUser", [new Date(), "wang"])).toBeUndefined();
  // @ts-expect-error
  await expect(db.find(orders, "byUsr", ["wang"])).rejects.toThrow("There is no index");
  // @ts-expect-error
  expect(await db.find(table<Order>("orders", { indexes }), "byUser", [5])).toBeUndefined();
});

test("nothing commits that may rest on a row which a failed savepoint had taken out of an index", async () => {
  const db = await opened({ a: "a@x" });
  await db.ensureIndexes(users);
  const committing = db.transaction(async (tx) => {
    let fail = () => {};
    const failing = tx.savepoint(() => {
      tx.set(users, "a", "email", "other@x");
      return new Promise((_, reject) => {
        fail = reject;
      });
    });
    tx.set(table("log"), "a@x", "isFree", !(await tx.find(users, "byEmail", ["a@x"])));
    fail();
    await failing.catch(() => {});
  });
  await expect(committing).rejects.toThrow("outside a savepoint");
});

test("the delete of a very wide row frees its unique key, and takes it out of every index", async () => {
  const db = await opened({ a: "a@x" });
  await db.ensureIndexes(users);
  const filler = Object.fromEntries(Array.from({ length: 2100 }, (_, at) => [`f${at}`, at]));
  await db.transaction((tx) => tx.setRow(plain, "a", { ...filler, age: 1, tags: ["red"] }));
  await db.transaction(async (tx) => {
    await tx.deleteRow(users, "a");
    tx.set(users, "a", "age", 2);
    tx.set(users, "b", "email", "a@x");
    expect((await tx.find(users, "byEmail", ["a@x"]))?.row).toBe("b");
    expect(await tx.find(users, "byTag", ["red"])).toBeUndefined();
  });
  expect((await db.find(users, "byEmail", ["a@x"]))?.row).toBe("b");
  expect([await db.getRow(users, "a"), (await check(db)).messages]).toEqual([{ age: 2 }, []]);
});

test("a build that meets duplicates says what to do, and that works", async () => {
  const db = await opened({ a: "same@x", b: "same@x" });
  const error = await db.ensureIndexes(users).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DuplicateKeyError);
  expect(error.message).toMatch(/row "a".*row "b".*was not built\. Mend those rows.*ensureIndexes/);
  await db.transaction((tx) => tx.set(users, "b", "email", "b@x"));
  await db.ensureIndexes(users);
  await expect(db.transaction((tx) => tx.set(users, "c", "email", "b@x"))).rejects.toThrow(/cannot have it too\.$/);
});

test("an unknown index's error lists the table's own, declared or stored", async () => {
  const db = await opened();
  const both = 'The table has "byEmail", "byTag".';
  await expect(db.find(users, "x" as "byEmail", ["a"])).rejects.toThrow(both);
  await db.ensureIndexes(users);
  await expect(db.find(plain, "x", ["a"])).rejects.toThrow(both);
  await expect(db.find(table("other"), "x", ["a"])).rejects.toThrow("The table has no indexes.");
});
