import { type Database, observer, table } from "percolator-kv";
import { expect } from "vitest";
import { exportBackup, restoreBackup } from "../../src/admin/index.js";
import { controlKey } from "../../src/encoding/keys.js";
import { accounts, codeOf, collect, setBalances, things } from "../suite/site.js";
import { bank, remove } from "./bank.js";
import { nth, unlocking } from "./calls.js";
import { scene } from "./stage.js";

const counting = observer("count", accounts, "balance", async (tx, { row }) => {
  tx.set(things, "runs", row, Number((await tx.get(things, "runs", row)) ?? 0) + 1);
});
const runsIn = (db: Database) => db.transaction((tx) => tx.getRow(things, "runs"));

async function processedBackup(stage) {
  const db = await bank(stage.another());
  const worker = await db.startWorker([counting]);
  await db.settled();
  await worker.close();
  return collect(exportBackup(db));
}

scene("a restore that fails leaves the observer of a worker that started meanwhile", async (stage) => {
  const lines = await processedBackup(stage);
  const [restorer, application] = [await stage.client(), await stage.client()];
  async function* truncated() {
    await application.startWorker([counting]);
    yield* lines.slice(0, -1);
  }
  expect(await codeOf(restoreBackup(restorer, truncated()))).toBe("INVALID_ARGUMENT");
  await setBalances(application, { wang: 1 });
  await application.settled();
  expect(await runsIn(application)).toEqual({ wang: 1 });
});

scene("a late undo of a failed restore leaves the observer of the next", async (stage) => {
  const lines = await processedBackup(stage);
  const [first, db] = [await stage.actor(), await stage.client()];
  const undo = first.wire.intercept(nth(2, (call) => call.kind === "swap" && call.row === controlKey.row));
  const failing = codeOf(restoreBackup(first.db, lines.slice(0, -1)));
  await undo.arrived;
  await restoreBackup(db, lines);
  await undo.release();
  expect(await failing).toBe("INVALID_ARGUMENT");
  await db.startWorker([counting]);
  await db.settled();
  expect(await runsIn(db)).toEqual({ wang: 1, li: 1 });
});

scene("a restore whose outcome is unknown keeps its observers", async (stage) => {
  const lines = await processedBackup(stage);
  const [restorer, db] = [await stage.actor(), await stage.client()];
  const commitPoint = restorer.wire.intercept(unlocking("li"));
  const restoring = codeOf(restoreBackup(restorer.db, lines));
  await commitPoint.land();
  restorer.wire.connected = false;
  await commitPoint.fail();
  while (restorer.db.stats().unknownCommits === 0) await stage.sleep(100);
  restorer.wire.connected = true;
  expect(await restoring).toBe("COMMIT_UNKNOWN");

  await db.startWorker([counting]);
  await db.settled();

  expect(await runsIn(db)).toEqual({ wang: 1, li: 1 });
});

scene("a restore builds an index over the heads that a failed one has left", async (stage) => {
  const people = table<{ city: string }>("people", { indexes: { byCity: ["city"] } });
  const [source, db] = [await stage.another().client(), await stage.client()];
  await source.ensureIndexes(people);
  await source.transaction((tx) => tx.set(people, "li", "city", "Oslo"));
  const failed = await db.begin();
  failed.set(people, "li", "city", "Oslo");
  await failed.flush();
  await failed.rollback();

  await restoreBackup(db, await collect(exportBackup(source)));

  expect((await db.find(people, "byCity", ["Oslo"]))?.row).toBe("li");
});

for (const isTakenUp of [false, true]) {
  scene(
    `a restore that fails ${isTakenUp ? "leaves an index that was asked for meanwhile" : "takes back its index"}`,
    async (stage) => {
      const people = table<{ city: string }>("people", { indexes: { byCity: ["city"] } });
      const [source, restorer, db] = [await stage.another().client(), await stage.client(), await stage.client()];
      await source.ensureIndexes(people);
      await setBalances(source, { wang: 1 });
      const lines = await collect(exportBackup(source));
      async function* truncated() {
        yield* lines.slice(0, -1);
        if (isTakenUp) await db.ensureIndexes(people);
      }

      expect(await codeOf(restoreBackup(restorer, truncated()))).toBe("INVALID_ARGUMENT");

      await db.transaction((tx) => tx.set(people, "li", "city", "Oslo"));
      const finding = db.find(people, "byCity", ["Oslo"]);
      if (isTakenUp) expect((await finding)?.row).toBe("li");
      else expect(await codeOf(finding)).toBe("INVALID_ARGUMENT");
    },
  );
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

scene("a target that holds only the acks of a removed observer counts as empty", async (stage) => {
  const lines = await processedBackup(stage);
  const db = await bank(stage);
  const worker = await db.startWorker([observer("idle", accounts, "balance", () => {})]);
  await db.settled();
  await worker.close();
  await db.removeObserver("idle");
  await remove(db, "wang", "li");

  expect(await codeOf(restoreBackup(db, lines))).toBe("ok");
  expect(await runsIn(db)).toEqual({ wang: 1, li: 1 });
});
