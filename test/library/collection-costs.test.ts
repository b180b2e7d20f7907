import type { Database, Operation, Page } from "percolator-kv";
import { expect, test } from "vitest";
import { remove, write } from "../hazards/bank.js";
import { changingData, doing } from "../hazards/calls.js";
import { ones } from "../hazards/counting.js";
import { atomicScene, everyScene, play, type Stage } from "../hazards/stage.js";
import { accounts, balances, collect, setBalances, things } from "../suite/site.js";

const collecting = { retentionMs: undefined };

async function passThrough(db: Database, count: number) {
  await setBalances(db, ones(count));
  await remove(db, ...Object.keys(ones(count)));
}

/** How many records the scans of one pop from an empty queue meet. */
async function popCost(stage: Stage) {
  const actor = await stage.actor();
  const calls = await actor.sends(() => actor.db.transaction((tx) => collect(tx.scan(accounts, { limit: 1 }))));
  const scans = calls.filter(({ kind }) => kind === "scan");
  return ((await stage.store.run("percolator", scans)) as Page[]).flatMap(({ records }) => records).length;
}

for (const count of [40, 400]) {
  everyScene(`${count} deleted cells cost a scan nothing, and no live cell is read to bury them`, async (stage) => {
    const actor = await stage.actor({ ...collecting, tuning: { keptReads: 100 } });
    await actor.db.transaction((tx) => Object.keys(ones(50)).map((row) => tx.set(things, row, "live", 1)));
    await passThrough(actor.db, count);
    await stage.rest();

    const calls = await actor.sends(() => stage.sleep(5000));

    expect(await popCost(stage)).toBe(0);
    expect(calls.length).toBeLessThan(4 * count + 50);
    expect(JSON.stringify(calls)).not.toContain("things");
  });
}

everyScene("a short-lived client buries what a scan of its has met", async (stage) => {
  await passThrough(await stage.client(), 40);
  await stage.sleep(5000);
  expect(await popCost(stage)).toBe(40);
  await stage.sleep(5000);

  const visitor = await stage.client(collecting);
  await balances(visitor);
  await visitor.close();

  expect(await popCost(stage)).toBe(0);
});

everyScene("a store in which nothing happens gets no further pass", async (stage) => {
  const actor = await stage.actor({ retentionMs: 8000 });
  await passThrough(actor.db, 10);
  await stage.sleep(60_000);
  expect(await stage.records("heads")).toEqual([]);

  const calls = await actor.sends(() => stage.sleep(60_000));

  expect(calls.filter((call) => call.kind === "scan" || changingData(call))).toEqual([]);
  const writes = calls.filter(({ kind }) => kind === "swap" || kind === "increment");
  expect(writes.length).toBeLessThanOrEqual(stage.optional?.includes("count") ? 0 : 120);
});

atomicScene("a lease that holds the line starts no further pass", async (stage) => {
  const actor = await stage.actor({ retentionMs: 8000 });
  await actor.db.snapshot();
  const writeFor = async (seconds: number) => {
    for (let second = 0; second < seconds; second++)
      await setBalances(actor.db, { wang: 1 }).then(() => stage.sleep(1000));
  };
  await writeFor(20);

  expect((await actor.sends(() => writeFor(20))).filter(doing("scan", "heads"))).toEqual([]);
});

const loads = {
  deletes: (db: Database, writer: number, turn: number) =>
    db.transaction((tx) => write(tx, { [`${writer} ${turn}`]: 1, [`${writer} ${turn - 1}`]: undefined })),
  "long values": (db: Database, writer: number) =>
    db.transaction((tx) => tx.set(things, `${writer}`, "text", "long value")),
};
for (const [name, load] of Object.entries(loads)) {
  for (const writers of [2, 20]) {
    const levelsOff = async (stage: Stage) => {
      // Pages so small that the writers make more in a round trip than one holds.
      const tuning = { pageRecords: 8, inlineBytes: 8 };
      const actor = await stage.actor({ retentionMs: 500, lockTtlMs: 1500, roundTripMs: 20, tuning });
      let isOver = false;
      const loops = Array.from({ length: writers }, async (_, writer) => {
        for (let turn = 0; !isOver; turn++) await load(actor.db, writer, turn);
      });
      const sizes: number[] = [];
      while (sizes.length < 24)
        sizes.push(
          await stage.sleep(1000).then(async () => (await stage.records("heads", "graves", "history", "data")).length),
        );
      isOver = true;
      await Promise.all(loops);

      expect(Math.max(...sizes.slice(12)), `${sizes}`).toBeLessThan(1.3 * Math.max(...sizes.slice(0, 12)));
      const isRead = (call: Operation) => call.kind === "scan";
      expect(tuning.pageRecords * actor.wire.batches.flat().filter(isRead).length).toBeLessThan(
        20 * actor.db.stats().commits,
      );
    };
    test(`collection keeps pace with ${writers} writers of ${name}`, () =>
      play(true, levelsOff, ["count", "time", "atomic"]));
  }
}
