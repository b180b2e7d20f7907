import { expect } from "vitest";
import { accounts, balances, codeOf, collect, setBalances, things } from "../suite/site.js";
import { after, balance, balanceNow, bank, before, bury, lockBalance, remove, write, writing } from "./bank.js";
import { doing, locking, nth, reading, unlocking } from "./calls.js";
import { atomicScene, deadAfterMs, scene } from "./stage.js";

const now = { keepMs: 0 };
const long = "x".repeat(5000);

for (const refreshes of [0, 1]) {
  scene(`the safe point stays below a live transaction (${refreshes} refreshes; pingcap/tidb#64662)`, async (stage) => {
    const other = await bank(stage);
    const owner = await stage.client();
    const tx = await writing(owner, { wang: 70 });
    await tx.flush();
    if (refreshes > 0) await setBalances(other, { li: 51 });
    await lockBalance(tx, "li");
    expect(owner.stats().refreshes).toBe(refreshes);

    for (const collector of [other, other, owner]) {
      await stage.sleep(deadAfterMs);
      await collector.gc(now);
      expect((await stage.control()).safePoint).toBe(tx.startTs);
    }

    expect(await stage.lockedRows()).toEqual(["li", "wang"]);
    write(tx, { li: 80 });
    await tx.commit();
    expect(await balances(other)).toEqual(after);
  });
}

const resumed = {
  "get of a deleted cell": (snapshot) => balance(snapshot, "wang"),
  "get of an overwritten cell": (snapshot) => balance(snapshot, "li"),
  "get of a long value": (snapshot) => snapshot.get(things, "long", "text"),
  getRow: (snapshot) => snapshot.getRow(accounts, "wang"),
  scan: (_snapshot, scan) => collect(scan),
};
for (const [name, read] of Object.entries(resumed)) {
  scene(`a ${name} from a snapshot that counted as dead is refused (pingcap/tidb#10945)`, async (stage) => {
    const other = await bank(stage);
    await other.transaction((tx) => tx.set(things, "long", "text", long));
    const reader = await stage.actor({ tuning: { pageRecords: 1 } });
    const snapshot = await reader.db.snapshot();
    const scan = snapshot.scan(accounts);
    expect((await scan.next()).value).toMatchObject({ row: "li" });
    reader.process.freeze();
    await stage.sleep(deadAfterMs);
    await remove(other, "wang");
    await bury(other, "li");
    await other.transaction((tx) => tx.set(things, "long", "text", "short"));
    await other.gc(now);
    expect(await stage.head("wang")).toBeUndefined();

    reader.process.thaw();

    expect(await codeOf(read(snapshot, scan))).toBe("SNAPSHOT_TOO_OLD");
  });
}

scene("a long value that is collected between its head and its data is refused", async (stage) => {
  const other = await stage.client();
  await other.transaction((tx) => tx.set(things, "long", "text", long));
  const reader = await stage.actor();
  const data = reader.wire.intercept(doing("get", "data"));
  const read = codeOf((await reader.db.snapshot()).get(things, "long", "text"));
  await data.arrived;
  reader.process.freeze();
  await stage.sleep(deadAfterMs);
  await other.transaction((tx) => tx.delete(things, "long", "text"));
  await other.gc(now);

  await data.release();
  reader.process.thaw();

  expect(await read).toBe("SNAPSHOT_TOO_OLD");
});

for (const [commit, code] of [
  ["two-phase", "SNAPSHOT_TOO_OLD"],
  ["async", "COMMIT_UNKNOWN"],
] as const) {
  scene(`locks placed behind the collector's lock pass never commit (${commit}; tikv/client-go#961)`, async (stage) => {
    const other = await bank(stage);
    const [owner, collector] = [await stage.actor({ commit }), await stage.actor()];
    const tx = await writing(owner.db, after);
    owner.process.freeze();
    await stage.sleep(deadAfterMs);
    const pruning = collector.wire.intercept(nth(2, doing("scan", "heads")));
    const collection = collector.db.gc(now);
    await pruning.arrived;

    owner.process.thaw();
    const sent = await owner.sends(async () => expect(await codeOf(tx.commit())).toBe(code));
    await pruning.release();
    await collection;

    expect(sent.filter(locking("li"))).toHaveLength(1);
    expect(await stage.lockedRows()).toEqual([]);
    expect(await balances(other)).toEqual(before);
  });
}

scene("a commit whose record was collected is never taken for aborted (scalar-labs/scalardb#3650)", async (stage) => {
  const other = await bank(stage);
  const [owner, reader] = [await stage.actor({ timeoutMs: 1000 }), await stage.actor()];
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = (await writing(owner.db, after)).commit().catch((error) => error);
  await commitPoint.land();
  owner.wire.connected = false;
  const error = await commit;
  expect(error.code).toBe("COMMIT_UNKNOWN");
  await bury(other, "wang");
  await stage.sleep(deadAfterMs);
  const question = reader.wire.intercept(reading("wang"));
  const read = balanceNow(reader.db, "li");
  await question.arrived;

  await other.gc(now);
  expect((await stage.head("wang"))?.writes).toHaveLength(1);
  await question.release();

  expect(await read).toBe(80);
  expect(await balanceNow(reader.db, "li")).toBe(80);
  expect(await codeOf(other.outcome(error.transaction))).toBe("SNAPSHOT_TOO_OLD");
});

scene("history left over from a collected cell stays hidden from its successor (tikv/tikv#8339)", async (stage) => {
  const other = await stage.client();
  const writer = await stage.actor();
  const spill = writer.wire.intercept(doing("put", "history"));
  await Promise.all([bury(writer.db, "wang"), spill.release()]);
  await remove(other, "wang");
  await other.gc(now);
  expect(await stage.records("heads", "history")).toEqual([]);
  await spill.land();

  const snapshot = await other.snapshot();
  await bury(other, "wang");

  expect(await balance(snapshot, "wang")).toBeUndefined();
  expect(await collect(snapshot.scan(accounts))).toEqual([]);
  await snapshot.close();
  await other.gc(now);
  expect(await stage.records("history")).toEqual([]);
});

scene("what dead clients leave behind is all collected (apache/accumulo-fluo#655)", async (stage) => {
  const other = await bank(stage);
  const keys = async () => (await stage.records("heads", "data", "history")).map(({ row, column }) => [row, column]);
  const earlier = await keys();
  const deaths = [
    ["after", () => doing("put", "data")],
    ["before", locking],
    ["after", locking],
    ["before", unlocking],
  ] as const;
  for (const [index, [moment, call]] of deaths.entries()) {
    const owner = await stage.actor();
    void owner.db.transaction((tx) => {
      for (const row of ["primary", "secondary"]) tx.set(things, `${row} ${index}`, "text", long);
    });
    await owner.die(moment, call(`primary ${index}`));
  }
  expect(await stage.records("data")).toHaveLength(8);
  await stage.sleep(deadAfterMs);

  await other.gc(now);

  expect(await keys()).toEqual(earlier);
  expect((await stage.records("meta")).filter(({ row }) => row.includes("clients")).length).toBeLessThanOrEqual(1);
});

for (const reply of ["release", "fail"] as const) {
  scene(`an async owner that wakes after its write was collected reports no failure (${reply})`, async (stage) => {
    const other = await bank(stage);
    const owner = await stage.actor({ commit: "async" });
    const prewrite = owner.wire.intercept(locking("li"));
    const commit = codeOf(owner.db.transaction((tx) => write(tx, after)));
    await prewrite.land();
    owner.process.freeze();
    expect(await balances(other)).toEqual(after);
    await bury(other, "wang");
    await stage.sleep(deadAfterMs);
    await other.gc(now);

    await prewrite[reply]();
    owner.process.thaw();

    expect(await commit).toBe("COMMIT_UNKNOWN");
    expect(owner.db.stats().retries).toBe(0);
    expect(await balances(other)).toEqual({ wang: 10, li: 80 });
  });
}

scene("a primary lock that a late duplicate puts back after collection is dropped", async (stage) => {
  const other = await stage.client();
  const owner = await stage.actor();
  const prewrite = owner.wire.intercept(locking("wang"));
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = codeOf(owner.db.transaction((tx) => write(tx, { wang: 70 })));
  await prewrite.release();
  await commitPoint.land();
  owner.process.freeze();
  await remove(other, "wang");
  await stage.sleep(deadAfterMs);
  await other.gc(now);
  await prewrite.land();
  expect(await stage.lockedRows()).toEqual(["wang"]);

  await commitPoint.fail();
  owner.process.thaw();

  expect(await commit).toBe("COMMIT_UNKNOWN");
  expect(owner.db.stats().retries).toBe(0);
  expect(await stage.lockedRows()).toEqual([]);
  expect(await balances(other)).toEqual({});
});

for (const [commit, late, survivors] of [
  ["two-phase", ["li"], { wang: 70 }],
  ["async", ["wang", "li"], {}],
] as const) {
  scene(`locks that late duplicates put back revive no deleted cell (${commit})`, async (stage) => {
    const other = await stage.client();
    const owner = await stage.actor({ commit });
    const prewrites = late.map((row) => owner.wire.intercept(locking(row)));
    await Promise.all([setBalances(owner.db, after), ...prewrites.map((prewrite) => prewrite.release())]);
    await remove(other, ...late);
    await other.gc(now);

    for (const prewrite of prewrites) await prewrite.land();

    expect(await stage.lockedRows()).toEqual(late.toSorted());
    expect(await balances(other)).toEqual(survivors);
    expect(await stage.lockedRows()).toEqual([]);
  });
}

atomicScene("a collector that heard the store's time late does not take new history for old", async (stage) => {
  const options = { retentionMs: 2000 };
  const db = await bank(stage);
  const slow = await stage.actor(options);
  const time = slow.wire.intercept((call) => call.kind === "time");
  await time.land();
  await stage.sleep(2700);
  const first = await db.snapshot();
  await first.close();
  await setBalances(db, { wang: 1 });
  await time.release();
  await stage.sleep(500);

  await (await stage.client(options)).gc();

  await using past = await db.snapshot({ at: first.ts });
  expect(await balance(past, "wang")).toBe(100);
});

scene(
  "an async commit whose locks land behind the collector's sweep is not acknowledged and then lost",
  async (stage) => {
    const [other, owner, collector] = [await bank(stage), await stage.actor(), await stage.actor()];
    const tx = await owner.db.begin({ commit: "async" });
    write(tx, after);
    await stage.rest();
    owner.process.freeze();
    await stage.sleep(deadAfterMs);
    await setBalances(other, { zhao: 1 });
    const sweep = collector.wire.intercept(doing("scan", "heads"));
    const pass = collector.db.gc(now);
    await sweep.land();

    owner.process.thaw();
    owner.wire.refuses = unlocking("wang");
    const code = await codeOf(tx.commit());
    owner.process.kill();
    await sweep.release();
    await pass;

    expect(await balances(other)).toEqual({ ...(code === "ok" ? after : before), zhao: 1 });
  },
);
