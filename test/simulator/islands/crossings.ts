// One piece of work is stopped at each of its calls in turn, while a second that touches the same records runs.
import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import { controlKey } from "../../../src/encoding/keys.js";
import type { Database, Table } from "../../../src/index.js";
import type { Operation } from "../../../src/store/contract.js";
import { ambush } from "./ambush.js";
import { add, codeOf, type Island } from "./island.js";
import type { Wire } from "./wire.js";

const touchesHead = (call: Operation) => call.kind === "atomic" || ("row" in call && call.row[0] === space.heads);
const swapsHead = (call: Operation) => call.kind === "swap" && touchesHead(call);

/** The wire goes silent once it has swapped so many heads. Resolves then. */
function silenceAfter(wire: Wire, swaps: number): Promise<void> {
  let left = swaps;
  return new Promise((resolve) => {
    wire.intercept = (batch) => {
      const at = batch.findIndex((call) => swapsHead(call) && --left === 0);
      if (at < 0) return undefined;
      wire.apply(batch.slice(0, at + 1));
      wire.silence();
      resolve();
      return new Promise(() => {});
    };
  });
}

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

const readAll = (db: Database, table: Table, rows: string[]) =>
  db.transaction((tx) => Promise.all(rows.map((row) => tx.get(table, row, ""))));

/** An overdue cell is written anew at each of the first calls of the sweep that deletes it. The new value stays. */
export async function renewUnderSweep(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({}, wire);
  for (const skip of [0, 1, 2, 3, 4, 5]) {
    const row = `${skip}`;
    await db.transaction((tx) => tx.set(table, row, "", "old", { ttlMs: 50 }));
    await time.sleep(100);
    const renew = async () => {
      const renewer = await island.openPlainly();
      await renewer.transaction((tx) => tx.set(table, row, "", "new", { ttlMs: random.pick([undefined, 3_600_000]) }));
      await renewer.close();
    };
    const end = ambush(island, wire, skip, renew);
    await db.snapshot().then((snapshot) => snapshot.close());
    await (end() ?? renew());
    assert.equal(await db.get(table, row, ""), "new");
  }
  // A sweep that is held with its lock in place keeps the renewal waiting, until it takes the hold for an outage.
  assert.match(island.hear().join(), /^(STORE_UNAVAILABLE)?$/);
}

/** A transaction's owner collects and then commits, and dies after each of its swaps in turn. It commits whole or not at all. */
export async function dieAfterCollecting(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ lockTtlMs: 150 });
  island.excuse();
  for (const swaps of [3, 2]) {
    const rows = [`${swaps}a`, `${swaps}b`];
    const wire = island.wire();
    const owner = await island.openPlainly({ lockTtlMs: 150, commit: "two-phase" }, wire);
    const tx = await owner.begin();
    for (const row of rows) tx.set(table, row, "", 1);
    await random.pick([owner, owner, db]).gc({ keepMs: 0 });
    await Promise.race([silenceAfter(wire, swaps), codeOf(() => tx.commit())]);
    island.kill(owner);
    const [first, second] = await readAll(db, table, rows);
    assert.equal(first, second);
  }
}

/** At each scan of one collection, a commit dies half done and a second collection dies at its first. The commit stays whole. */
export async function collectBesideCollector(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  const options = { lockTtlMs: 150, commit: "two-phase" } as const;
  const wire = island.wire();
  const db = await island.openPlainly(options, wire);
  island.excuse();
  for (const skip of [0, 1]) {
    const rows = [`${skip}a`, `${skip}b`];
    let hasScanned = false;
    const meanwhile = async () => {
      const wires = [island.wire(), island.wire()];
      const [owner, rival] = await Promise.all(wires.map((each) => island.openPlainly(options, each)));
      void owner.transaction((tx) => rows.map((row) => tx.set(table, row, "", 1))).catch(() => {});
      await silenceAfter(wires[0], 3);
      island.kill(owner);
      await rival.transaction((tx) => add(tx, table, rows[0]));
      await time.sleep(600);
      await new Promise((resolve) => {
        const die = () => new Promise(() => resolve(undefined));
        ambush(island, wires[1], 0, die, (call) => call.kind === "scan" && call.start.row[0] === space.heads);
        rival.gc({ keepMs: 0 }).then(resolve, resolve);
      });
      island.kill(rival);
    };
    const end = ambush(island, wire, skip, meanwhile, (call, at) => {
      const counts = hasScanned && at === 0;
      hasScanned ||= call.kind === "scan" && call.start.row[0] === space.heads;
      return counts;
    });
    await db.gc({ keepMs: 0 });
    await (end() ?? assert.fail("the collector made no such call"));
    assert.deepEqual(await readAll(db, table, rows), [2, 1]);
  }
}

/** An async commit is acknowledged, and its locks go one by one while a reader looks at them. The reader sees it. */
export async function unlockUnderReader(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const traits = random.chance(0.7) ? { ordered: false, optional: [] } : {};
  const [ownerWire, wire] = [island.wire(traits), island.wire(traits)];
  const [owner, db] = [await island.openPlainly({ commit: "async" }, ownerWire), await island.openPlainly({}, wire)];
  for (const skip of [0, 1, 2]) {
    const rows = [..."abc"].map((name) => skip + name);
    const [primaryGoes, lastGoes] = [gate(), gate()];
    const tx = await owner.begin();
    for (const row of rows) tx.set(table, row, "", 1);
    let swaps = 0;
    ownerWire.intercept = (batch) =>
      Promise.all(
        batch.map(async (call) => {
          if (swapsHead(call) && ++swaps > rows.length)
            await (swaps === 2 * rows.length ? lastGoes : primaryGoes).opened;
          return ownerWire.store.apply(call);
        }),
      );
    const committing = tx.commit();
    // It waits for its primary if the store has had news meanwhile.
    const isAcknowledged = await Promise.race([committing.then(() => true), time.sleep(40)]);
    const asksOthers = (call: Operation) => touchesHead(call) && "row" in call && !call.row.endsWith(rows[2]);
    const end = ambush(island, wire, skip, () => Promise.all([primaryGoes.open(), time.sleep(10)]), asksOthers);
    const value = await db.transaction((reader) => reader.get(table, rows[2], ""));
    await end();
    for (const each of [primaryGoes, lastGoes]) each.open();
    await committing.then(() => time.sleep(20));
    if (isAcknowledged) assert.equal(value, 1);
  }
}

/** A younger async commit dies beside a locking read, and is cleared away. The holder, who met no conflict, commits. */
export async function dieBesideHolder(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire({ ordered: false, optional: [] });
  const open = (way = island.wire({ ordered: false, optional: [] })) => island.openPlainly({ lockTtlMs: 300 }, way);
  const [db, doomed, passer] = [await open(), await open(wire), await open()];
  const [held, free] = random.pick([
    ["a", "b"],
    ["b", "a"],
  ]);
  const [holder, late] = [await db.begin(), await doomed.begin({ commit: "async" })];
  for (const row of [free, held]) late.set(table, row, "", "late");
  await holder.getForUpdate(table, held, "");
  void late.commit().catch(() => {});
  await Promise.race([silenceAfter(wire, 1), time.sleep(50)]);
  island.kill(doomed);
  await passer.transaction((tx) => tx.set(table, free, "", "passer"));
  holder.set(table, held, "", "holder");
  await holder.commit();
  assert.deepEqual(await readAll(db, table, [held, free]), ["holder", "passer"]);
}

/** A higher version starts at each change of a run's commit. Its output owes nothing to the old one. */
export async function replaceUnderRun(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const wire = island.wire();
  const [old, db] = [await island.openPlainly({ commit: "two-phase" }, wire), await island.openPlainly()];
  for (const skip of [0, 1, 2]) {
    const [table, output]: Table[] = [library.table(`t${skip}`), library.table(`output${skip}`)];
    const outputs = random.pick([[], [], [output]]);
    const marking = (version: number) =>
      library.observer(`o${skip}`, table, "", (tx) => tx.set(output, `${version}`, "", 0), { version, outputs });
    const workers = [await old.startWorker([marking(1)])];
    await db.settled();
    const replace = async () => {
      workers.push(await db.startWorker([marking(2)]));
      await time.sleep(100);
    };
    const end = ambush(island, wire, skip, replace, swapsHead);
    await db.transaction((tx) => tx.set(table, "a", "", 0));
    await time.sleep(1500);
    await (end() ?? assert.fail("the run made no such change"));
    await db.settled();
    await Promise.all(workers.map((worker) => worker.close()));
    assert.deepEqual(
      (await db.list(output)).rows.map(({ row }) => row),
      ["2"],
    );
  }
}

/** At each change of the catalogue by a build that meets a duplicate, the rows are mended and built. That index stays. */
export async function mendUnderBuild(island: Island): Promise<void> {
  const { library } = island.world;
  const wire = island.wire();
  const [builder, db] = [await island.openPlainly({}, wire), await island.openPlainly()];
  for (const skip of [1, 2]) {
    const table: Table = library.table(`t${skip}`, { indexes: { by: { columns: ["u"], unique: true } } });
    const plain: Table = library.table(table.name);
    await db.transaction((tx) => [..."ab"].map((row) => tx.set(plain, row, "u", 1)));
    const mend = () => db.transaction((tx) => tx.set(plain, "b", "u", 2)).then(() => db.ensureIndexes(table));
    const end = ambush(island, wire, skip, mend, (call) => call.kind === "swap" && call.row === controlKey.row);
    assert.match(await codeOf(() => builder.ensureIndexes(table)), /^(ok|INVALID_ARGUMENT)$/);
    await (end() ?? mend());
    assert.equal((await db.find(table, "by", [2]))?.row, "b");
  }
}

/** A cell is written again at each call of its flush. The later write commits. */
export async function writeUnderFlush(island: Island): Promise<void> {
  const { library } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({}, wire);
  for (const skip of [0, 1]) {
    await db.transaction(async (tx) => {
      tx.set(table, `${skip}`, "", "first");
      const write = async () => tx.set(table, `${skip}`, "", "later");
      const end = ambush(island, wire, skip, write, touchesHead);
      await tx.flush();
      await (end() ?? write());
    });
    assert.equal(await db.get(table, `${skip}`, ""), "later");
  }
}
