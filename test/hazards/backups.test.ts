import { type Database, observer, table } from "percolator-kv";
import { exportBackup, restoreBackup } from "percolator-kv/admin";
import { expect, vi } from "vitest";
import { accounts, balances, collect, setBalances, things } from "../suite/site.js";
import { after, bank, before, remove, write } from "./bank.js";
import { doing, unlocking } from "./calls.js";
import { beginExport, column, countRuns, register, runsAfterRestoring, sums } from "./counting.js";
import { everyScene, type Stage, scene } from "./stage.js";

async function restoredFrom(stage: Stage, db: Database) {
  const restored = await stage.another().client();
  await restoreBackup(restored, await collect(exportBackup(db)));
  return restored;
}

scene("a backup holds an async commit whose owner died after acknowledging it", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await owner.db.transaction((tx) => write(tx, after));
  await death;

  const restored = await stage.another().client();
  await restoreBackup(restored, await collect(exportBackup(other)));

  expect(await balances(restored)).toEqual(after);
});

scene("a backup holds a weak notification that was served just after its snapshot", async (stage) => {
  const [db, exporter] = [await stage.client(), await stage.client()];
  await register(db, [countRuns]);
  await db.transaction((tx) => tx.notify(accounts, "wang", "balance"));
  const backup = exportBackup(exporter);
  const lines: string[] = [];
  while (exporter.stats().open === 0) {
    const { done, value } = await backup.next();
    expect(done).toBe(false);
    lines.push(value);
  }

  await register(db, [countRuns]);
  lines.push(...(await collect(backup)));
  const restored = await stage.another().client();
  await restoreBackup(restored, lines);
  await register(restored, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 1 });
  expect(await column(restored, "runs")).toEqual({ wang: 1 });
});

scene("a backup holds a table whose name starts with that of another", async (stage) => {
  const db = await bank(stage);
  const closed = table<{ balance: number }>("accounts.closed");
  await db.transaction((tx) => tx.set(closed, "zhao", "balance", 0));

  const restored = await restoredFrom(stage, db);

  expect(await balances(restored)).toEqual(before);
  expect(await restored.transaction((tx) => tx.get(closed, "zhao", "balance"))).toBe(0);
});

scene("a backup of a restored database has no change processed a second time", async (stage) => {
  const db = await bank(stage);
  await register(db, [countRuns]);

  const restoredTwice = await restoredFrom(stage, await restoredFrom(stage, db));
  await register(restoredTwice, [countRuns]);

  expect(await column(restoredTwice, "runs")).toEqual({ wang: 1, li: 1 });
});

scene(
  "a delete that one observer has yet to process is not processed again by another after a restore",
  async (stage) => {
    const db = await bank(stage);
    const lagging = observer("lagging", accounts, "balance", () => {});
    await register(db, [countRuns, lagging]);
    await remove(db, "wang");
    const worker = await db.startWorker([countRuns]);
    await stage.sleep(1000);
    await worker.close();
    expect(await column(db, "runs")).toEqual({ wang: 2, li: 1 });

    const restored = await restoredFrom(stage, db);
    await register(restored, [countRuns, lagging]);

    expect(await column(restored, "runs")).toEqual({ wang: 2, li: 1 });
  },
);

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

scene("a backup does not pair an observer's new version with the outputs of its old one", async (stage) => {
  const counting = (version: number) =>
    observer(countRuns.name, accounts, "balance", countRuns.handler, { version, outputs: [sums] });
  const db = await bank(stage);
  await register(db, [counting(1)]);
  const exporter = await stage.client();
  const open = exporter.snapshot.bind(exporter);
  // The exporter stalls once it has its first snapshot.
  vi.spyOn(exporter, "snapshot").mockImplementationOnce(async () => {
    const snapshot = await open();
    await register(db, [counting(2)]);
    return snapshot;
  });

  const restored = await restoredFrom(stage, exporter);
  await register(restored, [counting(2)]);

  expect(await column(restored, "runs")).toEqual({ wang: 1, li: 1 });
});

scene("the outputs that a restore leaves out count as deleted for their own observers", async (stage) => {
  const [db, doomed] = [await bank(stage), await stage.actor()];
  const first = observer(countRuns.name, accounts, "balance", countRuns.handler, { outputs: [sums] });
  const second = observer(countRuns.name, accounts, "balance", () => {}, { version: 2, outputs: [sums] });
  const mirror = observer("mirror", sums, "runs", (tx, { row, value = 0 }) => tx.set(things, "mirror", row, value));
  await register(db, [first, mirror]);
  void doomed.db.startWorker([second]);
  await doomed.die("before", doing("scan", "heads"));
  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });

  const restored = await restoredFrom(stage, db);
  await register(restored, [second, mirror]);

  expect(await restored.getRow(things, "mirror")).toEqual({ wang: 0, li: 0 });
});

scene("a backup keeps the types of the members of a set", async (stage) => {
  const db = await stage.client();
  const members = new Set([new Date(0), Number.POSITIVE_INFINITY]);
  await db.transaction((tx) => tx.set(things, "set", "members", members));

  const restored = await restoredFrom(stage, db);

  expect(await restored.get(things, "set", "members")).toEqual(members);
});

scene("a backup owes no run for a processed delete whose cell is written during the export", async (stage) => {
  const db = await bank(stage);
  await register(db, [countRuns]);
  await remove(db, "wang");
  await register(db, [countRuns]);

  const finish = await beginExport(await stage.client());
  await setBalances(db, { wang: 2 });

  expect(await runsAfterRestoring(stage, await finish())).toEqual({ wang: 2, li: 1 });
});

scene("a backup holds the ack of a cell that an older transaction has locked", async (stage) => {
  const db = await bank(stage);
  await register(db, [countRuns]);
  const tx = await db.begin();
  write(tx, after);
  await tx.flush();

  const lines = await collect(exportBackup(await stage.client()));
  await tx.rollback();

  expect(await runsAfterRestoring(stage, lines)).toEqual({ wang: 1, li: 1 });
});
