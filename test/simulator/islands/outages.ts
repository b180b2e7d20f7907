import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import { workersRow } from "../../../src/encoding/keys.js";
import type { Reads, Table, Transaction } from "../../../src/index.js";
import type { Key, Operation } from "../../../src/store/contract.js";
import { withOnePhase } from "../scenario.js";
import { codeOf, type Island, rowNames } from "./island.js";
import type { Wire } from "./wire.js";

/** After `skip` more batches. */
function cutLater(wire: Wire, skip: number, ms: number): void {
  let left = skip;
  wire.intercept = (batch) => {
    if (left-- > 0) return undefined;
    wire.cut(ms);
    return wire.intercept?.(batch);
  };
}

/** An outage meets transactions that share a hot cell. Each lasts for its own timeout, and no longer. */
export async function shareOutage(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire(random.chance(0.4) ? { ordered: true, optional: withOnePhase } : {});
  const db = await island.openPlainly({ lockTtlMs: 600 }, wire);
  for (const row of rowNames(3)) {
    const add = async (tx: Transaction) => tx.set(table, row, "", Number((await tx.get(table, row, "")) ?? 0) + 1);
    const run = async (timeoutMs: number) => {
      let code = "";
      const tookMs = await island.took(async () => (code = await codeOf(() => db.transaction(add, { timeoutMs }))));
      assert(
        code === "ok" || (timeoutMs < 4000 && tookMs > timeoutMs - 1 && tookMs < 3500) || code === "COMMIT_UNKNOWN",
        `${code} after ${tookMs} of ${timeoutMs} ms`,
      );
      return code;
    };
    cutLater(wire, random.integer(1, 8), 4000);
    const codes = await Promise.all([30_000, 1100, 30_000, 1100, 30_000].map(run));
    wire.mend();
    const count = (code: string) => codes.filter((each) => each === code).length;
    const unexplained = Number(await db.get(table, row, "")) - count("ok");
    assert(unexplained >= 0 && unexplained <= count("COMMIT_UNKNOWN"), `${codes} made ${unexplained} more`);
  }
  island.excuse();
}

/** A function catches a read that an outage has failed. A watch then ends, and a transaction can read again. */
export async function catchOutage(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const rival = await island.openPlainly();
  const wire = island.wire();
  const db = await island.openPlainly({ timeoutMs: 100 }, wire);
  await rival.ensureIndexes(table);
  await rival.transaction((tx) => tx.set(table, "a", "n", 1));
  const ways = [
    async (reads: Reads) => (await reads.list(table, { index: "by" })).rows.length,
    async (reads: Reads) => (await reads.list(table)).rows.length,
    (reads: Reads) => reads.get(table, "a", "n"),
  ];
  for (const read of ways) {
    const watch = db.watch((reads) => {
      cutLater(wire, random.integer(0, 1), 150);
      return read(reads).catch(() => "a failure");
    });
    assert.match(await codeOf(async () => assert.equal((await watch.next()).value, 1)), /^(ok|STORE_UNAVAILABLE)$/);
    await watch.return?.();
    await time.sleep(200);
    wire.mend();
  }
  const tx = await db.begin();
  await tx.list(table, { index: "by" });
  tx.set(table, "b", "n", 2);
  tx.set(library.table("t"), "a", "m", 0);
  cutLater(wire, random.integer(0, 1), 150);
  await codeOf(() => ways[0](tx));
  wire.mend();
  assert.equal(await ways[0](tx), 2);
  await tx.rollback();
  island.excuse();
}

function spaceOf(call: Operation): string {
  const { row = "" } = call.kind === "scan" ? call.start : (call as Key);
  return row[0] === space.meta ? row : row.slice(0, 1);
}

/** For a while the store denies one kind of call. The work in the background says so, and all of it resumes. */
export async function denyBackground(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, watched]: Table[] = [library.table("t"), library.table("watched")];
  const tuning = { deadCells: 1, burialDelayMs: 100, headWrites: 2 };
  const wire = island.wire();
  const db = await island.openPlainly({ retentionMs: 2000, lockTtlMs: 900, tuning }, wire);
  const writer = await island.openPlainly({ tuning });
  let seen: unknown;
  await db.startWorker([library.observer("o", watched, "", (_, { value }) => (seen = value))]);
  await db.settled();
  const [kind, where] = random.pick([
    ["scan", space.notifications],
    ["remove", space.notifications],
    ["scan", space.reminders],
    ["remove", space.reminders],
    ["scan", space.heads],
    ["get", space.heads],
    ["scan", space.history],
    ["swap", space.graves],
    ["swap", `${space.meta}collector`],
    ["put", workersRow],
  ]);
  let denials = 0;
  wire.intercept = (batch) => {
    if (!batch.some((call) => call.kind === kind && spaceOf(call) === where)) return undefined;
    denials++;
    return Promise.reject(new library.PercolatorError("STORE_UNSAFE", "It is denied."));
  };
  for (const value of [0, 1, 2, 3])
    await writer.transaction((tx) => [table, watched].map((it) => tx.set(it, "a", "", value)));
  await writer.transaction((tx) => tx.set(table, "b", "", 0, { ttlMs: 100 }));
  await writer.close();
  await time.sleep(5000);
  assert(denials < 400, `it tried ${kind} ${where} ${denials} times`);
  assert.equal(island.hear().includes("STORE_UNSAFE"), denials > 0, `${kind} ${where}`);
  if (kind === "remove" && where === space.notifications)
    assert.match(String((await db.observers())[0].error), /denied/);
  wire.mend();
  await db.retryFailures();
  const left = () => [space.reminders, space.notifications, space.history].flatMap((it) => island.records(it)).length;
  for (let seconds = 0; left() > 0 || island.rowsWithHeads("t").length > 1; await time.sleep(1000))
    assert(seconds++ < 20, `work did not resume after ${kind} ${where}`);
  assert.equal(seen, 3);
  island.excuse();
}

/** A placed store that hangs holds up neither the observers of the home's tables, nor its long values. */
export async function serveBesideHung(island: Island): Promise<void> {
  const { library, time } = island.world;
  const [home, placed]: Table[] = [library.table("t"), library.table("u")];
  const place = { u: island.wireAway() };
  const [db, writer] = [await island.openPlainly({ place }), await island.openPlainly({ place })];
  const seen: string[] = [];
  await db.startWorker([placed, home].map((it) => library.observer(it.name, it, "", () => seen.push(it.name))));
  await db.settled();
  const put = (table: Table) => writer.transaction((tx) => tx.set(table, "a", "", Buffer.alloc(200_000)));
  let mend = () => {};
  const mended = new Promise<void>((resolve) => (mend = resolve));
  place.u.intercept = (batch) =>
    batch.every(({ kind }) => kind === "get") ? undefined : mended.then(() => place.u.apply(batch));
  const held = put(placed);
  await time.sleep(700);
  assert((await island.took(() => put(home))) < 100, "a long value waited for another store");
  await time.sleep(600);
  assert.deepEqual(seen, ["t"]);
  mend();
  await held;
  await db.settled();
}

/** Collection spares what a snapshot needs from the moment that it is open, and a commit in doubt for the retention. */
export async function collectInDoubt(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const options = { lockTtlMs: 900, timeoutMs: 1000, commit: "two-phase" } as const;
  const [db, rival] = [await island.openPlainly(options, wire), await island.openPlainly(options)];
  const put = (value: number) => rival.transaction((tx) => tx.set(table, "a", "", value));
  await put(1);
  wire.intercept = (batch) =>
    batch.some(({ kind }) => kind === "put") ? time.sleep(500).then(() => wire.apply(batch)) : undefined;
  const reads = await db[random.pick(["snapshot", "begin"])]();
  await put(2);
  await rival.gc({ keepMs: 0 });
  assert.equal(await reads.get(table, "a", ""), 1);
  await reads[Symbol.asyncDispose]();
  wire.mend();

  const tx = await db.begin();
  tx.set(table, "a", "", 3);
  await tx.flush();
  await rival.gc({ keepMs: 1e6 });
  await time.sleep(3000);
  const lands = random.chance(0.3);
  wire.cutAtSwap(lands);
  const error = await tx.commit().catch((thrown) => thrown);
  await time.sleep(2000);
  await rival.gc({ keepMs: 4500 });
  if (error.code === "COMMIT_UNKNOWN") {
    const outcome = await rival.outcome(error.transaction);
    assert.equal(await rival.get(table, "a", ""), outcome === "committed" ? 3 : 2);
  }
  island.excuse();
}
