import type { Database } from "percolator-kv";
import { exportBackup, restoreBackup } from "percolator-kv/admin";
import { expect } from "vitest";
import { accounts, collect, setBalances, things } from "../suite/site.js";
import { remove } from "./bank.js";
import { doing } from "./calls.js";
import { column, countRuns, register } from "./counting.js";
import { everyScene, type Stage, scene } from "./stage.js";

const ring = (db: Database, row: string) =>
  db.transaction((tx) => {
    tx.set(things, row, "rung", true);
    tx.notify(accounts, row, "balance");
  });

/** Takes the snapshot now, and gives a way to finish the export and to see what runs after a restore. */
async function beginExport(stage: Stage, exporter?: Database) {
  const backup = exportBackup(exporter ?? (await stage.client()));
  const lines = [(await backup.next()).value, (await backup.next()).value];
  return async () => {
    const restored = await stage.another().client();
    await restoreBackup(restored, [...lines, ...(await collect(backup))]);
    await register(restored, [countRuns]);
    return restored;
  };
}

everyScene("a restore owes just the weak notifications that were owed in the snapshot", async (stage) => {
  const db = await stage.client({ tuning: { headWrites: 2 } });
  await register(db, [countRuns]);
  await ring(db, "served before");
  await register(db, [countRuns]);
  await ring(db, "served after");
  const finish = await beginExport(stage);
  // These push the run that matters into history.
  for (let round = 0; round < 6; round++) {
    await ring(db, "rung after");
    await register(db, [countRuns]);
    await ring(db, "served after");
  }
  await setBalances(db, { "changed after": 1 });
  await register(db, [countRuns]);
  await ring(db, "left waiting");
  await db.transaction((tx) => tx.notify(accounts, "rung with no write", "balance"));

  expect(await column(await finish(), "runs")).toEqual({ "served before": 1, "served after": 1 });
});

scene("a backup holds a weak notification that lands after the snapshot, for a commit within it", async (stage) => {
  const [db, writer] = [await stage.client(), await stage.actor()];
  await register(db, [countRuns]);
  const notification = writer.wire.intercept(doing("put", "notifications"));
  const ringing = ring(writer.db, "wang");
  await notification.arrived;
  const finish = await beginExport(stage);
  await notification.release();
  await ringing;

  const restored = await finish();

  expect(await restored.transaction((tx) => tx.get(things, "wang", "rung"))).toBe(true);
  expect(await column(restored, "runs")).toEqual({ wang: 1 });
});

scene("a backup holds a weak notification on a later page that a run after the snapshot came by", async (stage) => {
  const [db, writer] = [await stage.client({ tuning: { pageRecords: 1 } }), await stage.client()];
  await register(db, [countRuns]);
  const early = await writer.begin();
  early.set(things, "early", "rung", true);
  early.notify(accounts, "wang", "balance");
  await ring(db, "wang");
  const finish = await beginExport(stage);
  await early.commit();
  await register(db, [countRuns]);

  expect(await column(await finish(), "runs")).toEqual({ wang: 1 });
});

everyScene("a backup holds a put and delete that were processed and collected during the export", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  for (const row of ["done", "owed"]) {
    await register(db, [countRuns]);
    await setBalances(db, { [row]: 1 });
    await remove(db, row);
  }
  await ring(db, "other");
  const finish = await beginExport(stage);
  await register(db, [countRuns]);
  await db.gc({ keepMs: 0 });
  expect((await stage.heads()).filter(({ cell }) => cell.table === "accounts")).toEqual([]);

  expect(await column(await finish(), "runs")).toEqual({ done: 1, owed: 1, other: 1 });
});

for (const isProcessed of [false, true]) {
  const next = isProcessed ? "processed" : "waiting";
  everyScene(`a backup owes no run for a delete whose ack is collected, with the next write ${next}`, async (stage) => {
    const [db, exporter] = [await stage.client(), await stage.actor()];
    await register(db, [countRuns]);
    await remove(db, "wang");
    await register(db, [countRuns]);
    const finish = await beginExport(stage, exporter.db);
    const asking = exporter.wire.intercept(doing("get", "notifications"));
    const restoring = finish();
    await asking.arrived;
    await db.gc({ keepMs: 0 });
    expect((await stage.heads()).map(({ cell }) => cell.table)).toEqual(["sums"]);
    await setBalances(db, { wang: 1 });
    if (isProcessed) await register(db, [countRuns]);
    await asking.release();

    expect(await column(await restoring, "runs")).toEqual({ wang: 1 });
  });
}

scene("a backup holds a weak notification that is served just as the export looks for it", async (stage) => {
  const [db, exporter] = [await stage.client(), await stage.actor()];
  await register(db, [countRuns]);
  await ring(db, "wang");
  const finish = await beginExport(stage, exporter.db);
  const looking = exporter.wire.intercept(doing("scan", "notifications"));
  const restoring = finish();
  await looking.arrived;
  await register(db, [countRuns]);
  await looking.release();

  expect(await column(await restoring, "runs")).toEqual({ wang: 1 });
});

scene("a backup holds a weak notification that was served after its snapshot, behind a newer run", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  await ring(db, "wang");
  const finish = await beginExport(stage);
  await register(db, [countRuns]);
  await setBalances(db, { wang: 1 });
  await register(db, [countRuns]);

  expect(await column(await finish(), "runs")).toEqual({ wang: 1 });
});
