import { table } from "percolator-kv";
import { expect } from "vitest";
import { clientsRow } from "../../src/encoding/keys.js";
import { decodeJson } from "../../src/encoding/record.js";
import { atomicScene, deadAfterMs, everyScene, lockTtlMs, type Stage, scene } from "./stage.js";

const t = table<{ n: number }>("t");
const renewalMs = lockTtlMs / 3;

async function leases(stage: Stage) {
  const records = (await stage.records("meta")).filter(({ row }) => row === clientsRow);
  return records.map(({ value }) => decodeJson(value, "lease"));
}

everyScene("a lease reports a client's commits, holds back no collector, and goes when they stop", async (stage) => {
  const db = await stage.client();
  for (const n of [1, 2, 3]) await db.transaction((tx) => tx.set(t, "r", "n", n));
  if (stage.optional.includes("count")) expect(await leases(stage)).toEqual([]);
  await stage.sleep(renewalMs + 50);
  expect(await leases(stage)).toMatchObject([{ body: Number.MAX_SAFE_INTEGER, work: { commits: 3 } }]);
  await stage.sleep(renewalMs + 50);
  expect(await leases(stage)).toEqual([]);

  await db.transaction((tx) => tx.set(t, "r", "n", 4));
  await stage.sleep(renewalMs + 50);
  expect(await leases(stage)).toMatchObject([{ work: { commits: 4 } }]);
  await db.transaction((tx) => tx.set(t, "r", "n", 5));
  await db.close();
  expect(await leases(stage)).toEqual([]);
});

// On a store with no `count`, every transaction writes, if only to take its timestamp.
atomicScene("a client that only makes short reads writes no lease", async (stage) => {
  const reader = await stage.actor();
  const sent = await reader.sends(async () => {
    for (let read = 0; read < 4; read++) {
      await reader.db.transaction((tx) => tx.get(t, "r", "n"));
      await stage.sleep(renewalMs);
    }
  });
  expect(sent.filter(({ kind }) => kind === "put")).toEqual([]);
});

scene("the lease of a dead client lapses, though its clock ran an hour ahead", async (stage) => {
  const [db, ahead] = [await stage.client(), await stage.actor({ skewMs: 3_600_000 })];
  await db.transaction((tx) => tx.set(t, "r", "n", 1));
  await (await ahead.db.begin()).get(t, "r", "n");
  await stage.sleep(renewalMs + 50);
  ahead.process.kill();
  await db.transaction((tx) => tx.delete(t, "r", "n"));
  await db.gc({ keepMs: 0 });
  expect(await stage.heads()).toHaveLength(1);

  await stage.sleep(deadAfterMs);
  await db.gc({ keepMs: 0 });

  expect(await stage.heads()).toEqual([]);
});

everyScene("a first run that lasts keeps its snapshot through a collection", async (stage) => {
  const [db, slow] = [await stage.client(), await stage.client()];
  await db.transaction((tx) => tx.set(t, "r", "n", 1));
  const seen: unknown[] = [];

  await slow.transaction(async (tx) => {
    seen.push(await tx.get(t, "other", "n"));
    await db.transaction((rival) => rival.set(t, "r", "n", 2));
    await stage.sleep(renewalMs);
    await db.gc({ keepMs: 0 });
    seen.push(await tx.get(t, "r", "n"));
  });

  expect(seen).toEqual([undefined, 1]);
});

atomicScene("a late reading of the store's clock does not date the leases that follow", async (stage) => {
  const [db, late] = [await stage.client(), await stage.actor()];
  await db.transaction((tx) => tx.set(t, "r", "n", 1));
  await stage.sleep(60_000);
  const clock = late.wire.intercept((call) => call.kind === "time");
  const first = late.db.snapshot();
  await clock.land();
  await stage.sleep(3 * lockTtlMs + 100);
  await clock.release();
  await (await first).close();

  const snapshot = await late.db.snapshot();
  await db.transaction((tx) => tx.set(t, "r", "n", 2));
  await stage.sleep(300);
  await db.gc({ keepMs: 0 });

  expect(await snapshot.get(t, "r", "n")).toBe(1);
});

everyScene("a lease whose removal fails goes at the next try, and is not tried for ever", async (stage) => {
  const { db, wire } = await stage.actor();
  for (const outageMs of [1.5 * renewalMs, 20 * lockTtlMs]) {
    await db.snapshot().then((snapshot) => snapshot.close());
    const { backgroundFailures } = db.stats();
    wire.connected = false;
    await stage.sleep(outageMs);
    wire.connected = true;
    await stage.sleep(2 * renewalMs);
    if (outageMs < lockTtlMs) expect(await leases(stage)).toEqual([]);
    expect(db.stats().backgroundFailures - backgroundFailures).toBeLessThan(15);
  }
  stage.errors.length = 0;
});
