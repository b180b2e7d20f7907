// A client cannot tell what became of its calls: they land twice, or the store goes silent after them.
import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import type { Table } from "../../../src/index.js";
import type { Operation } from "../../../src/store/contract.js";
import { add, codeOf, type Island } from "./island.js";

const changesHead = (call: Operation) =>
  call.kind === "atomic" || (call.kind === "swap" && call.row[0] === space.heads);

/** Each of a commit's swaps in turn lands twice, while new snapshots read before its calls. None of them sees a change. */
export async function repeatUnderReaders(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const traits = random.chance(0.6) ? { ordered: true } : {};
  const wire = island.wire(traits);
  const owner = await island.openPlainly({ commit: "two-phase" }, wire);
  const reader = await island.openPlainly({ timeoutMs: 200 }, island.wire(traits));
  for (const repeated of [0, 1, 2, 3]) {
    const row = `${repeated}`;
    const looks: (() => Promise<unknown>)[] = [];
    const look = async () => {
      const snapshot = await reader.snapshot();
      const read = () => snapshot.list(table, { prefix: row }).then(({ rows }) => rows.length);
      const first = await read().catch(({ code }) => assert.equal(code, "TIMEOUT"));
      if (first === undefined) await snapshot.close();
      else looks.push(async () => assert.equal(await read().finally(() => snapshot.close()), first));
    };
    const tx = await owner.begin();
    tx.set(table, row, "", 0);
    let [swaps, left] = [0, 8];
    wire.intercept = (batch) => {
      if (!batch.some((call) => "row" in call && call.row[0] === space.heads)) return undefined;
      const twice = (call: Operation) => {
        if (changesHead(call) && swaps++ === repeated) {
          wire.store.apply(call);
          left = random.pick([1, 1, 2]);
        }
        return wire.store.apply(call);
      };
      return Promise.resolve(left-- > 0 && look().catch(island.fail)).then(() => batch.map(twice));
    };
    await tx.commit();
    wire.mend();
    for (const again of looks) await again();
  }
}

/** An async commit is held at each call in turn while a reader settles it, and its store then goes silent. It is done once. */
export async function settleUnderOwner(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const options = { lockTtlMs: 300, timeoutMs: random.pick([1000, 10_000, 10_000]) };
  const traits = random.chance(0.7) ? { ordered: false, optional: [] } : {};
  const db = await island.openPlainly(options, island.wire(traits));
  await (await db.startWorker([library.observer("o", table, "", () => {})])).close();
  const wire = island.wire(traits);
  const owner = await island.openPlainly({ ...options, commit: "async" }, wire);
  island.excuse();
  for (const skip of [0, 1, 2]) {
    const rows = [`${skip}a`, `${skip}b`];
    const read = () => db.transaction((tx) => Promise.all(rows.map((row) => tx.get(table, row, ""))));
    let [left, isLocked] = [skip, false];
    wire.intercept = (batch) => {
      const isHeld = isLocked && left-- === 0;
      isLocked ||= batch.some(changesHead);
      if (!isHeld) return undefined;
      return codeOf(read)
        .then(() => time.sleep(300))
        .then(() => wire.cut(options.timeoutMs * random.pick([1.1, 3])))
        .then(() => Promise.reject(new Error("injected fault")));
    };
    const code = await codeOf(() => owner.transaction((tx) => Promise.all(rows.map((row) => add(tx, table, row)))));
    await time.sleep(400);
    wire.mend();
    const values = await read();
    const value = code === "ok" || (code === "COMMIT_UNKNOWN" && values[0]) ? 1 : undefined;
    assert.deepEqual(values, [value, value], `after ${code}`);
  }
}

/** From one of the changes of a handler's commit on, the store is down for longer than its timeout. The change is processed once. */
export async function loseStoreInRun(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, runs]: Table[] = [library.table("t"), library.table("runs")];
  const wire = island.wire();
  const options = { lockTtlMs: 600, timeoutMs: 500, commit: random.pick(["auto", "two-phase", "async"]) };
  const [worker, db] = [await island.openPlainly(options, wire), await island.openPlainly()];
  await worker.startWorker([library.observer("o", table, "", (tx, { row }) => add(tx, runs, row))]);
  island.excuse();
  for (const row of ["0", "1", "2"]) {
    let left = Number(row);
    wire.intercept = (batch) => {
      if (!batch.some(changesHead) || left-- > 0) return undefined;
      wire.cut(random.integer(600, 1000));
      return wire.intercept?.(batch);
    };
    await db.transaction((tx) => tx.set(table, row, "", 0));
    await db.settled();
    await time.sleep(20);
    assert.equal(await db.get(runs, row, ""), 1);
  }
}

/** A client whose clock is wrong dies with a snapshot open or a lock held. That holds others back no longer than anyone's would. */
export async function dieWithWrongClock(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const traits = random.chance(0.8) ? { optional: [] } : {};
  const open = () => island.openPlainly({ lockTtlMs: 300 }, island.wire(traits));
  const [db, doomed] = [await open(), await open()];
  await db.transaction((tx) => tx.set(table, "a", "", 0));
  island.processOf(doomed).skewMs += random.pick([3_600_000, 3_600_000, 20_000, -3_600_000]);
  await doomed.snapshot();
  if (random.chance(0.7)) await (await doomed.begin()).getForUpdate(table, "a", "");
  await time.sleep(300);
  island.kill(doomed);
  await db.transaction((tx) => tx.delete(table, "a", ""));
  for (const _ of [1, 2]) await db.gc({ keepMs: 0 }).then(() => time.sleep(2000));
  assert.deepEqual(island.rowsWithHeads("t"), []);
}
