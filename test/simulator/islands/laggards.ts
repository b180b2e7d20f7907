// One client is held at a call, or stands still, while the others move the store on.
import assert from "node:assert/strict";
import { cellOfKey, space } from "../../../src/encoding/cell.js";
import { decodeHead } from "../../../src/encoding/head-record.js";
import { indexMark } from "../../../src/encoding/index-cells.js";
import { controlKey } from "../../../src/encoding/keys.js";
import type { Database, Table, Transaction } from "../../../src/index.js";
import { isPut, writeAt } from "../../../src/protocol/head.js";
import type { Operation } from "../../../src/store/contract.js";
import { withCounter } from "../scenario.js";
import { collect } from "../tables.js";
import { ambush, okOrConflict } from "./ambush.js";
import { codeOf, type Island } from "./island.js";

/** A table is emptied and buried at each of an export's first six calls in turn. The backup holds one state of it. */
export async function emptyUnderExport(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, marks]: Table[] = [library.table("t"), library.table(random.pick(["s", "u"]))];
  const wire = island.wire();
  const exporter = await island.openPlainly({ lockTtlMs: 150 }, wire);
  const tuning = { deadCells: 1, burialDelayMs: 10 };
  const db = await island.openPlainly({ lockTtlMs: 150, tuning, retentionMs: undefined });
  const change = (isFull: boolean) =>
    db.transaction((tx) => {
      tx.set(marks, "isFull", "", isFull);
      return isFull ? tx.set(table, "row", "", 0) : tx.delete(table, "row", "");
    });
  for (let skip = 0; skip < 6; skip++) {
    await change(true);
    await time.sleep(20);
    const end = ambush(island, wire, skip, async () => {
      island.processOf(exporter).pause(1200);
      await time.sleep(600);
      await change(false);
      await time.sleep(600);
    });
    const code = await codeOf(async () => {
      const backup = (await collect(library.exportBackup(exporter))).join("");
      assert.equal(backup.includes('"row":"row"'), backup.includes('"value":true'), backup);
    });
    assert.match(code, /^(ok|SNAPSHOT_TOO_OLD)$/);
    await (end() ?? assert.fail(`the export made no call number ${skip + 1}`));
  }
}

/** A client is held up at one of its first calls for longer than the retention. What was written meanwhile is still young. */
export async function holdUpCollector(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const [retentionMs, traits] = [3000, { optional: random.pick([[], [], withCounter]) }];
  const open = (wire = island.wire(traits)) => island.openPlainly({ lockTtlMs: 600, retentionMs }, wire);
  const writer = await open();
  const write = (db: Database, value: number) => db.transaction((tx) => tx.set(table, "a", "", value));
  await write(writer, 0);
  await writer.close();
  for (let skip = 0; skip < 3; skip++) {
    const wire = island.wire(traits);
    const slow = await open(wire);
    let at = 0;
    const end = ambush(island, wire, skip, async () => {
      await time.sleep(retentionMs + 500);
      const visitor = await open();
      await write(visitor, 1);
      const past = await visitor.snapshot();
      await past.close();
      at = past.ts;
      await write(visitor, 2);
      await visitor.close();
      await time.sleep(retentionMs / 4);
      const passer = await open();
      await time.sleep(100).then(() => passer.close());
    });
    await time.sleep(1000);
    const held = end();
    assert(held || skip > 0, "the client made no call");
    if (held) {
      await held;
      await time.sleep(retentionMs / 2);
      const past = await slow.snapshot({ at });
      assert.equal(await past.get(table, "a", "").finally(() => past.close()), 1);
    }
    await slow.close();
  }
}

/**
 * The lock of an async commit lands after an index was built, and its reply is slow. The index is read and dropped
 * at each of four of the recovery's looks at the control record, and after it. Index and table agree, and the owner hears
 * what became of its commit.
 */
export async function dropUnderRecovery(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const traits = random.chance(0.8) ? { ordered: false, optional: [] } : {};
  const [ownerWire, wire] = [island.wire(traits), island.wire(traits)];
  const isFrail = random.chance(0.5);
  const owner = await island.openPlainly({ commit: "async", lockTtlMs: isFrail ? 150 : 3000 }, ownerWire);
  const [recoverer, db] = [await island.openPlainly({}, wire), await island.openPlainly({}, island.wire(traits))];
  const isLook = (call: Operation) => call.kind === "get" && call.row === controlKey.row;
  for (const skip of [1, 2, 3, 4, Infinity]) {
    const table: Table = library.table(`t${skip}`, { indexes: { by: ["n"] } });
    const plain: Table = library.table(table.name);
    const tx = await owner.begin();
    tx.set(plain, "a", "n", 1);
    let rowsAtDrop: Promise<unknown> = Promise.resolve();
    const readAndDrop = async () => {
      const snapshot = await db.snapshot();
      const found = await okOrConflict(async () =>
        assert.deepEqual((await snapshot.list(table, { index: "by" })).rows, []),
      );
      await db.dropIndex(plain, "by");
      rowsAtDrop = time.sleep(300).then(async () => {
        if (found === "ok") await okOrConflict(async () => assert.deepEqual((await snapshot.list(plain)).rows, []));
        await snapshot.close();
      });
    };
    ownerWire.intercept = (batch) => {
      if (!batch.some(({ kind }) => kind === "swap")) return undefined;
      ownerWire.mend();
      if (isFrail) island.processOf(owner).pause(1500);
      const interlude = async () => {
        await db.ensureIndexes(table);
        const answers = ownerWire.apply(batch);
        if (isFrail) await time.sleep(500);
        const end = ambush(island, wire, skip, readAndDrop, isLook);
        await okOrConflict(() => recoverer.get(plain, "a", "n"));
        await (end() ?? readAndDrop());
        await rowsAtDrop;
        return answers;
      };
      return interlude().catch(island.fail);
    };
    const code = await okOrConflict(() => tx.commit());
    assert.equal(await db.get(plain, "a", "n"), code === "ok" ? 1 : undefined, `after ${code}`);
  }
}

/**
 * A transaction has flushed, and stands still while a rival takes its cells and buries its primary. Its first calls may
 * then land again. Each kind of read gives its own write or fails.
 */
export async function loseFlushedLocks(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const owner = await island.openPlainly({ lockTtlMs: 150 }, wire);
  const tuning = { deadCells: 1, burialDelayMs: 10 };
  const rival = await island.openPlainly({ lockTtlMs: 150, tuning, retentionMs: undefined });
  const reads: ((tx: Transaction, row: string) => Promise<unknown>)[] = [
    (tx, row) => tx.get(table, row, ""),
    async (tx, row) => (await collect(tx.scan(table, { prefix: row })))[0]?.value,
  ];
  for (const [at, read] of reads.entries()) {
    const [primary, row] = [`primary ${at}`, `secondary ${at}`];
    const tx = await owner.begin();
    for (const each of [primary, row]) tx.set(table, each, "", "own");
    const sent: Operation[] = [];
    wire.intercept = (batch) => void sent.push(...batch);
    await tx.flush();
    wire.mend();
    island.processOf(owner).pause(1500);
    await rival.transaction((other) => [primary, row].map((each) => other.set(table, each, "", "rival")));
    await rival.transaction((other) => other.delete(table, primary, ""));
    await time.sleep(600);
    if (random.chance(0.6)) wire.apply(sent.filter(({ kind }) => kind === "swap"));
    await okOrConflict(async () => assert.equal(await read(tx, row), "own"));
    await tx.rollback();
  }
  island.excuse();
}

/** An observer whose committed runs each leave a row, and whose worker runs only during `process`. */
async function withObserver(island: Island) {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  let calls = 0;
  const counting = library.observer("o", table, "", (tx) => tx.set(library.table("runs"), `${calls++}`, "", 0));
  const db = await island.openPlainly({ lockTtlMs: 150 });
  const process = async () => {
    const worker = await db.startWorker([counting]);
    await db.settled();
    await worker.close();
  };
  const bury = async () => {
    const tuning = { deadCells: 1, burialDelayMs: 10 };
    const burier = await island.openPlainly({ lockTtlMs: 150, tuning, retentionMs: undefined });
    await burier.transaction((tx) => collect(tx.scan(table)).then(() => tx.delete(library.table("u"), "", "")));
    await time.sleep(400).then(() => burier.close());
  };
  await process();
  return { table, counting, db, process, bury };
}

/** The notification of a processed delete comes again. At a worker's first read, and then its second, the rest is cleared away. */
export async function notifyAgain(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const { table, counting, db, process, bury } = await withObserver(island);
  const buries = random.chance(0.5);
  const committedRuns = async () => (await db.list(library.table("runs"))).rows.length;
  for (const skip of [0, 1]) {
    await db.transaction((tx) => tx.set(table, "a", "", 0));
    await db.transaction((tx) => tx.delete(table, "a", ""));
    await time.sleep(20);
    const notifications = island.records(space.notifications);
    await process();
    if (buries) await bury();
    if (buries && random.chance(0.7)) await db.transaction((tx) => tx.notify(table, "a", "")).then(process);
    const runs = await committedRuns();
    for (const { row, column, value } of notifications) island.store.apply({ kind: "put", row, column, value });
    const wire = island.wire();
    const slow = await island.openPlainly({ lockTtlMs: 150 }, wire);
    const clearAway = async () => {
      if (!buries) return db.gc({ keepMs: 0 }).then(() => db.gc({ keepMs: 0 }));
      island.processOf(slow).pause(1200);
      await time.sleep(600).then(bury);
    };
    const end = ambush(island, wire, skip, clearAway, (call) => call.kind === "get" && call.row[0] === space.heads);
    await slow.startWorker([counting]);
    await db.settled();
    await (end() ?? assert(skip > 0, "the worker read no head"));
    await slow.close();
    assert.equal(await committedRuns(), runs, "a delete was processed twice");
  }
}

/** At each of an export's first three look-ups in turn, a processed delete is collected and its cell written again. No run is owed for it. */
export async function collectUnderExport(island: Island): Promise<void> {
  const { library, random } = island.world;
  const { table, db, process } = await withObserver(island);
  const wire = island.wire();
  const exporter = await island.openPlainly({}, wire);
  const isLookup = (call: Operation) => call.kind === "get" && call.row !== controlKey.row;
  for (let skip = 0; skip < 3; skip++) {
    await db.transaction((tx) => tx.delete(table, "a", ""));
    await process();
    const backup = library.exportBackup(exporter);
    await backup.next();
    const moveOn = async () => {
      await db.gc({ keepMs: 0 });
      await db.transaction((tx) => tx.set(table, "a", "", 0));
      if (random.chance(0.5)) await process();
    };
    const end = ambush(island, wire, skip, moveOn, isLookup);
    assert.doesNotMatch((await collect(backup)).join(""), /"kind":"ack"/);
    await (end() ?? assert(skip > 0, "the export looked nothing up"));
  }
}

/** A writer is held at one kind of call until each of five scans of its index's drop in turn. No entry outlives the drop. */
export async function dropUnderWriter(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const traits = random.chance(0.8) ? { ordered: false, optional: [] } : {};
  const [writerWire, wire] = [island.wire(traits), island.wire(traits)];
  const writer = await island.openPlainly({ commit: random.pick(["two-phase", "async"]) }, writerWire);
  const db = await island.openPlainly({}, wire);
  const kind = random.pick(["increment", "increment", "increment", "swap"]);
  for (let skip = 0; skip < 5; skip++) {
    const table: Table = library.table(`t${skip}`, { indexes: { by: ["n"] } });
    await writer.ensureIndexes(table);
    const tx = await writer.begin();
    tx.set(table, "a", "n", 1);
    let release = () => {};
    writerWire.holdOnce((call) => call.kind === kind, new Promise<void>((resolve) => (release = resolve)));
    const committing = okOrConflict(() => tx.commit());
    const letGo = () => {
      release();
      return committing;
    };
    await time.sleep(20);
    const end = ambush(island, wire, skip, letGo, (call) => call.kind === "scan");
    await db.dropIndex(table, "by");
    await (end() ?? letGo());
    writerWire.mend();
    await time.sleep(20);
    const heads = island.records(space.heads + indexMark).map((record) => decodeHead(record.value, cellOfKey(record)));
    const newest = heads.flatMap(({ writes }) => writeAt(writes, Infinity) ?? []);
    assert(!newest.some(({ change }) => isPut(change)), "an entry outlived its index");
    await db.gc({ keepMs: 0 });
  }
}
