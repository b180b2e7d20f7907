import assert from "node:assert/strict";
import { bucketOf } from "../../../src/base/hash.js";
import { Deferred } from "../../../src/base/listener.js";
import { cellAt } from "../../../src/encoding/cell.js";
import { reservationKey } from "../../../src/encoding/keys.js";
import { encodeJson } from "../../../src/encoding/record.js";
import type { Database, Table, Transaction } from "../../../src/index.js";
import { withOnePhase } from "../scenario.js";
import { collect } from "../tables.js";
import { add, codeOf, type Island, rowNames } from "./island.js";

/**
 * A distant client wants what a near one keeps changing. It gets through, nobody else is held up for long, and if it
 * dies on the way, no longer than by its locks.
 */
export async function outlastRival(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, elsewhere]: Table[] = [library.table("t"), library.table("u")];
  const traits = random.chance(0.5) ? { ordered: true, optional: withOnePhase } : {};
  const wire = island.wire(traits);
  const [far, near] = [await island.openPlainly({}, wire), await island.openPlainly({}, island.wire(traits))];
  const distant = await island.openPlainly({}, Object.assign(island.wire(traits), { delayMs: 25 }));
  wire.delayMs = 25;
  const fate = random.weighted({ lives: 6, dies: 2, hangs: 2 });
  const wishes: ((tx: Transaction) => Promise<unknown>)[] = [
    (tx) => add(tx, table, "hot"),
    (tx) => add(tx, table, "hot", "getForUpdate"),
    (tx) => Promise.all(["hot", ...rowNames(18)].map((row) => add(tx, table, row))),
    (tx) => collect(tx.scan(table)).then(() => tx.set(table, "sum", "", 0)),
    (tx) => tx.get(table, "hot", "").then(() => tx.set(table, "copy", "", 0)),
  ];
  // The large one is sure to need a reservation.
  const wish = fate === "lives" ? random.pick(wishes) : wishes[2];
  const locks = random.chance(0.3);
  let [isDone, commits] = [false, 0];
  const bustle = async () => {
    for (; !isDone; await time.sleep(20)) {
      assert(++commits < 600, `a distant client starves at ${wish}`);
      const tookMs = await island.took(() =>
        near.transaction((tx) => add(tx, table, "hot", locks ? "getForUpdate" : "get")),
      );
      assert(tookMs < 7000, `a rival of ${wish} waited ${tookMs} ms`);
    }
  };
  const lookOn = async () => {
    for (; !isDone; await time.sleep(200))
      assert((await island.took(() => near.transaction((tx) => add(tx, elsewhere, "a")))) < 50, "a bystander waited");
  };
  const died = new Promise<void>((resolve) => {
    wire.intercept = () => {
      if (fate !== "dies" || !island.store.peek(reservationKey)) return undefined;
      resolve();
      wire.silence();
      return new Promise(() => {});
    };
  });
  const hung = new Deferred<void>();
  const run = async (tx: Transaction) => {
    if (fate === "hangs" && island.store.peek(reservationKey)) await new Promise(() => hung.resolve());
    await wish(tx);
  };
  const work = [far.transaction(run)];
  const keepComing = async () => {
    for (await time.sleep(100); !isDone; await time.sleep(150)) work.push(far.transaction(run));
  };
  const company = fate === "lives" && random.pick(["stream", "stream", "client", "losses", "none"]);
  if (company === "stream") void keepComing();
  if (company === "client") work.push(distant.transaction(random.pick(wishes)));
  if (company === "losses") {
    island.excuse();
    wire.intercept = (batch) =>
      batch.some((call) => call.kind === "swap" && call.row === reservationKey.row) && random.chance(0.5)
        ? Promise.reject(wire.apply(batch) && new Error("injected fault"))
        : undefined;
  }
  const ending = Promise.race([Promise.all(work), hung.promise, died.then(() => time.sleep(100))]).finally(
    () => (isDone = true),
  );
  await Promise.all([ending, bustle(), lookOn()]);
  if (fate === "lives") await Promise.all(work);
  else {
    island.excuse();
    await time.sleep(20_000);
    await near.transaction((tx) => add(tx, table, "hot"));
    await time.sleep(50);
  }
  for (const client of [near, await island.openPlainly({}, island.wire(traits))])
    assert((await island.took(() => client.transaction((tx) => add(tx, table, "hot")))) < 300, "a reservation stayed");
}

/** A dead client has left a reservation. It holds back only those who want its cell, within their timeouts, and lapses. */
export async function meetReservation(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({ timeoutMs: 200 }, wire);
  const { id } = cellAt("t", "b", "");
  const isOfCell = random.chance(0.6);
  const what = isOfCell ? { cellHash: bucketOf(id, 2 ** 32) } : { ranges: [[id, cellAt("t", "c", "").id]] };
  island.store.apply({ kind: "put", ...reservationKey, value: encodeJson({ ...what, firstTs: 0, forMs: 3000 }) });
  const put = (row: string) => db.transaction((tx) => tx.set(table, row, "", 0));
  for (const row of "ac") assert((await island.took(() => put(row))) < 50, "a free cell was held back");
  const { requests } = wire;
  const lock = (rows: string) =>
    db.transaction((tx) => Promise.all([...rows].map((row) => tx.getForUpdate(table, row, ""))));
  for (const want of [() => put("b"), () => lock("b"), () => lock("ab")]) {
    const tookMs = await island.took(async () => assert.match(await codeOf(want), /^(ok|TIMEOUT)$/));
    assert(tookMs > 90 && tookMs < 700, `${want} took ${tookMs} ms`);
  }
  assert(wire.requests - requests < 600, "one who holds back keeps asking");
  await time.sleep(3000);
  for (const row of "bb") assert((await island.took(() => put(row))) < 50, "a reservation outlived its time");
}

/** One of several transactions on a hot cell misbehaves when it is run again. The others go on, and each counts once. */
export async function rerunOddly(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ tuning: { keptHeads: 8 } });
  const clients: Database[] = [db, await island.openPlainly()];
  await db.transaction((tx) => [..."abcdefghij"].map((column) => tx.set(table, "wide", column, 0)));
  await time.sleep(20);
  let hangs = 1;
  const oddity = random.pick<(tx: Transaction) => unknown>([
    () => hangs-- > 0 && time.sleep(6000),
    async (tx) => {
      for (let left = hangs-- > 0 ? 60 : 0; left > 0; left--) await tx.get(table, "none", `${left}`);
    },
    (tx) => tx.getForUpdate(table, "locked", ""),
    (tx) => tx.flush(),
    (tx) => tx.deleteRow(table, "wide").then(async () => assert(!(await tx.getRow(table, "wide")))),
    (tx) => Array.from({ length: 20 }, (_, at) => tx.set(table, "many", `${at}`, 0)),
    () => hangs-- > 0 && Promise.reject(new library.PercolatorError("CONFLICT", "It says so itself.")),
  ]);
  let runs = 0;
  const odd = db.transaction(
    async (tx) => {
      assert(++runs < 12, `it keeps being run again for ${oddity}`);
      await add(tx, table, "hot");
      await (runs === 1 ? time.sleep(random.pick([6, 30])) : oddity(tx));
    },
    { maxAttempts: random.pick([Infinity, Infinity, 12]) },
  );
  const loop = async (client: Database, rows: string[]) => {
    for (let count = 0; count < 3; count++) {
      const both = (tx: Transaction) => Promise.all(rows.map((row) => add(tx, table, row)));
      const tookMs = await island.took(() => client.transaction(both));
      assert(tookMs < 2500, `${oddity} held another up for ${tookMs} ms`);
    }
  };
  const wants = [["hot"], ["hot"], ["warm"], ["warm"], ["warm", "hot"]];
  await Promise.all([odd, ...wants.map((rows, at) => loop(clients[at === 0 ? random.integer(0, 1) : 0], rows))]);
  assert.deepEqual([await db.get(table, "hot", ""), await db.get(table, "warm", "")], [10, 9]);
  if (runs > 1 && /wide/.test(String(oddity))) assert.equal(await db.getRow(table, "wide"), undefined);
}

/** A lock that stays holds up only those who want its cell, and each of them only until its own timeout or signal. */
export async function waitForHolder(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ lockTtlMs: 600 });
  const owner = random.chance(0.5) ? db : await island.openPlainly({ lockTtlMs: 600 });
  const holder = await owner.begin();
  await add(holder, table, "held", "getForUpdate");
  if (random.chance(0.5)) await holder.flush();
  const both = (tx: Transaction) => Promise.all(["hot", "held"].map((row) => add(tx, table, row)));
  const cancel = new AbortController();
  time.after(100, () => cancel.abort());
  const waits = [
    codeOf(() => db.transaction(both, { timeoutMs: 1000 })),
    codeOf(() => db.transaction((tx) => add(tx, table, "held", "getForUpdate"), { timeoutMs: 300 })),
    codeOf(() => db.transaction(() => time.sleep(5000), { signal: cancel.signal })),
  ];
  const loop = async () => {
    for (let count = 0; count < 3; count++, await time.sleep(random.pick([0, 50])))
      assert((await island.took(() => db.transaction((tx) => add(tx, table, "hot")))) < 900, "a free cell was held up");
  };
  assert((await island.took(() => db.get(table, "held", ""))) < 200, "a read waited for a lock");
  const tookMs = await island.took(() => Promise.all([...waits, loop(), loop(), loop()]));
  assert.deepEqual([await Promise.all(waits), tookMs < 2800], [["TIMEOUT", "TIMEOUT", "ABORTED"], true]);
  const next = db.transaction((tx) => add(tx, table, "held", "getForUpdate"), { maxAttempts: 1 });
  await time.sleep(100);
  await holder.commit();
  await next;
  assert.deepEqual([await db.get(table, "hot", ""), await db.get(table, "held", "")], [9, 2]);
}

/** Transactions of one client share a contended cell, and some want a second, which is then locked. The others commit. */
export async function shareWithBlocked(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const [db, rival] = [await island.openPlainly({ timeoutMs: 5000 }, wire), await island.openPlainly()];
  // A scan that stops before both cells, or a page that only reads ahead to them.
  const [scans, lists] = [random.chance(0.75), random.chance(0.4)];
  if (scans) await rival.transaction((tx) => [...(lists ? "abc" : "abcdefg")].map((row) => tx.set(table, row, "", 0)));
  wire.delayMs = 5;
  const holder = await rival.begin();
  let [isLocked, runsLeft] = [false, random.pick([1, 1, 1, 3, 5])];
  const isDue = new Deferred<void>();
  const bustle = async () => {
    while (!isLocked) await rival.transaction((tx) => add(tx, table, "hot"));
  };
  const lock = async () => {
    await isDue.promise;
    await time.sleep(random.integer(0, 10));
    await holder.getForUpdate(table, "held", "");
    isLocked = true;
  };
  const addAll = (rows: string[]) => db.transaction((tx) => Promise.all(rows.map((row) => add(tx, table, row))));
  const blocked = [0, 1].map(() => codeOf(() => addAll(["hot", "held"])));
  const free = async (tx: Transaction) => {
    if (--runsLeft === 0) isDue.resolve();
    const reading = scans && (lists ? tx.list(table, { limit: 1 }) : collect(tx.scan(table, { limit: 1 })));
    await Promise.all([reading, add(tx, table, "hot")]);
  };
  const work = Promise.all([db.transaction(free), db.transaction(free)]);
  await Promise.all([bustle(), lock(), work.finally(() => isDue.resolve())]);
  await holder.rollback();
  await Promise.all(blocked);
}

/** Distant transactions share a cell, and one comes to need a second, which a near client keeps changing. None starves. */
export async function shareWithOutrun(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, other]: Table[] = [library.table("t"), library.table("u")];
  const traits = { ordered: true, optional: random.pick([withOnePhase, [], []]) };
  const wire = island.wire(traits);
  const [far, near] = [await island.openPlainly({}, wire), await island.openPlainly({}, island.wire(traits))];
  wire.delayMs = 25;
  const write = (tx: Transaction) => add(tx, other, "busy");
  const need = random.pick<(tx: Transaction) => unknown>([
    write,
    write,
    (tx) => tx.get(other, "busy", ""),
    (tx) => collect(tx.scan(other)),
    (tx) => tx.list(other, { limit: 1 }),
  ]);
  await near.transaction((tx) => ["a", "b"].map((row) => tx.set(other, row, "", 0)));
  const [neededFrom, busyFrom] = [random.chance(need === write ? 0.8 : 0.3) ? 1 : 2, random.pick([1, 2, 2, 2])];
  let [isDone, runs] = [false, 0];
  const bustle = async (busy: Table, row: string, isOn: () => boolean) => {
    for (; !isDone; await time.sleep(20)) if (isOn()) await near.transaction((tx) => add(tx, busy, row));
  };
  const needy = far.transaction(async (tx) => {
    ++runs;
    await add(tx, table, "hot");
    if (runs >= neededFrom) await need(tx);
  });
  const work = Promise.all([needy, ...[0, 1].map(() => far.transaction((tx) => add(tx, table, "hot")))]);
  await Promise.all([
    work.finally(() => (isDone = true)),
    bustle(table, "hot", () => runs < 2),
    bustle(other, "busy", () => runs >= busyFrom),
  ]);
  assert(runs <= (traits.optional.length > 0 ? 16 : 4), `it took ${runs} runs to ${need}`);
}

/** A page depends on its own rows, and not on those that were read ahead of it. */
export async function changeBeyondPage(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: { columns: ["n"], unique: random.chance(0.5) } } });
  const db = await island.openPlainly({ tuning: { pageRecords: random.pick([1, 2, 512]) } });
  await db.ensureIndexes(table);
  await db.transaction((tx) => [..."bdfh"].map((row) => tx.set(table, row, "n", row)));
  for (const isWithin of [false, true]) {
    const [index, reverse] = [random.pick(["by", undefined]), random.chance(0.5)];
    const tx = await db.begin();
    await tx.list(table, { index, reverse, limit: 2 });
    tx.set(library.table("u"), "", "", 0);
    const [within, beyond] = reverse ? ["fghi", "abcd"] : ["abcd", "fghi"];
    const row = random.pick([...(isWithin ? within : beyond)]);
    await db.transaction((other) => other.set(table, row, "n", row));
    assert.equal(await codeOf(() => tx.commit()), isWithin ? "CONFLICT" : "ok", `${row} of ${index}, ${reverse}`);
    if (!"bdfh".includes(row)) await db.transaction((other) => other.deleteRow(table, row));
  }

  // It sees the calls before it, awaited or not.
  const listing = { index: "by", limit: 3 };
  const [, page] = await db.transaction((tx) => Promise.all([tx.deleteRow(table, "h"), tx.list(table, listing)]));
  assert.deepEqual([page, page.cursor], [await db.list(table, listing), undefined]);
}
