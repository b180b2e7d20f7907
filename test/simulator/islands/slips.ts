import assert from "node:assert/strict";
import { z } from "zod";
import { headRow } from "../../../src/encoding/cell.js";
import type { Table, Transaction } from "../../../src/index.js";
import type { Operation } from "../../../src/store/contract.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

type Use = (tx: Transaction, table: Table) => unknown;

const isOfRowZ = (call: Operation) => call.kind === "get" && call.row === headRow("t", "z");

const failure = new Error("planned");

/** Each would change row "a", or have its observers run. */
const writes: Use[] = [
  (tx, table) => tx.set(table, "a", "n", 2),
  (tx, table) => tx.setRow(table, "a", { n: 2 }),
  (tx, table) => tx.delete(table, "a", "n"),
  (tx, table) => tx.deleteRow(table, "a"),
  (tx, table) => tx.notify(table, "a", "n"),
];

/** Each depends on what row "b" holds. */
const reads: Use[] = [
  (tx, table) => tx.get(table, "b", "n"),
  (tx, table) => tx.getRow(table, "b"),
  (tx, table) => collect(tx.scan(table)),
  (tx, table) => tx.list(table),
  (tx, table) => tx.list(table, { index: "by" }),
];

async function prepare(island: Island) {
  const table: Table = island.world.library.table("t", { indexes: { by: ["n"] } });
  const wire = island.wire();
  const db = await island.openPlainly({ timeoutMs: 1000 }, wire);
  await db.ensureIndexes(table);
  await db.transaction((tx) => [..."ab"].map((row) => tx.set(table, row, "n", 1)));
  const expect = async (code: string, fn: (tx: Transaction) => unknown, values = [1, 1]) => {
    assert.equal(await codeOf(() => db.transaction(fn)), code, String(fn));
    const { rows } = await db.list(table);
    assert.deepEqual(
      rows.map(({ value }) => value.n),
      values,
      String(fn),
    );
  };
  return { db, wire, table, expect };
}

/** Work that nobody awaits commits whole or not at all, and a transaction that has ended refuses every call. */
export async function forgetAwait(island: Island): Promise<void> {
  const { random } = island.world;
  const { db, wire, table, expect } = await prepare(island);
  for (const write of writes) {
    const stray = async (tx: Transaction) => {
      for (let count = random.integer(0, 2); count > 0; count--) await random.pick(reads)(tx, table);
      await tx.get(table, "none", "n");
      for (let turns = random.integer(0, 30); turns > 0; turns--) await undefined;
      await write(tx, random.chance(0.2) ? (undefined as never) : table);
    };
    await expect("INVALID_ARGUMENT", (tx) => {
      tx.set(table, "c", "n", 0);
      void codeOf(() => stray(tx));
    });
  }
  await expect("INVALID_ARGUMENT", (tx) => {
    tx.set(table, "c", "n", 0);
    void codeOf(async () => {
      for (let count = random.integer(0, 2); count > 0; count--) await random.pick(reads)(tx, table);
      await tx.savepoint(() => island.world.time.sleep(200).then(() => random.pick(writes)(tx, table)));
    });
  });
  const refused: Use = (tx) =>
    random.chance(0.3)
      ? tx.get(table, undefined as never, "n")
      : tx.list(table, random.pick([{ limit: -1 }, { index: "none" }]));
  for (const isAwaited of [false, true])
    await expect(isAwaited ? "ok" : "INVALID_ARGUMENT", async (tx) => {
      if (!isAwaited) tx.set(table, "c", "n", 0);
      const failing = codeOf(() => refused(tx, table));
      for (let count = random.integer(0, 3); count > 0; count--) await random.pick(reads)(tx, table);
      if (isAwaited) assert.equal(await failing, "INVALID_ARGUMENT");
    });
  await expect("ok", async (tx) => {
    const { time } = island.world;
    const [untilMs, heard] = [time.nowMs + 5000, [] as string[]];
    void codeOf(() => refused(tx, table)).then((code) => heard.push(code));
    wire.delayMs = 100;
    while (heard.length === 0 && time.nowMs < untilMs) await tx.get(table, "a", "n");
    wire.delayMs = 1;
    assert.deepEqual(heard, ["INVALID_ARGUMENT"], "a failure is kept from a function that goes on reading");
  });
  await expect("ok", (tx) => void reads.map((read) => read(tx, table)));
  await expect("ok", (tx) => void tx.deleteRow(table, "b"), [1]);
  await expect(
    "STORE_UNAVAILABLE",
    async (tx) => {
      await tx.get(table, "a", "n");
      wire.intercept = (batch) => (batch.some(isOfRowZ) ? Promise.reject(new Error("injected fault")) : undefined);
      void tx.get(table, "z", "n");
      tx.set(table, "c", "n", 0);
    },
    [1],
  );
  wire.mend();
  island.hear();

  const ended = await db.begin();
  await (random.chance(0.5) ? ended.commit() : ended.rollback());
  const others: Use[] = [
    (tx) => tx.flush(),
    (tx) => tx.savepoint(() => {}),
    (tx) => tx.getForUpdate(table, "a", "n"),
    () => ended.commit(),
  ];
  for (const use of [...writes, ...reads, ...others])
    assert.equal(await codeOf(() => use(ended, table)), "CLOSED", String(use));
  const twice = await db.begin();
  twice.set(table, "a", "n", 5);
  const codes = [() => twice.commit(), () => twice.commit(), () => twice.rollback()].map(codeOf);
  assert.deepEqual([await Promise.all(codes), await db.get(table, "a", "n")], [["ok", "CLOSED", "ok"], 5]);
}

/** Nothing of a savepoint that fails is committed, however it leaked, and savepoints that wait for each other end. */
export async function misuseSavepoints(island: Island): Promise<void> {
  const { random, time } = island.world;
  const { db, table, expect } = await prepare(island);
  const failSlowly = (tx: Transaction, work: () => unknown) =>
    tx
      .savepoint(async () => {
        await (random.chance(0.5) ? work() : tx.savepoint(work));
        await time.sleep(100);
        throw failure;
      })
      .catch((error) => assert.equal(error, failure));
  for (const read of reads) {
    await expect("INVALID_ARGUMENT", async (tx) => {
      const change = random.pick([() => tx.delete(table, "b", "n"), () => tx.deleteRow(table, "b")]);
      const failing = failSlowly(tx, change);
      await time.sleep(random.pick([0, 30]));
      await read(tx, table);
      await random.pick(writes.slice(0, -1))(tx, table);
      await failing;
    });
  }
  await expect("ok", async (tx) => {
    let late: Promise<string> | undefined;
    await failSlowly(tx, () => {
      late = codeOf(() => time.sleep(150).then(() => random.pick([...writes, ...reads])(tx, table)));
    });
    assert.equal(await late, "CLOSED", "a call that may come from a queue, and so from outside, is ignored in silence");
  });
  await expect("ok", async (tx) => {
    await failSlowly(tx, async () => {
      void tx.savepoint(() => time.sleep(300).then(() => random.pick(writes)(tx, table)));
    });
    await tx.flush();
  });
  await expect("ok", async (tx) => {
    await failSlowly(tx, async () => {
      const inner = tx.savepoint(() =>
        Promise.all([tx.delete(table, "b", "n"), time.sleep(random.pick([20, 300]))]).then(() =>
          Promise.reject(failure),
        ),
      );
      inner.catch(() => {});
      await random.pick(reads)(tx, table);
    });
    tx.set(table, "a", "n", 1);
  });
  await expect("ok", (tx) =>
    failSlowly(tx, () => db.transaction((other) => other.savepoint(() => tx.set(table, "a", "n", 3)))),
  );
  await expect("ok", (tx) =>
    failSlowly(tx, async () => {
      tx.set(table, "a", "n", 3);
      await tx.savepoint(async () => tx.set(table, "b", "n", await tx.get(table, "a", "n")));
    }),
  );
  await expect("INVALID_ARGUMENT", (tx) => void failSlowly(tx, () => tx.set(table, "a", "n", 3)));
  await expect("ok", async (tx) => {
    const failing = failSlowly(tx, () => time.sleep(20).then(() => tx.set(table, "b", "n", 3)));
    await time.sleep(50);
    await Promise.all([tx.get(table, "b", "n"), failing]);
  });
  await expect("ok", async (tx) => {
    let later: Promise<unknown> | undefined;
    await tx.savepoint(() => {
      later = time.sleep(20).then(() => tx.savepoint(async () => assert.equal(await tx.get(table, "a", "n"), 1)));
    });
    await failSlowly(tx, () => tx.set(table, "a", "n", 3));
    await later;
  });
  await expect("INVALID_ARGUMENT", (tx) => tx.savepoint(() => tx.flush()));
  await expect("TIMEOUT", (tx) => {
    const earlier = random.chance(0.5) && tx.savepoint(() => time.sleep(10));
    const first = tx.savepoint(() => time.sleep(1).then(() => second));
    const second: Promise<unknown> = tx.savepoint(() => tx.set(table, "a", "n", 3));
    return Promise.all([earlier, first, second]);
  });
  // It comes last, so that a timer which it left would still be set when the client closes.
  const abandoned = db.transaction((tx) => {
    for (let count = random.pick([1, 2, 2, 2, 3]); count > 0; count--)
      void codeOf(() => tx.savepoint(() => new Promise(() => {})));
    throw failure;
  });
  await assert.rejects(abandoned, failure);
}

/** A transaction inside another is refused only where the outer one could never commit. */
export async function nestTransactions(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const [db, rival] = [await island.openPlainly(), await island.openPlainly()];
  const put = (client: typeof db, row: string) => client.transaction((tx) => tx.set(table, row, "", time.nowMs));
  const locks = random.chance(0.5);
  const depends = random.pick<(tx: Transaction) => unknown>([
    (tx) => Promise.all([..."ab"].map((row) => tx.get(table, row, ""))),
    (tx) => collect(tx.scan(table, { start: "a", end: "c" })),
  ]);
  for (const [inner, wanted] of [
    ["b", "INVALID_ARGUMENT"],
    ["0", "ok"],
    ["d", "ok"],
  ]) {
    let runs = 0;
    let later: Promise<unknown> | undefined;
    const outer = db.transaction(async (tx) => {
      assert(++runs <= 3, "a nested write was not named");
      await depends(tx);
      if (runs === 1) await put(rival, "a");
      // After a refusal, what the function has left running counts as nested for another second.
      else later = time.sleep(wanted === "ok" ? 500 : 1500).then(() => put(db, "b"));
      await db.transaction(async (nested) => {
        if (locks && runs > 1) await nested.getForUpdate(table, inner, "");
        else nested.set(table, inner, "", runs);
      });
      tx.set(table, "z", "", runs);
    });
    assert.equal(await codeOf(() => outer), wanted);
    await later;
  }
}

/** Nested writes that the function does not spell out, or that a queue starts after it has failed, commit once too. */
export async function nestUnseen(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, other]: Table[] = [library.table("t", { indexes: { by: ["n"] } }), library.table("u")];
  const db = await island.openPlainly({ commit: random.pick(["auto", "two-phase"]) });
  await db.ensureIndexes(table);
  await db.transaction((tx) => [..."abcd"].map((row) => tx.set(table, row, "m", 0)));
  const count = async () => (await db.list(table)).rows.length;
  const nest = (outer: (tx: Transaction) => Promise<unknown>) =>
    codeOf(() => db.transaction((tx) => outer(tx).then(() => tx.set(other, "", "", 0))));

  let inserts = 0;
  const insert = async (tx: Transaction) => {
    tx.set(table, `new ${inserts++}`, "n", 1);
    if (random.chance(0.3)) await tx.flush();
  };
  const indexed = await nest((tx) => tx.list(table, { index: "by" }).then(() => db.transaction(insert)));
  assert.deepEqual([indexed, await count()], ["INVALID_ARGUMENT", 5]);

  const deleted = await nest(async (tx) => {
    const { rows } = await tx.list(table);
    await db.transaction((inner) => inner.deleteRow(table, rows.at(-1)?.row ?? ""));
  });
  assert.deepEqual([deleted, await count()], ["INVALID_ARGUMENT", 4]);

  const queued = await nest(async (tx) => {
    const raise = async (row: string, at: number) => {
      await time.sleep(at * 200);
      await db.transaction(async (inner) => inner.set(table, row, "m", Number(await inner.get(table, row, "m")) + 1));
    };
    await Promise.all((await tx.list(table)).rows.map(({ row }, at) => raise(row, at)));
  });
  await time.sleep(3000);
  const values = (await db.list(table)).rows.map(({ value }) => value.m);
  assert.deepEqual([queued, values], ["INVALID_ARGUMENT", [1, 1, 1, 1]]);

  // What a function has only started is refused while that runs, and never once it has ended well.
  let [runs, ticking] = [0, Promise.resolve([""])];
  const tick = (at: number) =>
    time.sleep(at * 300).then(() => codeOf(() => db.transaction((tx) => tx.set(table, "a", "m", at))));
  const ended = await nest(async (tx) => {
    await tx.get(table, "a", "m");
    if (++runs === 1) return tick(0);
    ticking = Promise.all([0, 1, 2].map(tick));
    return time.sleep(100);
  });
  assert.deepEqual([ended, await ticking], ["ok", ["INVALID_ARGUMENT", "ok", "ok"]]);
}

/** What passes a limit or fails its validator is refused, and leaves the transaction as it was. */
export async function passLimits(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["a", "b"] } });
  const checked = library.table("checked", { n: z.string().trim() });
  const db = await island.openPlainly({ tuning: { bufferBytes: 8000 } });
  await db.ensureIndexes(table);
  const tx = await db.begin();
  const long = "é".repeat(600);
  const refusals: [string, () => unknown][] = [
    ["LIMIT_EXCEEDED", () => tx.set(table, long, "", 0)],
    ["LIMIT_EXCEEDED", () => tx.setRow(table, "x", { a: 0, [long]: 0 })],
    ["LIMIT_EXCEEDED", () => tx.setRow(table, "x", { a: 0, c: ".".repeat(9000) })],
    ["LIMIT_EXCEEDED", () => tx.list(table, { index: "by", prefix: [long] })],
    ["LIMIT_EXCEEDED", () => db.transaction((other) => other.setRow(table, "x", { a: long, b: 0 }))],
    ["INVALID_ARGUMENT", () => db.startWorker([0, 1].map(() => library.observer("twin", table, "a", () => {})))],
    ["INVALID_ARGUMENT", () => tx.set(checked, "x", "n", 0 as never)],
    ["INVALID_ARGUMENT", () => tx.set(checked, "x", "m" as "n", "")],
    ["INVALID_ARGUMENT", () => tx.set(table, "\ud800", "", 0)],
    ["INVALID_ARGUMENT", () => tx.set(table, "x", "", 0, { ttlMs: 0 })],
    ["INVALID_ARGUMENT", () => tx.find(table, "by", [])],
    ["INVALID_ARGUMENT", () => tx.list(table, { index: "none" })],
    ["INVALID_ARGUMENT", () => db.settled({ observers: ["none"] })],
    ["INVALID_ARGUMENT", () => db.outcome("none")],
  ];
  for (const [code, refused] of refusals) assert.equal(await codeOf(refused), code, String(refused));
  tx.set(checked, "x", "n", " trimmed ");
  for (let count = 0; count < 30; count++) tx.set(table, "same", "", count);
  let taken = 0;
  const fill = () => {
    for (let count = 0; count < 20; count++, taken++) tx.set(table, `${taken}`, "", 0);
  };
  for (let round = 1; round <= 2; round++) {
    assert.equal(await codeOf(fill), "LIMIT_EXCEEDED");
    assert(taken >= 6 * round, `the buffer took only ${taken} cells`);
    await tx.flush();
  }
  for (let count = 0; count < 30; count++) tx.notify(table, "same", "");
  assert.equal(await codeOf(() => [..."abcdefghijkl"].map((row) => tx.notify(table, row, ""))), "LIMIT_EXCEEDED");
  assert(((await tx.commit()).commitTs as number) > tx.startTs);
  assert.deepEqual([(await db.list(table)).rows.length, await db.get(checked, "x", "n")], [taken + 1, "trimmed"]);

  const named = (at: number) => library.observer(`${at}`.padEnd(20_000, "."), table, "z", () => {});
  assert.equal(await codeOf(() => db.startWorker([0, 1, 2, 3].map(named))), "LIMIT_EXCEEDED");
  for (let at = random.pick([0, 4]); at < 4; at++) {
    await (await db.startWorker([named(at)])).close();
    await db.removeObserver(named(at).name);
    if (at < 3) continue;
    assert.equal(await codeOf(() => db.startWorker([named(1)])), "INVALID_ARGUMENT");
    await db.startWorker([named(0)]);
  }

  const { cursor } = await db.list(table, { limit: 1 });
  const otherQuery = random.pick([{ reverse: true }, { index: "by" }, { end: "z" }]);
  assert.equal(await codeOf(() => db.list(table, { ...otherQuery, cursor })), "INVALID_ARGUMENT");
  const many = Array.from({ length: 101 }, (_, at) => at);
  assert.equal(
    await codeOf(() => db.transaction((it) => it.setRow(table, "x", { a: many, b: many }))),
    "LIMIT_EXCEEDED",
  );
}
