// Each scene fails on a fault that a review found. Where there is a flag, the scene passes with it off.
import { type Database, type Key, table } from "percolator-kv";
import { exportBackup, restoreBackup } from "percolator-kv/admin";
import { expect } from "vitest";
import { reservationKey } from "../../src/encoding/keys.js";
import { accounts, balances, codeOf, collect, setBalances } from "../suite/site.js";
import { addTo, after, bank, bury, remove, writing } from "./bank.js";
import { doing, locking } from "./calls.js";
import { column, countRuns, register } from "./counting.js";
import { atomicScene, deadAfterMs, everyScene, type Stage, scene } from "./stage.js";

const now = { keepMs: 0 };
const burier = { retentionMs: undefined, tuning: { deadCells: 1 } };

/** Spoils the record's checksum, and gives a way to mend it. */
async function damage(stage: Stage, { row, column, value }: Key & { value: Uint8Array }) {
  const put = (bytes: Uint8Array) => stage.store.run("percolator", [{ kind: "put", row, column, value: bytes }]);
  await put(value.with(-1, (value.at(-1) as number) ^ 1));
  return () => put(value);
}

async function buryDead(stage: Stage) {
  const db = await stage.client(burier);
  await db.transaction((tx) => collect(tx.scan(accounts)));
  await stage.sleep(4000);
  await db.close();
}

/** Takes the snapshot, and gives a way to get the whole backup. */
async function beginExport(db: Database) {
  const backup = exportBackup(db);
  const lines = [(await backup.next()).value, (await backup.next()).value];
  return async () => [...lines, ...(await collect(backup))];
}

async function runsAfterRestoring(stage: Stage, lines: string[]) {
  const restored = await stage.another().client();
  await restoreBackup(restored, lines);
  await register(restored, [countRuns]);
  return column(restored, "runs");
}

for (const isLineHeld of [false, true]) {
  scene(`an aborted async commit that damage held up stays dead (line held: ${isLineHeld})`, async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor({ commit: "async" })];
    const cancel = new AbortController();
    const tx = await writing(owner.db, after, { signal: cancel.signal });
    const [primary, secondary] = ["wang", "li"].map((row) => owner.wire.intercept(locking(row)));
    const commit = codeOf(tx.commit());
    await Promise.all([primary.release(), secondary.arrived]);
    cancel.abort();
    expect(await commit).toBe("ABORTED");
    await stage.sleep(deadAfterMs);
    await secondary.land();
    expect(await stage.lockedRows()).toEqual(["li"]);

    const snapshot = await db.snapshot();
    const mend = await damage(stage, (await stage.records("heads"))[0]);
    await db.gc(now);
    expect((await stage.control()).unresolved).toEqual([tx.startTs]);
    await mend();
    if (!isLineHeld) await snapshot.close();
    // At the same line it leaves `unresolved` as it is, but no longer spares the primary and its fence.
    await db.gc(now);
    await snapshot.close();
    await Promise.all([primary.land(), secondary.land()]);

    expect(await balances(db)).toEqual({});
  });
}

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
      void collector.db.gc(now).catch(() => {});
      await collector.die("before", doing("scan", "graves"));
      expect((await stage.heads()).filter(({ cell }) => cell.table === accounts.name)).toEqual([]);
      exporter.process.freeze();
      await stage.sleep(deadAfterMs);
      await late.transaction((tx) => tx.delete(table("others"), "other", "text"));
      await stage.sleep(4000);
      exporter.process.thaw();

      expect(await runsAfterRestoring(stage, await finish())).toEqual({ wang: 2 });
    },
  );
}

for (const isWritten of [false, true]) {
  everyScene(`a backup owes no run for a delete from before the observer (written: ${isWritten})`, async (stage) => {
    const db = await stage.client();
    await setBalances(db, { wang: 1 });
    await remove(db, "wang");
    await stage.rest();
    await register(db, [countRuns]);
    expect(await column(db, "runs")).toEqual({});

    const finish = await beginExport(await stage.client());
    if (isWritten) await setBalances(db, { wang: 2 });

    expect(await runsAfterRestoring(stage, await finish())).toEqual({});
  });
}

for (const isRestored of [false, true]) {
  scene(`asking for an index that is ready writes nothing (restored: ${isRestored})`, async (stage) => {
    const people = table<{ city: string }>("people", { indexes: { byCity: ["city"] } });
    const [source, db] = [await stage.another().client(), await stage.client()];
    await source.ensureIndexes(people);
    await source.transaction((tx) => tx.set(people, "li", "city", "Oslo"));
    if (isRestored) await restoreBackup(db, await collect(exportBackup(source)));
    else await db.ensureIndexes(people);
    const reader = await stage.actor();
    reader.wire.refuses = ({ kind }) => kind === "put" || kind === "swap";

    await reader.db.ensureIndexes(people);
  });
}

scene("a collector that meets a timestamp from its future stops", async (stage) => {
  const db = await bank(stage);
  await bury(db, "wang");
  await db.close();

  stage.lostTimestamps = 18;

  expect(await codeOf((await stage.client()).gc(now))).toBe("CORRUPT");
});

for (const isUnheard of [false, true]) {
  atomicScene(`a client that closes as it reserves holds nobody back (unheard: ${isUnheard})`, async (stage) => {
    await bank(stage);
    const slow = await stage.actor({ roundTripMs: 40, timeoutMs: 2000 });
    const rival = await stage.client({ roundTripMs: 5 });
    let isDone = false;
    const contest = (async () => {
      while (!isDone) await rival.transaction((tx) => addTo(tx, "wang", 1));
    })();
    const reserving = slow.wire.intercept((call) => call.kind === "put" && call.row === reservationKey.row);
    const ending = codeOf(slow.db.transaction((tx) => addTo(tx, "wang", 1)));
    // Its answer is then on the way, and as quick as any.
    await reserving.release();
    while (!isUnheard && slow.db.stats().reservations === 0) await stage.sleep(1);

    await slow.db.close();

    await stage.sleep(50);
    isDone = true;
    expect(await stage.msTaken(() => contest)).toBeLessThan(100);
    expect(await ending).toBe("CLOSED");
  });
}
