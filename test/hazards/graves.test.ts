import type { Transaction } from "percolator-kv";
import { cellHistory, check, exportBackup, restoreBackup } from "percolator-kv/admin";
import { expect, test } from "vitest";
import { cellOfKey } from "../../src/encoding/cell.js";
import { encodeControl } from "../../src/encoding/control-record.js";
import { encodeHead } from "../../src/encoding/head-record.js";
import { controlKey } from "../../src/encoding/keys.js";
import { recordReader } from "../../src/encoding/record.js";
import { accounts, balances, balancesIn, codeOf, collect, setBalances, things } from "../suite/site.js";
import { after, balance, balanceNow, bank, before, bury, lockBalance, remove, write, writing } from "./bank.js";
import { burier, buryBehind, buryDead } from "./burying.js";
import { committing, doing, locking, reading, unlocking } from "./calls.js";
import { beginExport, column, countRuns, register, runsAfterRestoring } from "./counting.js";
import { atomicScene, deadAfterMs, everyScene, play, scene } from "./stage.js";

everyScene("every past snapshot reads as it did, through burials and new heads", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 2, inlineBytes: 40 } });
  const read = async (at?: number) => {
    await using snapshot = await db.snapshot({ at });
    const cells = [collect(snapshot.scan(things)), collect(snapshot.scan(things, { reverse: true, limit: 3 }))];
    const seen = await Promise.all([...cells, snapshot.getRow(things, "b"), snapshot.get(things, "b", "y")]);
    return { at: snapshot.ts, seen };
  };
  const past: Awaited<ReturnType<typeof read>>[] = [];
  const change = async (fn: (tx: Transaction) => unknown) => past.push(await db.transaction(fn).then(() => read()));
  for (const rows of ["abcde", "bd", "be"]) {
    for (const value of [rows, rows.repeat(30)])
      await change((tx) => [...rows].map((row) => ["x", "y"].map((name) => tx.set(things, row, name, value))));
    await change((tx) => Promise.all([...rows.replace("c", "")].map((row) => tx.deleteRow(things, row))));
    await buryDead(stage);
    expect((await stage.heads()).map(({ cell }) => cell.row)).toEqual(["c", "c"]);
  }
  await change((tx) => tx.set(things, "b", "y", "again"));

  const oldest = await db.snapshot({ at: past[0].at });
  await db.gc({ keepMs: 0 });
  for (const then of past) expect(await read(then.at)).toEqual(then);
  expect(await check(db)).toMatchObject({ messages: [] });
  const { versions } = await cellHistory(db, { table: "things", row: "b", column: "y" });
  expect((await collect(versions)).map(({ change }) => change[0]).join("")).toBe("pdppdppdpp");

  await oldest.close();
  await db.gc({ keepMs: 0 });
  expect(await stage.records("graves", "history")).toEqual([]);
  expect(await stage.records("data")).toHaveLength(2);
});

scene("a long value that only a grave names is kept for the snapshots that see it", async (stage) => {
  const db = await stage.client();
  await db.transaction((tx) => tx.set(things, "long", "text", "x".repeat(5000)));
  const first = await db.snapshot();
  await first.close();
  await db.transaction((tx) => tx.delete(things, "long", "text"));
  await buryDead(stage);
  expect(await stage.heads()).toEqual([]);
  const past = await db.snapshot({ at: first.ts });

  await db.gc({ keepMs: 0 });

  expect(await past.get(things, "long", "text")).toHaveLength(5000);
});

everyScene("a long transaction holds the line, and one that counted as dead still reads and commits", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor()];
  const tx = await owner.db.begin();
  await remove(db, "li");
  await buryDead(stage);
  expect(await stage.head("li")).toBeDefined();

  await buryBehind(stage, owner, db, "wang");
  owner.process.thaw();

  expect(await tx.get(accounts, "zhao", "balance")).toBeUndefined();
  write(tx, { zhao: 1 });
  await tx.commit();
  expect(await balances(db)).toEqual({ zhao: 1 });
});

const uses = {
  "writes it": async (tx: Transaction) => write(tx, { zhao: 1, li: 1 }),
  "read it": async (tx: Transaction) => write(tx, { zhao: await balance(tx, "li") }),
  "scanned it": async (tx: Transaction) => write(tx, { zhao: (await balancesIn(tx)).li }),
};
for (const [name, use] of Object.entries(uses)) {
  everyScene(`a delete that was buried still conflicts with a transaction that ${name}`, async (stage) => {
    const [db, owner] = [await bank(stage), await stage.actor()];
    const tx = await owner.db.begin();
    await buryBehind(stage, owner, db, "li");
    owner.process.thaw();

    await use(tx);

    expect(await codeOf(tx.commit())).toBe("CONFLICT");
    expect(await balances(db)).toEqual({ wang: 100 });
  });
}

everyScene("a locking read sees a delete that was buried", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor()];
  const tx = await owner.db.begin();
  await buryBehind(stage, owner, db, "li");
  owner.process.thaw();

  expect(await lockBalance(tx, "li")).toBeUndefined();
  await tx.rollback();
});

scene("an async commit over a buried delete is not recovered", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor({ commit: "async" })];
  const tx = await writing(owner.db, { li: 1 });
  await buryBehind(stage, owner, db, "li");
  owner.process.thaw();
  void tx.commit();
  await owner.die("after", locking("li"));
  await stage.sleep(deadAfterMs);

  expect(await balances(db)).toEqual({ wang: 100 });
});

for (const isPutBack of [false, true]) {
  scene(`a secondary is rolled forward from a buried primary (lock put back: ${isPutBack})`, async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor()];
    const prewrite = owner.wire.intercept(locking("wang"));
    void owner.db.transaction((tx) => {
      write(tx, { wang: 70 });
      tx.set(accounts, "zhao", "far", 80);
    });
    await Promise.all([prewrite.release(), owner.die("after", unlocking("wang"))]);
    await stage.sleep(deadAfterMs);
    await remove(await stage.client(burier), "wang");
    await stage.sleep(4000);
    expect([await stage.head("wang"), await stage.lockedRows()]).toEqual([undefined, ["zhao"]]);

    if (isPutBack) await prewrite.land();

    expect(await db.transaction((tx) => tx.get(accounts, "zhao", "far"))).toBe(80);
    expect(await balances(db)).toEqual({ zhao: 80 });
    expect(await stage.lockedRows()).toEqual([]);
  });
}

for (const commit of ["two-phase", "async"] as const) {
  scene(`locks that late duplicates put back revive no buried cell (${commit})`, async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor({ commit })];
    const prewrites = ["wang", "li"].map((row) => owner.wire.intercept(locking(row)));
    await Promise.all([setBalances(owner.db, after), ...prewrites.map((prewrite) => prewrite.release())]);
    await stage.rest();
    await buryBehind(stage, owner, db, "wang", "li");

    for (const prewrite of prewrites) await prewrite.land();

    expect(await balances(db)).toEqual({});
    expect(await stage.lockedRows()).toEqual([]);
  });
}

scene("an owner does not commit a lock that was put back over its buried fence", async (stage) => {
  const [db, owner] = [await stage.client(), await stage.actor()];
  const prewrite = owner.wire.intercept(locking("wang"));
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = codeOf((await writing(owner.db, after)).commit());
  await prewrite.release();
  await commitPoint.arrived;
  owner.process.freeze();
  await stage.sleep(deadAfterMs);
  await setBalances(db, { wang: 1, li: 1 });
  await buryBehind(stage, owner, db, "wang");
  await prewrite.land();

  await commitPoint.release();
  owner.process.thaw();

  expect(await commit).not.toBe("ok");
  expect(await balances(db)).toEqual({ li: 1 });
});

atomicScene("an unanswered step is known by its buried write, and its duplicate revives nothing", async (stage) => {
  const [db, owner] = [await stage.client(), await stage.actor()];
  const step = owner.wire.intercept(committing("wang"));
  const commit = codeOf(setBalances(owner.db, { wang: 70 }));
  await step.land();
  await buryBehind(stage, owner, db, "wang");

  await step.land();
  await step.fail();
  owner.process.thaw();

  expect([await commit, owner.db.stats().retries]).toEqual(["ok", 0]);
  expect(await balances(db)).toEqual({});
});

scene("db.outcome finds a commit whose head was buried twice", async (stage) => {
  const [db, owner] = [await stage.client(), await stage.actor({ timeoutMs: 1000 })];
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = (await writing(owner.db, { wang: 70 })).commit().catch((error) => error);
  await commitPoint.land();
  owner.wire.connected = false;
  const { transaction } = await commit;
  for (const _ of [1, 2]) await bury(db, "wang").then(() => buryBehind(stage, owner, db, "wang"));

  expect(await db.outcome(transaction)).toBe("committed");
});

scene("a head that is written during its burial stays", async (stage) => {
  const [db, other] = [await bank(stage), await stage.actor(burier)];
  const removal = other.wire.intercept(doing("remove", "heads"));
  await remove(other.db, "li");
  await removal.arrived;
  await setBalances(db, { li: 1 });
  await removal.release();

  expect(await balances(db)).toEqual({ wang: 100, li: 1 });
  await buryBehind(stage, other, db, "li");
  expect(await check(db)).toMatchObject({ messages: [] });
});

everyScene("a delete is buried only once its observer has seen it, and its ack follows", async (stage) => {
  const db = await stage.client(burier);
  await register(db, [countRuns]);
  await setBalances(db, { wang: 1 });
  await remove(db, "wang");
  await buryDead(stage);
  expect(await stage.head("wang")).toBeDefined();

  await register(db, [countRuns]);
  await stage.sleep(4000);

  expect((await stage.heads()).map(({ cell }) => cell.table)).toEqual(["sums"]);
  await setBalances(db, { wang: 2 });
  await register(db, [countRuns]);
  expect(await column(db, "runs")).toEqual({ wang: 2 });
});

scene("a run that falls below the line does not process a buried delete again", async (stage) => {
  const [db, writer, worker] = [await bank(stage), await stage.actor(), await stage.actor()];
  await register(db, [countRuns]);
  const notification = writer.wire.intercept(doing("put", "notifications"));
  await Promise.all([remove(writer.db, "wang"), notification.release()]);
  await register(db, [countRuns]);
  await buryDead(stage);
  // This run finds no write, so its ack names none.
  await db.transaction((tx) => tx.notify(accounts, "wang", "balance"));
  await register(db, [countRuns]);

  await notification.land();
  const read = worker.wire.intercept(reading("wang"));
  await worker.db.startWorker([countRuns]);
  await read.arrived;
  worker.process.freeze();
  await stage.sleep(deadAfterMs);
  await db.transaction((tx) => tx.delete(things, "other", "text"));
  await buryDead(stage);
  await read.release();
  worker.process.thaw();
  await db.settled();

  expect(await column(db, "runs")).toEqual({ wang: 3, li: 1 });
});

for (const isWeak of [false, true]) {
  everyScene(`a backup owes a run whose ack was buried after its snapshot (weak: ${isWeak})`, async (stage) => {
    const [db, exporter] = [await stage.client(), await stage.actor()];
    await register(db, [countRuns]);
    await setBalances(db, { wang: 1 });
    await remove(db, "wang");
    if (isWeak) {
      await register(db, [countRuns]);
      await db.transaction((tx) => tx.notify(accounts, "wang", "balance"));
    }
    const backup = exportBackup(exporter.db);
    const lines = [(await backup.next()).value, (await backup.next()).value];
    exporter.process.freeze();
    await register(db, [countRuns]);
    await stage.sleep(deadAfterMs);
    await buryDead(stage);
    expect(await stage.records("graves")).toHaveLength(2);
    exporter.process.thaw();

    const restored = await stage.another().client();
    await restoreBackup(restored, [...lines, ...(await collect(backup))]);
    await register(restored, [countRuns]);

    expect(await column(restored, "runs")).toEqual({ wang: isWeak ? 2 : 1 });
  });
}

everyScene("a backup owes the run of a delete that is buried during the export", async (stage) => {
  const [db, exporter] = [await stage.client(), await stage.actor()];
  await register(db, [countRuns]);
  await setBalances(db, { wang: 1 });
  await remove(db, "wang");
  const first = await stage.client({ ...burier, tuning: { deadCells: 1, burialDelayMs: 3000 } });
  await balanceNow(first, "wang");
  const backup = exportBackup(exporter.db);
  const lines = [(await backup.next()).value, (await backup.next()).value];
  await register(db, [countRuns]);
  // It buries at a line that is not above the snapshot, so the export's scan has no reason to look in the graves.
  await stage.sleep(4000);
  await first.close();
  expect(await stage.records("graves")).toHaveLength(1);
  const asking = exporter.wire.intercept(reading("wang"));
  const rest = collect(backup);
  await asking.arrived;
  await remove(db, "li");
  await register(db, [countRuns]);
  await buryBehind(stage, exporter, db);
  await asking.release();
  exporter.process.thaw();

  const restored = await stage.another().client();
  await restoreBackup(restored, [...lines, ...(await rest)]);
  await register(restored, [countRuns]);

  expect(await column(restored, "runs")).toEqual({ wang: 1 });
});

everyScene("an export holds a table that was buried after its snapshot", async (stage) => {
  const [db, exporter] = [await bank(stage), await stage.actor()];
  const listing = exporter.wire.intercept(
    (call) => doing("scan", "heads")(call) && "keysOnly" in call && call.keysOnly,
  );
  const lines = collect(exportBackup(exporter.db));
  await listing.arrived;
  await buryBehind(stage, exporter, db, ...Object.keys(before));
  await listing.release();
  exporter.process.thaw();

  expect((await lines).filter((line) => line.includes('"balance"'))).toHaveLength(2);
});

scene("a secondary lock fails the checksum of format 1", async (stage) => {
  const tx = await writing(await stage.client(), after);
  await tx.flush();

  const [li, wang] = (await stage.records("heads")).map(
    (head) => () => recordReader(head.value, String, cellOfKey(head).seed),
  );
  expect(li).toThrow("checksum");
  expect(wang).not.toThrow();
});

test("recovery hides from format 1 a secondary lock that it placed after the raise", () =>
  play(false, async (stage) => {
    const [db, owner] = [await bank(stage), await stage.actor({ commit: "async" })];
    const value = encodeControl({ ...(await stage.control()), oldLocksBelow: 1 });
    void (await writing(owner.db, after)).commit();
    await owner.die("after", locking("li"));
    const [{ cell, ...head }] = await stage.heads();
    await stage.store.run("percolator", [
      { kind: "put", ...controlKey, value },
      { kind: "put", ...cell.key, value: encodeHead(head, cell, 1) },
    ]);

    expect(await balanceNow(db, "wang")).toBe(70);

    expect(await stage.lockedRows()).toEqual(["li"]);
    const [li] = await stage.records("heads");
    expect(() => recordReader(li.value, String, cell.seed)).toThrow("checksum");
    expect(await balances(db)).toEqual(after);
  }));

test("recovery completes an async commit of one cell in a store that was raised", () =>
  play(false, async (stage) => {
    const [db, owner] = [await bank(stage), await stage.actor({ commit: "async" })];
    const value = encodeControl({ ...(await stage.control()), oldLocksBelow: 1 });
    void (await writing(owner.db, { wang: 70 })).commit();
    await owner.die("after", locking("wang"));
    await stage.store.run("percolator", [{ kind: "put", ...controlKey, value }]);

    expect(await balanceNow(db, "wang")).toBe(70);
  }));

test("an unordered store that was raised buries nothing until its old locks are cleared", () =>
  play(false, async (stage) => {
    const db = await bank(stage);
    const value = encodeControl({ ...(await stage.control()), oldLocksBelow: undefined });
    await stage.store.run("percolator", [{ kind: "put", ...controlKey, value }]);
    await remove(db, "li");
    await buryDead(stage);
    expect(await stage.records("graves")).toEqual([]);

    await db.gc({ keepMs: 0 });
    await remove(db, "wang");
    await buryDead(stage);

    expect(await stage.records("graves")).toHaveLength(1);
  }));

scene("a fence above the line keeps its dead head from burial", async (stage) => {
  const db = await bank(stage);
  await remove(await stage.client({ ...burier, tuning: { deadCells: 1, burialDelayMs: 6000 } }), "wang");
  await stage.rest();
  const owner = await stage.actor();
  await balances(owner.db);
  const prewrite = owner.wire.intercept(locking("wang"));
  const commit = codeOf((await writing(owner.db, after)).commit());
  await prewrite.arrived;
  owner.process.freeze();
  await stage.sleep(4000);
  expect(await balanceNow(db, "li")).toBe(before.li);
  await stage.sleep(3000);

  await prewrite.release();
  owner.process.thaw();

  expect([await commit, await balances(db)]).toEqual(["CONFLICT", { li: before.li }]);
});

scene("a client that dies before it fills a grave loses no history", async (stage) => {
  const db = await bank(stage);
  const first = await db.snapshot();
  await first.close();
  const sexton = await stage.actor(burier);
  await remove(sexton.db, "li");
  await sexton.die("before", doing("swap", "graves"));

  expect(await balancesIn(await db.snapshot({ at: first.ts }))).toEqual(before);
});

for (const hasOldGrave of [false, true]) {
  everyScene(
    `a backup owes a delete that is collected during the export (old grave: ${hasOldGrave})`,
    async (stage) => {
      const [db, exporter, collector] = [await stage.client(), await stage.actor(), await stage.actor()];
      await register(db, [countRuns]);
      await setBalances(db, { wang: 1 });
      await remove(db, "wang");
      await register(db, [countRuns]);
      if (hasOldGrave) await buryDead(stage);
      await setBalances(db, { wang: 2 });
      await remove(db, "wang");
      const late = await stage.client(burier);
      await stage.sleep(2000);

      const finish = await beginExport(exporter.db);
      await register(db, [countRuns]);
      expect(await column(db, "runs")).toEqual({ wang: 2 });
      // The pass takes the head with the second delete, and has yet to come to the grave with the first.
      void collector.db.gc({ keepMs: 0 }).catch(() => {});
      await collector.die("before", doing("scan", "graves"));
      expect((await stage.heads()).filter(({ cell }) => cell.table === accounts.name)).toEqual([]);
      exporter.process.freeze();
      await stage.sleep(deadAfterMs);
      await late.transaction((tx) => tx.delete(things, "other", "text"));
      await stage.sleep(4000);
      exporter.process.thaw();

      expect(await runsAfterRestoring(stage, await finish())).toEqual({ wang: 2 });
    },
  );
}

scene("a client that was held up does not move the line of burial back", async (stage) => {
  const [db, late] = [await bank(stage), await stage.actor(burier)];
  await remove(late.db, "li");
  await stage.rest();
  late.process.freeze();
  await setBalances(db, { wang: 70 });
  const past = await db.snapshot();
  await past.close();
  await buryBehind(stage, late, db, "wang");

  late.process.thaw();
  await stage.sleep(4000);

  expect(await balance(await db.snapshot({ at: past.ts }), "wang")).toBe(70);
});

scene(
  "a read does not lose sight of flushed writes when their primary is put back over its buried fence",
  async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor()];
    const prewrite = owner.wire.intercept(locking("wang"));
    const tx = await writing(owner.db, after);
    await Promise.all([tx.flush(), prewrite.release()]);
    owner.process.freeze();
    await stage.sleep(deadAfterMs);
    await setBalances(db, { wang: 1, li: 1 });
    await buryBehind(stage, owner, db, "wang");
    await prewrite.land();

    owner.process.thaw();

    expect(await balance(tx, "li").catch(({ code }) => code)).toBe("CONFLICT");
  },
);
