import type { Database, Key } from "percolator-kv";
import { expect } from "vitest";
import { collectorKey } from "../../src/encoding/keys.js";
import { encodeJson } from "../../src/encoding/record.js";
import { after, balance, bank, bury, remove, write, writing } from "../hazards/bank.js";
import { locking, unlocking } from "../hazards/calls.js";
import { atomicScene, deadAfterMs, everyScene, type Stage, scene } from "../hazards/stage.js";
import { accounts, balances, codeOf, setBalances, things } from "../suite/site.js";

const minuteMs = 60_000;
const dayMs = 24 * 60 * minuteMs;
const now = { keepMs: 0 };

/** Overwrites a balance of 100, and gives a way to read that again. */
async function pastOf(db: Database) {
  const first = await db.snapshot();
  await first.close();
  await bury(db, "wang");
  return async () => {
    await using past = await db.snapshot({ at: first.ts });
    return await balance(past, "wang");
  };
}

async function visit(stage: Stage, skewMs = 0) {
  const db = await stage.client({ retentionMs: undefined, skewMs });
  await stage.sleep(3000);
  await db.close();
}

everyScene("the retention is the store's, for scripts and db.gc too, until a client sets another", async (stage) => {
  const db = await bank(stage);
  await (await stage.client({ retentionMs: 50 * minuteMs })).close();
  const past = await pastOf(db);
  for (let visits = 0; visits < 5; visits++) await stage.sleep(7 * minuteMs).then(() => visit(stage));
  await db.gc();
  expect(await past()).toBe(100);

  await stage.client({ retentionMs: minuteMs });
  await stage.sleep(3 * minuteMs);
  expect(await codeOf(past())).toBe("SNAPSHOT_TOO_OLD");
});

for (const skews of [
  [-11 * minuteMs, 0, 0],
  [0, 0, dayMs, 0],
]) {
  everyScene(`visitors whose clocks are off by ${skews} ms harm no history`, async (stage) => {
    const past = await pastOf(await bank(stage));
    for (const skewMs of skews) await visit(stage, skewMs).then(() => stage.sleep(1.5 * minuteMs));
    expect(await past()).toBe(100);

    for (let visits = 0; visits < 5; visits++) await stage.sleep(6 * minuteMs).then(() => visit(stage));
    expect(await codeOf(past())).toBe("SNAPSHOT_TOO_OLD");
  });
}

everyScene("a collector that was held up does not take the history of that time for old", async (stage) => {
  const options = { retentionMs: 15_000 };
  const db = await bank(stage);
  const slow = await stage.actor(options);
  const loading = slow.wire.intercept((call) => call.kind === "get" && call.row === collectorKey.row);
  await loading.arrived;
  await stage.sleep(20_000);
  const past = await pastOf(db);
  const visitor = await stage.client(options);
  await stage.sleep(100);
  await visitor.close();

  await loading.release();
  await stage.sleep(10_000);

  expect(await past()).toBe(100);
});

everyScene("a collector whose clock runs ahead heeds the leases of others", async (stage) => {
  const db = await bank(stage);
  const snapshot = await db.snapshot();
  await remove(db, "wang");

  await (await stage.client({ skewMs: dayMs })).gc(now);

  expect(await balance(snapshot, "wang")).toBe(100);
});

/** Spoils the record's checksum, and gives a way to mend it. */
async function damage(stage: Stage, { row, column, value }: Key & { value: Uint8Array }) {
  const put = (bytes: Uint8Array) => stage.store.run("percolator", [{ kind: "put", row, column, value: bytes }]);
  await put(value.with(-1, (value.at(-1) as number) ^ 1));
  return () => put(value);
}

const hasHead = async (stage: Stage, row: string) =>
  (await stage.records("heads")).some((head) => head.row.endsWith(row));

for (const where of ["heads", "history", "data"] as const) {
  scene(`collection goes on past damage in ${where}, and spares what that may name`, async (stage) => {
    const db = await bank(stage);
    const set = (value: unknown) => db.transaction((tx) => tx.set(things, "long", "text", value));
    await set("x".repeat(5000));
    await remove(db, "li");
    const snapshot = await db.snapshot();
    for (let value = 0; value < 8; value++) await set(value);
    await stage.rest();
    const mend = await damage(stage, (await stage.records(where)).at(-1) as never);

    await db.gc(now);

    expect(await hasHead(stage, "li")).toBe(false);
    // No data record is opened.
    expect(stage.errors[0]?.message).toEqual(where === "data" ? undefined : expect.stringContaining('"long"'));
    expect(db.stats().backgroundFailures).toBe(stage.errors.length);
    await mend();
    expect(await snapshot.get(things, "long", "text")).toHaveLength(5000);
  });
}

for (const [at, role] of ["secondary", "primary"].entries()) {
  scene(`a commit whose ${role} was damaged during collection is whole once that is mended`, async (stage) => {
    const [db, owner] = [await bank(stage), await stage.actor()];
    await db.transaction((tx) => write(tx, { zhao: undefined }));
    void (await writing(owner.db, after)).commit();
    await owner.die("after", unlocking("wang"));
    await stage.sleep(deadAfterMs);
    await bury(db, "wang");
    await db.transaction((tx) => write(tx, { zheng: undefined }));
    await stage.rest();
    const mend = await damage(stage, (await stage.records("heads"))[at]);

    for (const _ of [1, 2]) await setBalances(db, { zhou: 1 }).then(() => db.gc(now));

    expect([await hasHead(stage, "zhao"), await hasHead(stage, "zheng")]).toEqual([false, true]);
    await mend();
    expect(await db.transaction((tx) => tx.get(accounts, "li", "balance"))).toBe(80);
    await db.gc(now);
    expect([(await stage.control()).unresolved, await stage.records("history")]).toEqual([undefined, []]);
    expect(await hasHead(stage, "zheng")).toBe(false);
    expect(await balances(db)).toEqual({ wang: 10, li: 80, zhou: 1 });
  });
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
    // At the same line it leaves `unresolved` as it is.
    await db.gc(now);
    await snapshot.close();
    await Promise.all([primary.land(), secondary.land()]);

    expect(await balances(db)).toEqual({});
  });
}

scene("a collector that meets a timestamp from its future stops", async (stage) => {
  const db = await bank(stage);
  await bury(db, "wang");
  await db.close();

  stage.lostTimestamps = 18;

  expect(await codeOf((await stage.client()).gc(now))).toBe("CORRUPT");
});

scene("a head keeps the commit record that a damaged secondary still needs", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor()];
  void (await writing(owner.db, after)).commit();
  await owner.die("after", unlocking("wang"));
  await stage.sleep(deadAfterMs);
  await setBalances(db, { wang: 1 });
  await stage.rest();
  const mend = await damage(stage, (await stage.records("heads"))[0]);

  await db.gc(now);

  await mend();
  expect(await balances(db)).toEqual({ wang: 1, li: 80 });
});

atomicScene("the claim of a collector that died does not keep db.gc from dating history", async (stage) => {
  const db = await bank(stage);
  const value = encodeJson({ samples: [], claimedMs: stage.wallMs() });
  await stage.store.run("percolator", [{ kind: "put", ...collectorKey, value }]);
  await remove(db, "li");
  for (const _ of [1, 2]) await stage.sleep(11 * minuteMs).then(() => db.gc());

  expect(await hasHead(stage, "li")).toBe(false);
});
