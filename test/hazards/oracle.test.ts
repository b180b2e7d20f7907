import { expect } from "vitest";
import { balances, codeOf, setBalances } from "../suite/site.js";
import { after, balance, balanceNow, bank, before, bury, writing } from "./bank.js";
import { locking, reading } from "./calls.js";
import { everyScene, scene } from "./stage.js";

scene("a counter that goes back stops old clients and new ones (tikv/pd#4885)", async (stage) => {
  const old = await bank(stage);
  await bury(old, "wang");
  await stage.rest();
  const records = await stage.records("heads");

  stage.lostTimestamps = 18;

  expect(await codeOf(balanceNow(old, "li"))).toBe("CORRUPT");
  expect(await codeOf(balanceNow(await stage.client(), "wang"))).toBe("CORRUPT");
  expect(await codeOf(balances(await stage.client()))).toBe("CORRUPT");
  expect(await codeOf(setBalances(await stage.client(), { wang: 0 }))).toBe("CORRUPT");
  expect(await stage.records("heads")).toEqual(records);

  stage.lostTimestamps = 0;
  expect(await codeOf(balanceNow(old, "li"))).toBe("CORRUPT");
});

scene("a counter below the safe point is refused at open", async (stage) => {
  const db = await bank(stage);
  await bury(db, "wang");
  await db.gc({ keepMs: 0 });

  stage.lostTimestamps = 18;

  expect(await codeOf(stage.client())).toBe("CORRUPT");
});

scene("a read that travelled with a timestamp that was given up on is made again", async (stage) => {
  const other = await bank(stage);
  const reader = await stage.actor({ timeoutMs: 2000 });
  // Node's timers count whole milliseconds, and so can fire a fraction early.
  const { timer } = reader.process;
  reader.process.timer = (delayMs, kind, callback) => timer(delayMs - 0.5, kind, callback);
  const read = reader.wire.intercept(reading("wang"));
  const startedMs = stage.time.nowMs;
  const seen = reader.db.transaction(async (tx) => {
    // The function computes for a while first.
    stage.time.nowMs += 5;
    return { wang: await balance(tx, "wang"), li: await balance(tx, "li") };
  });
  await read.land();
  await setBalances(other, after);
  await stage.sleep(startedMs + 2002 - stage.time.nowMs);
  await read.release();

  // On an unordered store the timestamp comes first and alone, so the snapshot stays.
  expect(await seen).toEqual(stage.ordered ? after : before);
  expect(reader.wire.batches.flat().filter(reading("wang"))).toHaveLength(2);
});

scene("a commit whose lock is late stays above a snapshot that was taken meanwhile", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor()];
  const tx = await writing(owner.db, { wang: 70 });
  const prewrite = owner.wire.intercept(locking("wang"));
  const commit = tx.commit();
  await prewrite.arrived;
  await using snapshot = await db.snapshot();
  expect(await balance(snapshot, "wang")).toBe(100);

  await prewrite.release();
  await commit;

  await using again = await db.snapshot({ at: snapshot.ts });
  expect(await balance(again, "wang")).toBe(100);
});

everyScene("rivals that begin at once have names of their own, and only one commits", async (stage) => {
  const db = await bank(stage);
  const rivals = await Promise.all([1, 2].map((wang) => writing(db, { wang }, { commit: "two-phase" })));

  const codes = await Promise.all(rivals.map((tx) => codeOf(tx.commit())));

  expect(codes.toSorted()).toEqual(["CONFLICT", "ok"]);
  expect(rivals[0].startTs).not.toBe(rivals[1].startTs);
});
