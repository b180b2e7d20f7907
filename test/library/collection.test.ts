import type { Database } from "percolator-kv";
import { expect } from "vitest";
import { balance, bank, before, bury, remove, write } from "../hazards/bank.js";
import { doing, nth } from "../hazards/calls.js";
import { ones } from "../hazards/counting.js";
import { type Stage, scene } from "../hazards/stage.js";
import { balances, balancesIn, codeOf, setBalances, things } from "../suite/site.js";

const minuteMs = 60_000;
const retentionMs = minuteMs;

/** One overwrite, one long value, one new cell and one delete. */
function churn(db: Database, turn: number) {
  return db.transaction((tx) => {
    write(tx, { kept: turn, [`passing ${turn}`]: 1, [`passing ${turn - 1}`]: undefined });
    tx.set(things, "long", "text", "x".repeat(3000));
  });
}

const size = async (stage: Stage) => (await stage.records("heads", "history", "data", "meta")).length;

for (const lives of ["long", "short"]) {
  scene(`with default options the store levels off, when clients live ${lives}`, async (stage) => {
    const open = () => stage.client({ retentionMs: undefined });
    const lasting = lives === "long" ? await open() : undefined;
    const sizes: number[] = [];
    for (let turn = 0; turn < 55; turn++) {
      const db = lasting ?? (await open());
      await churn(db, turn);
      if (!lasting) await db.close();
      await stage.sleep(minuteMs);
      sizes.push(await size(stage));
    }
    // A turn adds a little over two records, and ten to seventeen minutes of them are kept.
    // With no clock in the store, each end of that time takes a second client's word.
    expect(Math.min(...sizes.slice(20))).toBeGreaterThan(20);
    expect(Math.max(...sizes.slice(20))).toBeLessThan(lives === "long" ? 50 : 60);
  });
}

scene("the store levels off when cells come and go in batches, with few transactions", async (stage) => {
  const db = await stage.client({ retentionMs: 500, lockTtlMs: 300 });
  const batch = (turn: number, value?: number) =>
    Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`${turn} ${index}`, value]));
  let mostHeads = 0;
  for (let turn = 0; turn < 60; turn++) {
    await db.transaction((tx) => write(tx, { ...batch(turn, 1), ...batch(turn - 1) }));
    await stage.sleep(100);
    if (turn % 5 === 0) mostHeads = Math.max(mostHeads, (await stage.records("heads")).length);
  }
  // Each retention adds 150 cells, and all turns together 1,800.
  expect(mostHeads).toBeLessThan(4 * 150);
});

scene("short-lived clients finish a long pass between them, each in bounded steps", async (stage) => {
  const db = await stage.client();
  await setBalances(db, ones(100));
  await remove(db, ...Object.keys(ones(100)));
  const pages: number[] = [];
  while ((await stage.records("heads")).length > 0) {
    await stage.sleep(minuteMs / 4);
    const visitor = await stage.actor({ retentionMs, tuning: { pageRecords: 10, collectionPages: 2 } });
    await visitor.db.close();
    pages.push(visitor.wire.batches.flat().filter(doing("scan", "heads")).length);
  }
  expect(Math.max(...pages)).toBeLessThanOrEqual(4);
  expect(pages.reduce((sum, count) => sum + count)).toBeLessThanOrEqual(22);
});

scene("a pass whose collector died is taken up by another", async (stage) => {
  const db = await stage.client();
  await setBalances(db, ones(100));
  await remove(db, ...Object.keys(ones(100)));
  const doomed = await stage.actor({ retentionMs, tuning: { pageRecords: 10 } });
  await doomed.die("before", nth(50, doing("remove", "heads")));
  expect(await stage.records("heads")).not.toEqual([]);

  await stage.client({ retentionMs });
  await stage.sleep(minuteMs);

  expect(await stage.records("heads")).toEqual([]);
});

scene("ten clients do not collect much more than one does", async (stage) => {
  const pagesScannedBy = async (count: number, site: Stage) => {
    const actors = await Promise.all(Array.from({ length: count }, () => site.actor({ retentionMs })));
    for (const { wire } of actors) wire.batches.length = 0;
    for (let turn = 0; turn < 30; turn++) await churn(actors[0].db, turn).then(() => site.sleep(minuteMs / 6));
    await Promise.all(actors.map(({ db }) => db.close()));
    return actors.flatMap(({ wire }) => wire.batches.flat()).filter(doing("scan", "heads")).length;
  };
  const alone = await pagesScannedBy(1, stage.another());
  expect(alone).toBeGreaterThan(8);
  const together = await pagesScannedBy(10, stage.another());
  expect(together).toBeGreaterThan(8);
  expect(together).toBeLessThanOrEqual(1.25 * alone);
});

scene("automatic collection keeps the retention, and spares an open snapshot until it is closed", async (stage) => {
  const db = await bank(stage);
  await stage.client({ retentionMs });
  const first = await db.snapshot();
  await first.close();
  await bury(db, "wang");
  await remove(db, "li");
  await stage.sleep(0.9 * retentionMs);

  const snapshot = await db.snapshot({ at: first.ts });
  await stage.sleep(3 * retentionMs);
  expect(await balancesIn(snapshot)).toEqual(before);
  expect((await stage.control()).pruneBelow).toBe(first.ts);

  await snapshot.close();
  await stage.sleep(retentionMs);
  expect(await stage.records("heads", "history")).toHaveLength(1);
  expect(await codeOf(db.snapshot({ at: first.ts }))).toBe("SNAPSHOT_TOO_OLD");
  expect(await balances(db)).toEqual({ wang: 10 });
});

scene("a snapshot is spared from the moment it is given, however slow its client", async (stage) => {
  const db = await bank(stage);
  const snapshot = await (await stage.client({ roundTripMs: 200 })).snapshot();
  await remove(db, "wang");
  await db.gc({ keepMs: 0 });
  expect(await balance(snapshot, "wang")).toBe(100);
});

scene("a transaction whose snapshot was collected runs again", async (stage) => {
  const db = await bank(stage);
  const sleeper = await stage.actor();
  const result = await sleeper.db.transaction(async (tx) => {
    await balance(tx, "li");
    if (sleeper.db.stats().retries === 0) {
      sleeper.process.freeze();
      await stage.sleep(10_000);
      await setBalances(db, { wang: 1 });
      await db.gc({ keepMs: 0 });
      sleeper.process.thaw();
    }
    return balance(tx, "wang");
  });
  expect([result, sleeper.db.stats().tooOld]).toEqual([1, 1]);
});

scene("onError does not hear of a collection that closing cuts short", async (stage) => {
  await setBalances(await stage.client(), ones(100));
  const leaver = await stage.actor({ retentionMs });
  const scan = leaver.wire.intercept(doing("scan", "heads"));
  await scan.arrived;

  await leaver.db.close();
  await scan.fail();
  await stage.sleep(minuteMs);

  expect(stage.errors).toEqual([]);
});
