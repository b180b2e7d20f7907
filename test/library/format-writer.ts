/**
 * `npx tsx test/library/format-writer.ts` dumps a store with every kind of record, as today's code writes it.
 * Run it for a new format only: the dump of a released format stands for users' data, and never changes.
 */
import { writeFileSync } from "node:fs";
import { formatVersion } from "../../src/encoding/control-record.js";
import { reservationKey } from "../../src/encoding/keys.js";
import { balanceNow, lockBalance, remove, write, writing } from "../hazards/bank.js";
import { doing, locking, nth, unlocking } from "../hazards/calls.js";
import { type Actor, Stage } from "../hazards/stage.js";
import { Traps } from "../hazards/traps.js";
import { VirtualTime } from "../simulator/virtual-time.js";
import { codeOf, setBalances, things } from "../suite/site.js";
import { everyType, latecomer, long, watcher } from "./format-contents.js";

const traps = new Traps();
const stage = new Stage(false, new VirtualTime(), traps);
const tuning = { inlineBytes: 256, chunkBytes: 256, pageRecords: 2 };
const actor = () => stage.actor({ tuning, timeoutMs: 1000 });

async function writeVersions() {
  const { db } = await actor();
  await db.gc({ keepMs: 0 });
  const times: unknown[] = [];
  for (const value of [0, long("old"), 2, undefined, 4, 5, 6, long("new")]) {
    const tx = await db.begin();
    if (value === undefined) tx.delete(things, "versions", "value");
    else tx.set(things, "versions", "value", value);
    times.push((await tx.commit()).commitTs);
  }
  await db.transaction((tx) => tx.set(things, "\0é\x1f", "", everyType));
  await setBalances(db, { deleted: 1, unchanged: 1 });
  await remove(db, "deleted");
  await db.transaction(async (tx) => write(tx, { copied: await lockBalance(tx, "unchanged") }));
  return times;
}

async function leaveObserverWork() {
  const { db } = await actor();
  const worker = await db.startWorker([watcher], { maxAttempts: 1 });
  await db.transaction((tx) => {
    for (const row of ["done", "gone", "pending", "poison", "weak"]) tx.set(things, row, "watched", 5);
  });
  await codeOf(db.settled());
  await db.transaction((tx) => tx.delete(things, "gone", "watched"));
  await codeOf(db.settled());
  await worker.close();
  await db.transaction((tx) => {
    tx.set(things, "pending", "watched", 7);
    tx.notify(things, "weak", "watched");
  });
  const doomed = await actor();
  void doomed.db.startWorker([latecomer]);
  await doomed.die("before", nth(2, doing("scan", "heads")));
}

async function leaveLocks() {
  const [{ db }, unknown, flusher, fenced] = [await actor(), await actor(), await actor(), await actor()];
  const commit = setBalances(unknown.db, { "committed 1": 1, "committed 2": 1 }).catch((error) => error.transaction);
  await unknown.wire.intercept(unlocking("committed 1")).land();
  unknown.wire.connected = false;
  const transaction = await commit;

  void setBalances(fenced.db, { fenced: 1, "rolled back": 1 });
  await fenced.die("before", locking("fenced"));
  await setBalances(await stage.client(), { "rolled back": 2 });

  for (const name of ["recovered", "async"]) {
    const owner = await actor();
    void owner.db.transaction((tx) => write(tx, { [`${name} 1`]: 1, [`${name} 2`]: 1 }), { commit: "async" });
    await owner.die("before", unlocking(`${name} 1`));
  }
  await balanceNow(db, "recovered 1");

  const tx = await writing(flusher.db, { pushed: 1 });
  tx.set(things, "versions", "value", long("not"));
  await Promise.all([tx.flush(), lockBalance(tx, "valueless")]);
  flusher.process.kill();
  await balanceNow(db, "pushed");
  return transaction;
}

async function leaveReservation() {
  const [slow, fast] = [await stage.actor({ roundTripMs: 20 }), await actor()];
  const increment = ({ db }: Actor) =>
    db.transaction(async (tx) => write(tx, { hot: (await lockBalance(tx, "hot")) ?? 1 }));
  const keepBusy = (): Promise<void> => increment(fast).then(keepBusy);
  void Promise.all([keepBusy(), increment(slow)]);
  await slow.die("after", (operation) => operation.kind === "put" && operation.row === reservationKey.row);
  fast.process.kill();
}

async function dump() {
  const times = await writeVersions();
  await leaveObserverWork();
  const transaction = await leaveLocks();
  await leaveReservation();
  traps.demandAllFired();
  const records = await stage.records("data", "heads", "meta", "notifications", "history");
  const [counter] = await stage.store.run("percolator", [{ kind: "increment", amount: 1 }]);
  const lines = records.map(({ row, column, value }) => [row, column, Buffer.from(value).toString("base64")]);
  return [{ counter, times, transaction }, ...lines].map((line) => `${JSON.stringify(line)}\n`).join("");
}

writeFileSync(new URL(`format-${formatVersion}.jsonl`, import.meta.url), await stage.time.run(dump()));
