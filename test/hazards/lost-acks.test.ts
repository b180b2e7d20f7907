import type { Database } from "percolator-kv";
import { exportBackup } from "percolator-kv/admin";
import { expect } from "vitest";
import { systemMark } from "../../src/encoding/cell.js";
import { accounts, collect, setBalances, things } from "../suite/site.js";
import { remove } from "./bank.js";
import { burier, buryDead } from "./burying.js";
import type { Match } from "./calls.js";
import { countRuns, register } from "./counting.js";
import { deadAfterMs, everyScene, type Stage } from "./stage.js";

// An export finds a delete in a grave, and no ack that names it. The cell's next write must not pass for that delete.

async function deleteAndProcess(db: Database) {
  await remove(db, "wang");
  await register(db, [countRuns]);
}

async function withBuriedDelete(stage: Stage) {
  const db = await stage.client();
  await register(db, [countRuns]);
  await deleteAndProcess(db);
  await buryDead(stage);
  return db;
}

/** Takes a snapshot, and lets burial pass it after `meanwhile`. Gives a way to finish, which gives the backup's acks. */
async function beginExport(stage: Stage, db: Database, meanwhile?: () => Promise<void>) {
  const exporter = await stage.actor();
  const backup = exportBackup(exporter.db);
  await backup.next();
  await backup.next();
  await meanwhile?.();
  await db.transaction((tx) => tx.delete(things, "other", "x"));
  exporter.process.freeze();
  await stage.sleep(deadAfterMs);
  await buryDead(stage, meanwhile ? [accounts] : [things]);
  exporter.process.thaw();
  await stage.sleep(deadAfterMs);
  return async () => (await collect(backup)).filter((line) => JSON.parse(line).kind === "ack");
}

const removing =
  (space: "h" | "g", what: "cell" | "ack"): Match =>
  (call) =>
    call.kind === "remove" &&
    call.row.startsWith(space + (what === "cell" ? "accounts" : systemMark)) &&
    call.row.endsWith("wang");

const collections: Record<string, [before: (db: Database, stage: Stage) => Promise<void>, heldAt: Match]> = {
  "its ack is collected before its grave": [async () => {}, removing("g", "cell")],
  "a later delete is collected before its ack": [deleteAndProcess, removing("h", "ack")],
  "its ack is collected before the grave of an earlier one": [
    async (db, stage) => {
      await deleteAndProcess(db);
      const first = await stage.actor(burier);
      await first.db.transaction((tx) => collect(tx.scan(accounts)));
      while ((await stage.heads()).some(({ cell }) => cell.table === "accounts")) await stage.sleep(20);
      first.process.freeze();
    },
    removing("g", "ack"),
  ],
};

for (const [name, [before, heldAt]] of Object.entries(collections)) {
  everyScene(`a backup owes no run for a buried delete if ${name}`, async (stage) => {
    const db = await withBuriedDelete(stage);
    const collector = await stage.actor({ tuning: { pageRecords: 1 } });
    await before(db, stage);
    const finish = await beginExport(stage, db);
    const removal = collector.wire.intercept(heldAt);
    const collecting = collector.db.gc({ keepMs: 0 });
    await removal.arrived;
    await setBalances(db, { wang: 1 });

    expect(await finish()).toEqual([]);
    await Promise.all([removal.release(), collecting]);
  });
}

everyScene("nor if a weak notification has replaced its ack", async (stage) => {
  const db = await withBuriedDelete(stage);
  await db.transaction((tx) => tx.notify(accounts, "wang", "balance"));
  await register(db, [countRuns]);
  const finish = await beginExport(stage, db);
  await setBalances(db, { wang: 1 });

  expect(await finish()).toEqual([]);
});

everyScene("an export fails if a collected ack may have been that of a delete below later writes", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  await remove(db, "wang");
  await db.gc({ keepMs: 0 });
  const finish = await beginExport(stage, db, () => deleteAndProcess(db));

  await expect(finish()).rejects.toThrow("whether a delete of");
});
