import { table } from "percolator-kv";
import { expect } from "vitest";
import { codeOf, setBalances } from "../suite/site.js";
import { addTo, balanceNow, bank, lockBalance, write } from "./bank.js";
import { atomicScene, everyScene, scene } from "./stage.js";

const files = table<{ bytes: Uint8Array }>("files");
const mib = 2 ** 20;

everyScene("8 MiB crosses a link of 400 KB/s both ways, beside a heartbeat and other transactions", async (stage) => {
  const rival = await bank(stage);
  const { db, wire } = await stage.actor({ timeoutMs: 2000 });
  wire.bytesPerMs = 400;
  const holder = await db.begin();
  await lockBalance(holder, "wang");
  // It takes the lock as soon as that expires.
  const taking = rival.transaction((tx) => write(tx, { wang: 2 }), { timeoutMs: 100_000 });

  const value = Buffer.alloc(8 * mib, 7);
  let back: Uint8Array | undefined;
  const crossing = (async () => {
    await db.transaction((tx) => tx.set(files, "big", "bytes", value));
    back = await db.transaction((tx) => tx.get(files, "big", "bytes"));
  })();
  let small = 0;
  const working = async () => {
    while (!back) await db.transaction((tx) => tx.set(files, `${small++}`, "bytes", new Uint8Array(3000)));
  };
  await Promise.all([crossing, working()]);
  write(holder, { wang: 1 });
  await holder.commit();
  await taking;

  expect(value.equals(back as Uint8Array)).toBe(true);
  expect(small).toBeGreaterThan(15);
  expect(db.stats().storeRetries).toBe(0);
});

scene("many values that each fit one step share a slow link", async (stage) => {
  const { db, wire } = await stage.actor({ optional: ["count", "atomic"] });
  wire.bytesPerMs = 400;
  const rows = Array.from({ length: 60 }, (_, row) => `${row}`);
  await Promise.all(rows.map((row) => db.transaction((tx) => tx.set(files, row, "bytes", new Uint8Array(100_000)))));
  expect(db.stats()).toMatchObject({ commits: 60, storeRetries: 0 });
});

scene("on a fast link, ten times the bytes take only a few more requests", async (stage) => {
  const requestsFor = async (bytes: number) => {
    const db = await stage.client();
    await db.transaction((tx) => tx.set(files, `${bytes}`, "bytes", new Uint8Array(bytes)));
    return db.stats().storeRequests;
  };
  expect((await requestsFor(10 * mib)) - (await requestsFor(mib))).toBeLessThan(10);
});

scene("values that queue for a link that has gone all fail within the timeout", async (stage) => {
  const other = await bank(stage);
  const { db, wire } = await stage.actor({ timeoutMs: 2000 });
  wire.bytesPerMs = 400;
  const save = (row: string) => codeOf(db.transaction((tx) => tx.set(files, row, "bytes", new Uint8Array(mib))));
  const saving = Promise.all(["a", "b", "c", "d"].map(save));
  await stage.sleep(3000);
  wire.connected = false;

  expect(await stage.msTaken(() => saving)).toBeLessThan(3000);
  expect(new Set(await saving)).toEqual(new Set(["STORE_UNAVAILABLE"]));
  wire.connected = true;
  expect(await save("a")).toBe("ok");
  await setBalances(db, { li: 1 });
  expect(await balanceNow(other, "li")).toBe(1);
});

atomicScene("a distant client's stream of calls gets through at a cell that near ones keep changing", async (stage) => {
  const distant = await stage.client({ roundTripMs: 200, timeoutMs: 10_000 });
  let isDone = false;
  const loop = async () => {
    for (const db = await stage.client(); !isDone; await stage.sleep(10))
      await db.transaction((tx) => addTo(tx, "wang", 1));
  };
  const loops = Promise.all([loop(), loop()]);

  const calls: Promise<string>[] = [];
  for (; calls.length < 150; await stage.sleep(100))
    calls.push(codeOf(distant.transaction((tx) => addTo(tx, "wang", 1))));
  const outcomes = await Promise.all(calls);
  isDone = true;
  await loops;

  expect(new Set(outcomes)).toEqual(new Set(["ok"]));
});

atomicScene("a step that is larger than the link's window is sent", async (stage) => {
  const db = await stage.client();

  await db.transaction((tx) => [..."abc"].map((row) => tx.set(files, row, "bytes", new Uint8Array(100_000))));

  expect(await db.get(files, "c", "bytes")).toHaveLength(100_000);
});
