import { table } from "percolator-kv";
import { exportBackup, listIndexes, restoreBackup } from "percolator-kv/admin";
import { DuplicateKeyError, indexedColumn } from "percolator-kv/recipes";
import { expect, test } from "vitest";
import { z } from "zod";
import { all, faultySite, openForTest, seeds } from "./under-faults.js";

const users = table("users", {
  profile: z.object({ email: z.string().toLowerCase().optional(), tags: z.array(z.string()).default([]) }),
});
const profiles = indexedColumn(users, "profile", {
  tag: { key: (profile) => profile.tags },
  email: { key: (profile) => profile.email, unique: true },
});

test("entries follow the stored value through changes and deletes", async () => {
  const db = await openForTest();
  await db.transaction(async (tx) => {
    await profiles.set(tx, "a", { email: "A@x", tags: ["red", "blue", "red"] });
    await profiles.set(tx, "b", { tags: ["red"] });
    expect(await profiles.find(tx, "email", "a@x")).toBe("a");
    expect(await all(profiles.findAll(tx, "tag", "red"))).toEqual(["a", "b"]);
  });
  await db.transaction(async (tx) => {
    await profiles.delete(tx, "a");
    await profiles.set(tx, "b", { email: "a@x", tags: ["green"] });
  });
  const now = await db.snapshot();
  expect(await all(profiles.scan(now, "tag"))).toEqual([{ key: "green", row: "b" }]);
  expect(await all(profiles.scan(now, "email", { prefix: "a" }))).toEqual([{ key: "a@x", row: "b" }]);
  expect([await profiles.find(now, "tag", "green"), await profiles.find(now, "tag", "red")]).toEqual(["b", undefined]);
  await expect(profiles.find(now, "age", "1")).rejects.toThrow('has no index "age"');
});

test("of many transactions that claim one key, one wins", async () => {
  const db = await openForTest();
  const claims = await Promise.allSettled(
    [..."abcdefgh"].map((row) => db.transaction((tx) => profiles.set(tx, row, { email: "same@x" }))),
  );
  const stored = await all((await db.snapshot()).scan(users));
  expect(stored).toHaveLength(1);
  const refusals = claims.filter((claim) => claim.status === "rejected").map((claim) => claim.reason);
  expect(refusals).toEqual(Array(7).fill(new DuplicateKeyError("email", "same@x", stored[0].row)));
});

test("two claims at once within one transaction cannot both win", async () => {
  const db = await openForTest();
  const both = db.transaction((tx) => Promise.all(["a", "b"].map((row) => profiles.set(tx, row, { email: "x" }))));
  await expect(both).rejects.toBeInstanceOf(DuplicateKeyError);
});

test.each([
  ["a taken key", { email: "taken@x", tags: ["new"] }, "INVALID_ARGUMENT"],
  ["a key that is too long", { email: "x".repeat(20_000), tags: ["new"] }, "LIMIT_EXCEEDED"],
  ["a value that is not valid", { email: 5, tags: ["new"] }, "INVALID_ARGUMENT"],
])("%s leaves nothing behind, even if the caller goes on to commit", async (_, profile, code) => {
  const db = await openForTest();
  await db.transaction(async (tx) => {
    await profiles.set(tx, "a", { email: "taken@x" });
    await profiles.set(tx, "b", { email: "b@x", tags: ["old"] });
    await expect(profiles.set(tx, "b", profile)).rejects.toMatchObject({ code });
  });
  const now = await db.snapshot();
  expect(await now.get(users, "b", "profile")).toEqual({ email: "b@x", tags: ["old"] });
  expect(await all(profiles.scan(now, "tag"))).toEqual([{ key: "old", row: "b" }]);
});

test("writing a row again fills in a new index, and a row without an entry cannot take another's away", async () => {
  const db = await openForTest();
  await db.transaction(async (tx) => {
    for (const row of ["a", "b"]) tx.set(users, row, "profile", { email: "x" });
    await profiles.set(tx, "a", { email: "x" });
    await profiles.delete(tx, "b");
    expect(await profiles.find(tx, "email", "x")).toBe("a");
  });
});

test("a writer that knows only one of the indexes leaves the row's keys in the other", async () => {
  const db = await openForTest();
  const older = indexedColumn(users, "profile", { tag: { key: (profile) => profile.tags } });
  await db.transaction((tx) => profiles.set(tx, "a", { email: "x", tags: ["red"] }));
  await db.transaction((tx) => older.set(tx, "a", { email: "x", tags: ["blue"] }));
  expect(await db.transaction((tx) => profiles.find(tx, "email", "x"))).toBe("a");
});

test.each(seeds)("under faults and crashes, every snapshot's indexes match its rows (seed %i)", async (seed) => {
  const { db, below, crashing } = await faultySite(seed);
  let refused = 0;
  let entries = 0;
  const audit = async () => {
    const now = await db.snapshot();
    const rows = await all(now.scan(users));
    const stored = async (index) => (await all(profiles.scan(now, index))).map(({ key, row }) => `${key} ${row}`);
    expect(await stored("email")).toEqual(rows.map(({ row, value }) => `${value.email} ${row}`).sort());
    expect(await stored("tag")).toEqual(
      rows.flatMap(({ row, value }) => value.tags.map((tag) => `${tag} ${row}`)).sort(),
    );
    expect(new Set(rows.map(({ value }) => value.email)).size).toBe(rows.length);
    entries += rows.length;
    await now.close();
  };
  const write = async (client) => {
    const row = `u${below(6)}`;
    const profile = { email: `e${below(5)}`, tags: [`s${below(3)}`, `t${below(3)}`] };
    const isDelete = below(5) === 0;
    await client
      .transaction((tx) => (isDelete ? profiles.delete(tx, row) : profiles.set(tx, row, profile)))
      .catch((error) => (error instanceof DuplicateKeyError ? refused++ : Promise.reject(error)));
    await audit();
  };
  await Promise.all([1, 2, 3].map(() => crashing(5, write, () => refused > 0)));
  await audit();
  expect(Math.min(refused, entries)).toBeGreaterThan(0);
});

/** As release 0.1.1 stored it. */
async function withOldRow(profile: unknown) {
  const db = await openForTest();
  await db.transaction(async (tx) => {
    tx.set(table("users"), "old", "profile", profile);
    tx.set(table("users.profile.email"), "old@x", "", "old");
    tx.set(table("users.profile.tag"), "red", "old", "old");
  });
  await db.transaction((tx) => profiles.set(tx, "new", { email: "new@x", tags: ["red"] }));
  return db;
}

test.each(["old", "new"])("deleteRow frees the keys of the %s row", async (row) => {
  const db = await withOldRow({ email: "old@x", tags: ["red"] });
  const other = row === "old" ? "new" : "old";
  await db.transaction(async (tx) => {
    expect(await profiles.find(tx, "email", `${row}@x`)).toBe(row);
    await tx.deleteRow(users, row);
    expect(await profiles.find(tx, "email", `${row}@x`)).toBeUndefined();
    expect(await all(profiles.scan(tx, "tag", { limit: 1 }))).toEqual([{ key: "red", row: other }]);
  });
  const now = await db.snapshot();
  expect(await all(profiles.scan(now, "email"))).toEqual([{ key: `${other}@x`, row: other }]);
  expect(await all(profiles.findAll(now, "tag", "red"))).toEqual([other]);

  await db.transaction(async (tx) => {
    await tx.deleteRow(users, other);
    await profiles.set(tx, "heir", { email: `${other}@x`, tags: [] });
  });
  expect(await db.transaction((tx) => profiles.find(tx, "email", `${other}@x`))).toBe("heir");
});

test("a plain set is refused until the indexes are dropped", async () => {
  const db = await withOldRow({ email: "old@x", tags: ["red"] });
  const write = () =>
    db.transaction(async (tx) => {
      await profiles.set(tx, "new", { tags: [] });
      tx.set(users, "new", "profile", { email: "old@x", tags: [] });
    });
  await expect(write()).rejects.toThrow("only its indexedColumn can compute");
  for (const name of ["profile.tag", "profile.email"]) expect(await db.dropIndex(users, name)).toBe(true);
  await db.transaction((tx) => tx.set(users, "new", "profile", { tags: [] }));
  expect(await db.transaction((tx) => all(profiles.scan(tx, "tag")))).toEqual([]);
});

test("an old value of another shape gives up its keys", async () => {
  const db = await withOldRow(null);
  await db.transaction((tx) => profiles.set(tx, "old", { tags: [] }));
  expect(await db.transaction((tx) => all(profiles.scan(tx, "email")))).toEqual([{ key: "new@x", row: "new" }]);
});

async function backupOfOneProfile() {
  const db = await openForTest();
  await db.transaction((tx) => profiles.set(tx, "a", { email: "a@x", tags: ["red"] }));
  return all(exportBackup(db));
}

test("in a restored copy, a plain delete frees the keys and a plain set is refused", async () => {
  const copy = await openForTest();
  await restoreBackup(copy, await backupOfOneProfile());
  await expect(copy.transaction((tx) => tx.set(users, "a", "profile", { tags: [] }))).rejects.toThrow("indexedColumn");
  await copy.transaction((tx) => tx.deleteRow(users, "a"));
  expect(await copy.transaction((tx) => all(profiles.scan(tx, "tag")))).toEqual([]);
  expect(await copy.transaction((tx) => profiles.find(tx, "email", "a@x"))).toBeUndefined();
});

test("a store whose rows were all deleted takes a backup of them", async () => {
  const copy = await openForTest();
  await copy.transaction((tx) => profiles.set(tx, "b", { email: "b@x", tags: [] }));
  await copy.transaction((tx) => profiles.delete(tx, "b"));
  await restoreBackup(copy, await backupOfOneProfile());
  expect(await copy.transaction((tx) => all(profiles.scan(tx, "email")))).toEqual([{ key: "a@x", row: "a" }]);
});

test.each([false, true])("a restore that fails takes back the guards, unless the recipe wrote: %s", async (writes) => {
  const [lines, copy] = [await backupOfOneProfile(), await openForTest()];
  async function* cutShort() {
    yield* lines.slice(0, -1);
    if (writes) await copy.transaction((tx) => profiles.set(tx, "b", { email: "b@x", tags: [] }));
  }
  await expect(restoreBackup(copy, cutShort())).rejects.toThrow("truncated");
  expect(await listIndexes(copy)).toHaveLength(writes ? 2 : 0);
  expect(await copy.transaction((tx) => profiles.find(tx, "email", "b@x"))).toBe(writes ? "b" : undefined);
});

test("set refuses options, since a value would not expire as they ask", async () => {
  const db = await openForTest();
  await expect(db.transaction((tx) => profiles.set(tx, "a", {}, { ttlMs: 1 }))).rejects.toThrow(/takes no options/);
});
