import { type Database, DuplicateKeyError, type Scan, table } from "percolator-kv";
import { check, listIndexes } from "percolator-kv/admin";
import { indexedColumn } from "percolator-kv/recipes";
import { expect, test } from "vitest";
import { catalogueRow, controlKey } from "../../src/encoding/keys.js";
import { codeOf, things } from "../suite/site.js";
import { doing, locking, type Match, nth, unlocking } from "./calls.js";
import { atomicScene, deadAfterMs, everyScene, play, type Stage, scene } from "./stage.js";
import type { Intercepted } from "./wire.js";

type User = { city: string; age: number; email: string };
const plain = table<User>("users");
const byCity = table<User>("users", { indexes: { byCity: ["city"] } });
const byBoth = table<User>("users", { indexes: { byBoth: ["city", "age"] } });
const byEmail = table<User>("users", { indexes: { byEmail: { columns: ["email"], unique: true } } });

const put = (db: Database, row: string, columns: Partial<User>) =>
  db.transaction((tx) => tx.setRow(plain, row, columns));
const rowsIn = async (db: Database, index: string, ...prefix: (string | number)[]) =>
  (await db.list(plain, { index, prefix })).rows.map(({ row }) => row);
const expectSound = async (db: Database) => expect((await check(db)).messages).toEqual([]);
const loadingCatalogue: Match = (operation) => operation.kind === "get" && operation.row === catalogueRow;
const savingCatalogue: Match = (operation) => operation.kind === "put" && operation.row === catalogueRow;

everyScene("a writer that learns of an index at its commit starts again", async (stage) => {
  const [builder, writer, manual] = [await stage.client(), await stage.client(), await stage.client()];
  const tx = await manual.begin();
  tx.set(plain, "li", "city", "Oslo");
  let runs = 0;

  await writer.transaction(async (tx) => {
    await tx.get(plain, "wang", "city");
    if (++runs === 1) await builder.ensureIndexes(byCity);
    tx.set(plain, "wang", "city", "Oslo");
  });

  expect(runs).toBe(2);
  expect(await codeOf(tx.commit())).toBe("CONFLICT");
  expect(await rowsIn(builder, "byCity", "Oslo")).toEqual(["wang"]);
});

scene("what was flushed before an index came cannot commit without its entries", async (stage) => {
  const db = await stage.client();
  const builder = await stage.actor();
  const tx = await db.begin();
  tx.set(plain, "li", "city", "Oslo");
  await tx.flush();
  const sweep = builder.wire.intercept(doing("scan", "heads"));
  const building = builder.db.ensureIndexes(byCity);
  await sweep.arrived;
  await listIndexes(db);
  tx.set(plain, "wang", "city", "Oslo");

  expect(await codeOf(tx.commit())).toBe("CONFLICT");

  await sweep.release();
  await building;
  expect(await rowsIn(db, "byCity")).toEqual([]);
});

everyScene("a transaction that flushed before it heard of an index still sees its own writes there", async (stage) => {
  const [db, builder] = [await stage.client(), await stage.client()];
  await builder.ensureIndexes(byCity);

  await db.transaction(async (tx) => {
    tx.set(plain, "li", "city", "Oslo");
    await tx.flush();
    expect((await tx.find(byCity, "byCity", ["Oslo"]))?.row).toBe("li");
  });
});

scene("a writer that checked the catalogue just before an index came is in it, or rolled back", async (stage) => {
  const db = await stage.client();
  const writer = await stage.actor();
  const commitPoint = writer.wire.intercept(unlocking("li"));
  const writing = put(writer.db, "li", { city: "Oslo" });
  await commitPoint.arrived;

  await db.ensureIndexes(byCity);
  await commitPoint.release();
  await writing;

  expect(await rowsIn(db, "byCity", "Oslo")).toEqual(["li"]);
});

scene("an async commit that was acknowledged before an index came is completed, and in it", async (stage) => {
  const owner = await stage.actor({ commit: "async" });
  await Promise.all([owner.die("before", unlocking("li")), put(owner.db, "li", { city: "Oslo" })]);
  const db = await stage.client();

  await db.ensureIndexes(byCity);

  expect(await rowsIn(db, "byCity", "Oslo")).toEqual(["li"]);
});

scene("recovery refuses an async commit that did not know of an index, and completes one that did", async (stage) => {
  const db = await stage.client();
  const late = await stage.actor({ commit: "async" });
  const prewrite = late.wire.intercept(locking("li"));
  void put(late.db, "li", { city: "Oslo" });
  await prewrite.arrived;
  late.process.kill();
  await db.ensureIndexes(byCity);
  await prewrite.land();
  const knowing = await stage.actor({ commit: "async" });
  await Promise.all([knowing.die("before", unlocking("wang")), put(knowing.db, "wang", { city: "Oslo" })]);

  expect((await db.list(plain)).rows.map(({ row }) => row)).toEqual(["wang"]);
  expect(await rowsIn(db, "byCity", "Oslo")).toEqual(["wang"]);
});

everyScene("writers of two columns of one key conflict under snapshot isolation", async (stage) => {
  const db = await stage.client({ isolation: "snapshot" });
  await db.ensureIndexes(byBoth);
  const [first, second] = [await db.begin(), await db.begin()];
  first.set(plain, "li", "city", "Oslo");
  second.set(plain, "li", "age", 30);

  await first.commit();

  expect(await codeOf(second.commit())).toBe("CONFLICT");
});

everyScene("a snapshot from before a build cannot bring back a column that was deleted since", async (stage) => {
  const db = await stage.client({ isolation: "snapshot" });
  await put(db, "li", { city: "Oslo", age: 30 });
  const old = await db.begin();
  await db.transaction((tx) => tx.delete(plain, "li", "age"));
  await db.ensureIndexes(byBoth);
  old.set(plain, "li", "city", "Rome");

  expect(await codeOf(old.commit())).toBe("CONFLICT");
});

everyScene("an index serves only snapshots from the time when it was full", async (stage) => {
  const db = await stage.client();
  await put(db, "li", { city: "Oslo" });
  const old = await db.snapshot();

  const found = await db.transaction(async (tx) => {
    await tx.get(plain, "li", "age");
    await db.ensureIndexes(byCity);
    return tx.find(byCity, "byCity", ["Oslo"]);
  });

  expect(found?.row).toBe("li");
  expect(await codeOf(old.find(byCity, "byCity", ["Oslo"]))).toBe("SNAPSHOT_TOO_OLD");
});

everyScene(
  "an index that another client has dropped is not read, not relied on, and refuses nothing",
  async (stage) => {
    const [db, reader, manual, writer] = await Promise.all([1, 2, 3, 4].map(() => stage.client()));
    await db.ensureIndexes(byCity);
    await Promise.all([rowsIn(reader, "byCity"), rowsIn(writer, "byCity")]);
    const tx = await manual.begin();
    expect(await tx.find(byCity, "byCity", ["Oslo"])).toBeUndefined();
    tx.set(table("notes"), "Oslo", "isEmpty", true);

    await db.dropIndex(plain, "byCity");
    await put(writer, "li", { city: ["Oslo", {}] as never });

    await expect(reader.find(byCity, "byCity", ["Oslo"])).rejects.toThrow("is not built");
    expect(await codeOf(tx.commit())).toBe("CONFLICT");
  },
);

everyScene("a build that was killed is taken up where it stopped", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 4 } });
  const rows = [..."abcdefghijkl"];
  for (const row of rows) await put(db, row, { city: "Oslo" });
  const builder = await stage.actor({ tuning: { pageRecords: 4 } });
  await new Promise((killed) => {
    void builder.db.ensureIndexes(byCity, { onProgress: ({ rows }) => rows === 8 && killed(builder.process.kill()) });
  });
  await expect(rowsIn(db, "byCity")).rejects.toThrow("ensureIndexes");
  await put(db, "a", { city: "Rome" });
  let done = 0;

  await db.ensureIndexes(byCity, { onProgress: ({ rows }) => (done = rows) });

  expect(done).toBe(4);
  expect(await rowsIn(db, "byCity")).toEqual([...rows.slice(1), "a"]);
  await expectSound(db);
});

scene("a builder that met a duplicate does not drop the index that another has finished since", async (stage) => {
  const db = await stage.client();
  for (const row of "ab") await put(db, row, { email: "same" });
  const slow = await stage.actor();
  let saves = 0;
  const drop = slow.wire.intercept((operation) => savingCatalogue(operation) && ++saves === 3);
  const building = codeOf(slow.db.ensureIndexes(byEmail));
  await drop.arrived;
  await put(db, "b", { email: "other" });
  await db.ensureIndexes(byEmail);

  await drop.release();

  expect(await building).toBe("INVALID_ARGUMENT");
  expect(await rowsIn(db, "byEmail")).toEqual(["b", "a"]);
});

scene("entries go with a row that a recovered async commit deleted without them", async (stage) => {
  const db = await stage.client();
  const [builder, late] = [await stage.actor(), await stage.actor({ commit: "async" })];
  let saves = 0;
  const filling = builder.wire.intercept((operation) => savingCatalogue(operation) && ++saves === 2);
  const building = builder.db.ensureIndexes(byCity);
  await filling.arrived;
  await listIndexes(db);
  await put(db, "li", { city: "Rome" });
  await stage.rest();
  void late.db.transaction((tx) => tx.delete(plain, "li", "city"));
  await late.die("after", locking("li"));
  expect((await db.list(plain)).rows).toEqual([]);

  await filling.release();
  await building;

  await expectSound(db);
});

everyScene("a page conflicts with changes inside it, and with none beyond", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(byCity);
  for (const row of "bdfh") await put(db, row, { city: row });
  const outcomeAfter = async (options: object, row: string) => {
    const tx = await db.begin();
    await tx.list(plain, { ...options, limit: 2 });
    tx.set(table("notes"), "page", "seen", true);
    await put(db, row, { city: row.length > 1 ? row : `${row}!` });
    const outcome = await tx.commit().then(
      () => "committed",
      (error) => error.code,
    );
    await db.transaction((tx) => (row.length > 1 ? tx.deleteRow(plain, row) : tx.set(plain, row, "city", row)));
    return outcome;
  };

  for (const index of [undefined, "byCity"]) {
    for (const row of ["aa", "cc", "d"]) expect(await outcomeAfter({ index }, row)).toBe("CONFLICT");
    for (const row of ["dd", "f"]) expect(await outcomeAfter({ index }, row)).toBe("committed");
    for (const row of ["ii", "f"]) expect(await outcomeAfter({ index, reverse: true }, row)).toBe("CONFLICT");
    for (const row of ["ee", "d"]) expect(await outcomeAfter({ index, reverse: true }, row)).toBe("committed");
  }
});

everyScene(
  "in a group, a duplicate key undoes its member alone, and later members see earlier entries",
  async (stage) => {
    const db = await stage.client();
    await db.ensureIndexes(byEmail);
    const counts = table<{ n: number }>("counts");
    const signUp = (at: number) =>
      db.transaction(async (tx) => {
        const n = (await tx.get(counts, "users", "n")) ?? 0;
        expect((await tx.list(byEmail, { index: "byEmail" })).rows).toHaveLength(n);
        tx.set(counts, "users", "n", n + 1);
        tx.set(plain, `user ${at}`, "email", `mail ${at % 6}`);
      });

    const results = await Promise.allSettled(Array.from({ length: 12 }, (_, at) => signUp(at)));

    const refusals = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
    expect(refusals).toEqual(Array(6).fill(expect.any(DuplicateKeyError)));
    expect(db.stats().groupedTransactions).toBeGreaterThan(6);
    expect(await db.transaction((tx) => tx.get(counts, "users", "n"))).toBe(6);
    await expectSound(db);
  },
);

everyScene("the delete of a row that is too wide for the buffer takes its entries", async (stage) => {
  const db = await stage.client({ tuning: { keptHeads: 1, groupCells: 1 } });
  await db.ensureIndexes(byBoth, byEmail);
  await put(db, "li", { city: "Oslo", age: 30, email: "li@x" });

  await db.transaction(async (tx) => {
    await tx.deleteRow(plain, "li");
    tx.set(plain, "li", "city", "Rome");
    tx.set(plain, "wang", "email", "li@x");
    expect((await tx.list(plain, { index: "byBoth" })).rows).toEqual([]);
  });

  expect(await rowsIn(db, "byEmail")).toEqual(["wang"]);
  await expectSound(db);
});

atomicScene("an indexed insert takes no more round trips than any write, and an update one more", async (stage) => {
  const { db, wire } = await stage.actor();
  const trips = async (work: () => Promise<unknown>) => {
    const before = wire.batches.length;
    await work();
    return wire.batches.length - before;
  };
  const unindexed = await trips(() => db.transaction((tx) => tx.set(table("notes"), "a", "b", 1)));
  await db.ensureIndexes(byCity, byBoth, byEmail);
  await stage.rest();
  const { onePhaseCommits } = db.stats();

  expect(await trips(() => put(db, "li", { city: "Oslo", age: 30, email: "li@x" }))).toBe(unindexed);
  expect(await trips(() => put(db, "li", { city: "Rome", email: "li@y" }))).toBe(unindexed + 1);
  expect(await trips(() => db.find(byEmail, "byEmail", ["li@y"]))).toBe(2);
  expect(await trips(() => db.ensureIndexes(byCity, byBoth, byEmail))).toBe(1);
  expect(db.stats().onePhaseCommits).toBe(onePhaseCommits + 2);
});

everyScene("a writer that has not heard of a drop leaves no entries behind", async (stage) => {
  const [db, writer] = [await stage.client(), await stage.client()];
  await writer.ensureIndexes(byCity);
  const tx = await writer.begin();
  tx.set(plain, "a", "city", "Oslo");
  await stage.rest();
  await db.dropIndex(plain, "byCity");
  await codeOf(tx.commit());
  await stage.rest();
  await db.gc({ keepMs: 0 });

  expect((await stage.heads()).map(({ cell }) => cell.table).filter((name) => name !== "users")).toEqual([]);
});

scene("a drop spares the entries of an index that is built meanwhile", async (stage) => {
  const [db, slow] = [await stage.client(), await stage.actor()];
  await put(db, "a", { city: "Oslo", email: "a" });
  await db.ensureIndexes(byEmail);
  const listing = slow.wire.intercept(doing("scan", "heads"));
  const dropping = slow.db.dropIndex(plain, "byEmail");
  await listing.arrived;
  await db.ensureIndexes(byCity);
  await listing.release();
  await dropping;

  expect(await rowsIn(db, "byCity")).toEqual(["a"]);
});

scene("rows that have swapped their unique keys can still give them up", async (stage) => {
  const seats = table<{ seat: string }>("seats", { indexes: { bySeat: { columns: ["seat"], unique: true } } });
  const db = await stage.client();
  await db.ensureIndexes(seats);
  const seat = (rows: Record<string, string>) =>
    db.transaction((tx) => {
      for (const [row, value] of Object.entries(rows)) tx.set(seats, row, "seat", value);
    });
  await seat({ li: "1", wang: "2" });
  await seat({ li: "2", wang: "1" });

  await seat({ li: "3" });

  expect(await db.find(seats, "bySeat", ["2"])).toBeUndefined();
  await seat({ zhao: "2" });
  expect((await db.find(seats, "bySeat", ["2"]))?.row).toBe("zhao");
});

scene("a row that is rewritten with its unique key is still named as the holder", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(byEmail);
  await put(db, "old", { email: "x" });

  const claim = db.transaction((tx) => {
    for (const row of ["new", "old"]) tx.set(plain, row, "email", "x");
  });

  await expect(claim).rejects.toMatchObject({ key: "x", holder: "old" });
});

scene("a build that meets a key which is too long holds no writer to its index", async (stage) => {
  const db = await stage.client();
  const city = "x".repeat(100_000);
  await put(db, "a", { city });

  expect(await codeOf(db.ensureIndexes(byCity))).toBe("LIMIT_EXCEEDED");

  expect(await codeOf(put(db, "b", { city }))).toBe("ok");
});

scene("an async commit that recovery refused is not acknowledged once the index is dropped", async (stage) => {
  const [db, late] = [await stage.client(), await stage.actor({ commit: "async" })];
  const tx = await late.db.begin();
  tx.set(plain, "li", "city", "Oslo");
  const prewrite = late.wire.intercept(locking("li"));
  const commit = codeOf(tx.commit());
  await prewrite.arrived;
  late.process.freeze();
  await db.ensureIndexes(byCity);
  await prewrite.land();
  expect((await db.list(plain)).rows).toEqual([]);
  await db.dropIndex(plain, "byCity");

  late.process.thaw();
  await prewrite.release();

  expect([await commit, await db.get(plain, "li", "city")]).toEqual(["CONFLICT", undefined]);
});

/** While the call is held, a snapshot reads the index, which is then dropped. */
async function readThenDrop(db: Database, held: Intercepted) {
  await held.arrived;
  const snapshot = await db.snapshot();
  const found = await snapshot.list(plain, { index: "byCity" });
  await db.dropIndex(plain, "byCity");
  await held.release();
  return { snapshot, found };
}

for (const commit of ["two-phase", "async"] as const) {
  everyScene(`a commit that never knew of a dropped index lies above all its readers: ${commit}`, async (stage) => {
    const [db, late] = [await stage.client(), await stage.actor({ commit })];
    const tx = await late.db.begin();
    tx.set(plain, "li", "city", "Oslo");
    const prewrite = late.wire.intercept(locking("li"));
    const committing = tx.commit();
    await prewrite.arrived;
    await db.ensureIndexes(byCity);
    const loading = late.wire.intercept(loadingCatalogue);
    await prewrite.release();
    const { snapshot, found } = await readThenDrop(db, loading);
    await committing;

    expect([found.rows, (await snapshot.list(plain)).rows]).toEqual([[], []]);
    await snapshot.close();
    expect(await db.get(plain, "li", "city")).toBe("Oslo");
  });
}

test("a recovered commit that never knew of a dropped index lies above all its readers", () =>
  play(false, async (stage) => {
    const [db, late, recoverer] = [await stage.client(), await stage.actor({ commit: "async" }), await stage.actor()];
    const prewrite = late.wire.intercept(locking("li"));
    void put(late.db, "li", { city: "Oslo" });
    await prewrite.arrived;
    late.process.kill();
    await db.ensureIndexes(byCity);
    await prewrite.land();
    await stage.sleep(deadAfterMs);
    await recoverer.db.get(plain, "other", "city");
    // The last look at the control record, which decides whether it is refused.
    const asking = recoverer.wire.intercept(
      nth(3, (call) => call.kind === "get" && call.row === controlKey.row && call.column === controlKey.column),
    );
    const recovering = codeOf(recoverer.db.get(plain, "li", "city"));
    const { snapshot, found } = await readThenDrop(db, asking);
    await recovering;

    expect([found.rows, await codeOf(snapshot.list(plain))]).toEqual([[], "CONFLICT"]);
    await snapshot.close();
    expect(await db.get(plain, "li", "city")).toBe("Oslo");
  }));

everyScene("a serializable commit fails if an index that it read is dropped before its timestamp", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(byCity);
  const reader = await stage.actor({ commit: "two-phase" });
  const tx = await reader.db.begin();
  tx.set(things, "count", "inOslo", (await tx.list(plain, { index: "byCity", prefix: ["Oslo"] })).rows.length);
  const stamp = reader.wire.intercept(({ kind }) => kind === "increment");
  const commit = codeOf(tx.commit());
  await stamp.arrived;
  await db.dropIndex(plain, "byCity");
  await put(db, "li", { city: "Oslo" });
  await stamp.release();

  expect(await commit).toBe("CONFLICT");
});

everyScene("a locking read does not move a snapshot past the drop of an index that it has read", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(byCity);
  const tx = await (await stage.client()).begin();
  await tx.list(plain, { index: "byCity", prefix: ["Oslo"] });
  await db.dropIndex(plain, "byCity");
  await put(db, "li", { city: "Oslo" });

  expect(await codeOf(tx.getForUpdate(plain, "li", "city"))).toBe("CONFLICT");
});

everyScene(
  "a commit that takes a second timestamp leaves no entries in an index dropped before that",
  async (stage) => {
    const db = await stage.client();
    await db.ensureIndexes(byCity);
    const writer = await stage.actor({ commit: "two-phase" });
    const tx = await writer.db.begin();
    tx.set(plain, "li", "city", "Oslo");
    const prewrite = writer.wire.intercept(locking("li"));
    const commit = codeOf(tx.commit());
    await prewrite.arrived;
    await db.ensureIndexes(table("others", { indexes: { by: ["x"] } }));
    const loading = writer.wire.intercept(loadingCatalogue);
    await prewrite.release();
    await loading.land();
    const dropper = await stage.actor();
    const emptying = dropper.wire.intercept(doing("scan", "heads"));
    const dropping = dropper.db.dropIndex(plain, "byCity");
    await emptying.arrived;
    await loading.release();

    expect(await commit).toBe("CONFLICT");
    await Promise.all([emptying.release(), dropping]);
  },
);

scene("a distant writer commits while the catalogue keeps changing", async (stage) => {
  const [db, far] = [await stage.client(), await stage.client({ roundTripMs: 50 })];
  let isDone = false;
  const registering = (async () => {
    for (let count = 0; !isDone; await stage.sleep(70 + 15 * (count % 3)))
      await db.ensureIndexes(table(`t${count++}`, { indexes: { by: ["x"] } }));
  })();

  const code = await codeOf(far.transaction((tx) => tx.set(plain, "li", "city", "Oslo"), { timeoutMs: 5000 }));
  isDone = true;
  await registering;

  expect(code).toBe("ok");
});

scene("recovery refuses an async delete that did not know of its column's computed index", async (stage) => {
  const emails = indexedColumn(plain, "email", { by: { key: (email) => email, unique: true } });
  const [db, late] = [await stage.client(), await stage.actor({ commit: "async" })];
  await db.transaction((tx) => emails.set(tx, "li", "x"));
  await stage.rest();
  void late.db.transaction((tx) => tx.delete(plain, "li", "email"));
  await late.die("after", locking("li"));
  await stage.sleep(deadAfterMs);
  await codeOf(db.get(plain, "li", "email"));

  const seen = await db.transaction((tx) => Promise.all([tx.get(plain, "li", "email"), emails.find(tx, "by", "x")]));

  expect(seen).toEqual(["x", "li"]);
});

scene(
  "an async write that lacks one of its column's computed indexes commits before it is acknowledged",
  async (stage) => {
    const key = (email: string) => email;
    const db = await stage.client();
    await db.transaction((tx) => indexedColumn(plain, "email", { by: { key }, newer: { key } }).set(tx, "wang", "y"));
    const late = await stage.actor({ commit: "async" });
    const commitPoint = late.wire.intercept(unlocking("li"));
    let isAcknowledged = false;
    const writing = late.db.transaction((tx) => indexedColumn(plain, "email", { by: { key } }).set(tx, "li", "x"));
    void writing.then(() => (isAcknowledged = true));
    await commitPoint.arrived;
    await stage.rest();

    expect(isAcknowledged).toBe(false);
    await Promise.all([commitPoint.release(), writing]);
  },
);

/** Holds a build before its fill, with the entries of a row that a recovered async commit deleted without them. */
async function withStaleHolder(stage: Stage) {
  const db = await stage.client();
  const [builder, late] = [await stage.actor(), await stage.actor({ commit: "async" })];
  const filling = builder.wire.intercept(nth(2, savingCatalogue));
  const building = builder.db.ensureIndexes(byEmail);
  await filling.arrived;
  await listIndexes(db);
  await put(db, "li", { email: "x" });
  await stage.rest();
  void late.db.transaction((tx) => tx.delete(plain, "li", "email"));
  await late.die("after", locking("li"));
  expect((await db.list(plain)).rows).toEqual([]);
  return { db, builder, filling, building };
}

scene("a unique key that a deleted row still lists can be claimed", async (stage) => {
  const { db, filling, building } = await withStaleHolder(stage);

  await put(db, "wang", { email: "x" });

  await filling.release();
  await building;
  expect(await rowsIn(db, "byEmail")).toEqual(["wang"]);
  await expectSound(db);
});

scene("an index is not ready until the entries of deleted rows are gone", async (stage) => {
  const { db, builder, filling, building } = await withStaleHolder(stage);
  const commitPoint = builder.wire.intercept(unlocking("li"));
  await filling.release();
  await commitPoint.arrived;
  await stage.sleep(500);

  await expect(rowsIn(db, "byEmail")).rejects.toThrow("is not built");

  await commitPoint.release();
  await building;
  await expectSound(db);
});

everyScene("a row that is deleted just before a read of an index does not count as a further page", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(byCity);
  for (const row of ["li", "wang"]) await put(db, row, { city: "Oslo" });

  const [, page] = await db.transaction((tx) =>
    Promise.all([tx.deleteRow(byCity, "wang"), tx.list(byCity, { index: "byCity", limit: 1 })]),
  );

  expect(page).toEqual(await db.list(byCity, { index: "byCity", limit: 1 }));
});

everyScene("a page of an index that others keep dropping and building ends in TIMEOUT", async (stage) => {
  const [db, reader] = [await stage.client(), await stage.actor({ timeoutMs: 100 })];
  await db.ensureIndexes(byCity);
  const outcome = rowsIn(reader.db, "byCity").catch((error) => error);
  let ended: unknown;
  for (let round = 0; round < 30 && !ended; round++) {
    const scan = reader.wire.intercept(doing("scan", "heads"));
    ended = await Promise.race([scan.arrived, outcome]);
    if (ended) break;
    await db.dropIndex(plain, "byCity");
    await db.ensureIndexes(byCity);
    await scan.release();
  }
  reader.wire.disarm();

  expect(ended).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("keep dropping") });
});

test("a writer that found the index just before its drop leaves no entry behind", () =>
  play(false, async (stage) => {
    const [writer, dropper] = [await stage.actor(), await stage.actor()];
    await writer.db.ensureIndexes(byEmail);
    const tx = await writer.db.begin();
    tx.set(plain, "li", "email", "li@example.com");
    const stamping = writer.wire.intercept(({ kind }) => kind === "increment");
    const committing = codeOf(tx.commit());
    await stamping.arrived;
    // The first page of a table of the index, where it finds the writer's lock.
    const paging = dropper.wire.intercept((call) => doing("scan", "heads")(call) && !(call as Scan).keysOnly);
    const dropping = dropper.db.dropIndex(plain, "byEmail");
    await paging.land();
    await stamping.release();
    expect(await committing).toBe("ok");
    await paging.release();
    await dropping;
    await dropper.db.gc({ keepMs: 0 });

    expect((await stage.heads()).map(({ cell }) => cell.table)).toEqual(["users"]);
  }));
