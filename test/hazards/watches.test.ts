import { type Database, DuplicateKeyError, type Reads, table, type WaitOptions } from "percolator-kv";
import { expect } from "vitest";
import { catalogueRow } from "../../src/encoding/keys.js";
import { getControl } from "../../src/io/known-control.js";
import { accounts, balancesIn, codeOf, collect, setBalances } from "../suite/site.js";
import { after, balance, bank, before, write, writing } from "./bank.js";
import { locking, reading, unlocking } from "./calls.js";
import { everyScene, scene } from "./stage.js";

function follow<T>(db: Database, fn: (reads: Reads) => Promise<T>, options?: WaitOptions) {
  const follower = { runs: 0, results: [] as T[], ended: Promise.resolve("") };
  const counted = (reads: Reads) => {
    follower.runs++;
    return fn(reads);
  };
  const loop = async () => {
    for await (const result of db.watch(counted, options)) follower.results.push(result);
  };
  follower.ended = codeOf(loop());
  return follower;
}

everyScene(
  "a watch gives its result at once, and each change of another client within half a second",
  async (stage) => {
    const writer = await bank(stage);
    const [all, one] = [
      follow(await stage.client(), balancesIn),
      follow(await stage.client(), (at) => balance(at, "x")),
    ];
    await stage.rest();
    expect(all.results).toEqual([before]);
    for (const [index, change] of [after, { x: 1 }, { x: undefined }, { li: undefined, y: 1 }].entries()) {
      await writer.transaction((tx) => write(tx, change), { commit: index % 2 ? "async" : "auto" });
      await stage.sleep(500);
    }
    expect(all.results).toEqual([before, after, { ...after, x: 1 }, after, { wang: 70, y: 1 }]);
    expect(one.results).toEqual([undefined, 1, undefined]);
  },
);

everyScene("a watch runs again for nothing but what it read, not even for collection", async (stage) => {
  const writer = await bank(stage);
  const first = async (reads: Reads) => [(await reads.scan(accounts).next()).value.value, await balance(reads, "x")];
  const follower = follow(await stage.client(), first);
  await stage.sleep(2000);
  await setBalances(writer, { wang: 1, zhao: 1 });
  await writer.gc({ keepMs: 0 });
  await stage.sleep(1000);
  expect(follower.runs).toBe(1);
  await setBalances(writer, { an: 7 });
  await stage.sleep(500);
  expect(follower.results.at(-1)).toEqual([7, undefined]);
});

everyScene("a slow consumer gets the newest state and no backlog, though a delete was collected", async (stage) => {
  const db = await bank(stage);
  const results = db.watch(balancesIn);
  await results.next();
  await db.transaction((tx) => write(tx, { wang: undefined }));
  await stage.sleep(2000);
  await db.gc({ keepMs: 0 });
  expect((await results.next()).value).toEqual({ li: 50 });
  for (let li = 0; li <= 10; li++) await setBalances(db, { li }).then(() => stage.sleep(400));
  expect((await results.next()).value).toEqual({ li: 10 });
  const waiting = results.next();
  await stage.sleep(2000);
  await results.return?.();
  expect((await waiting).done).toBe(true);
});

everyScene("a change that comes while the function runs is not lost", async (stage) => {
  const db = await bank(stage);
  const follower = follow(db, async (reads) => (await Promise.all([balance(reads, "li"), stage.sleep(1000)]))[0]);
  await stage.sleep(200);
  await setBalances(db, { li: 1 });
  await stage.sleep(3000);
  expect(follower.results).toEqual([50, 1]);
});

scene("a watch sees a commit that stalled between its timestamp and its commit point", async (stage) => {
  const [follower, writer] = [follow(await bank(stage), balancesIn), await stage.actor()];
  await stage.sleep(1000);
  const point = writer.wire.intercept(unlocking("wang"));
  const committing = (await writing(writer.db, after)).commit();
  await stage.sleep(1000);
  await point.release();
  await committing;
  await stage.sleep(500);
  expect(follower.results).toEqual([before, after]);
});

everyScene("a watch sees a cell expire, though its writer has left", async (stage) => {
  const [follower, writer] = [follow(await stage.client(), balancesIn), await stage.client()];
  await stage.rest();
  await writer.transaction((tx) => tx.set(accounts, "a", "balance", 1, { ttlMs: 1000 }));
  await writer.close();
  await stage.sleep(3500);
  expect(follower.results).toEqual([{}, { a: 1 }, {}]);
});

everyScene("an idle client costs the same with 300 watches as with 30, and nothing after them", async (stage) => {
  const actor = await stage.actor();
  const stop = new AbortController();
  const followers: ReturnType<typeof follow>[] = [];
  const idleCost = async (watches: number) => {
    while (followers.length < watches) followers.push(follow(actor.db, balancesIn, { signal: stop.signal }));
    await stage.sleep(5000);
    return (await actor.sends(() => stage.sleep(10 * 334))).length;
  };
  expect(await idleCost(30)).toBe(await idleCost(300));
  stop.abort();
  expect(new Set(await Promise.all(followers.map(({ ended }) => ended)))).toEqual(new Set(["ok"]));
  await stage.sleep(5000);
  expect(new Set(await actor.sends(() => stage.sleep(10 * 334)))).toEqual(stage.idleCalls);
});

everyScene("closing ends a watch without an error, and only its function's own error is thrown", async (stage) => {
  const db = await bank(stage);
  await expect(collect(db.watch(() => Promise.reject(new Error("mine"))))).rejects.toThrow("mine");
  expect(await collect(db.watch(balancesIn, { signal: AbortSignal.abort() }))).toEqual([]);
  const [idle, busy] = [follow(db, balancesIn), follow(db, () => new Promise(() => {}))];
  await stage.rest();
  await db.close();
  expect([await idle.ended, await busy.ended, stage.errors]).toEqual(["ok", "ok", []]);
});

const orders = table<{ user: string; code: string }>("orders", {
  indexes: { byUser: ["user"], byCode: { columns: ["code"], unique: true } },
});
const ordersOfWang = async (reads: Reads) =>
  (await reads.list(orders, { index: "byUser", prefix: ["wang"], limit: 2 })).rows.map(({ row }) => row).join();

everyScene("a watched page follows rows that come, move and expire, and none that was refused", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(orders);
  const page = follow(await stage.client(), ordersOfWang);
  const order = async (row: string, user: string, code = row, options = {}) => {
    await stage.sleep(500);
    await db.transaction((tx) => tx.setRow(orders, row, { user, code }, options));
  };
  await order("b", "wang");
  await order("c", "wang");
  await expect(order("a", "wang", "b")).rejects.toThrow(DuplicateKeyError);
  await order("a", "wang", "a", { ttlMs: 2000 });
  await order("b", "li");
  await stage.sleep(5000);
  expect(page.results).toEqual(["", "b", "b,c", "a,b", "a,c", "c"]);
});

everyScene("a watch of an empty page follows its index when that is built anew", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(orders);
  const watch = (await stage.client()).watch(ordersOfWang);
  expect((await watch.next()).value).toBe("");
  await db.dropIndex(orders, "byUser");
  await db.ensureIndexes(orders);
  await db.transaction((tx) => tx.set(orders, "a", "user", "wang"));
  expect(await Promise.race([watch.next(), stage.sleep(1000)])).toMatchObject({ value: "a" });
  await watch.return?.();
});

everyScene("a watch gives no result that its function made of a failed read", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor();
  const orNothing = async (reads: Reads) => {
    await balance(reads, "li");
    wire.connected = false;
    const found = await balance(reads, "wang").catch(() => "unknown");
    wire.connected = true;
    return found;
  };
  await expect(db.watch(orNothing, { timeoutMs: 100 }).next()).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
});

everyScene("a watch whose function caught that an index is not built runs again once it is", async (stage) => {
  const orders = table<{ user: string }>("orders", { indexes: { byUser: { columns: ["user"] } } });
  const builder = await stage.actor();
  await builder.db.transaction((tx) => tx.set(table<{ user: string }>("orders"), "a", "user", "wang"));
  const count = (reads: Reads) => reads.list(orders, { index: "byUser" }).then(({ rows }) => rows.length);
  const follower = follow(await stage.client(), (reads) => count(reads).catch(() => "building"));
  await stage.rest();
  // The end of the build lands long after its timestamp.
  const ready = builder.wire.intercept((call) => "value" in call && Buffer.from(call.value).includes('"ready"'));
  const building = builder.db.ensureIndexes(orders);
  await ready.arrived;
  await stage.sleep(1000);
  await ready.release();
  await building;
  await stage.sleep(500);
  expect(follower.results).toEqual(["building", 1]);
});

everyScene("a watch hears of the drop of an empty index, though nothing is committed", async (stage) => {
  const orders = table<{ user: string }>("orders", { indexes: { byUser: { columns: ["user"] } } });
  const { db, wire } = await stage.actor();
  await db.ensureIndexes(orders);
  const follower = follow(await stage.client(), (reads) => reads.list(orders, { index: "byUser" }));
  const drop = wire.intercept((call) => call.kind === "swap" && call.row === getControl.row);
  const dropping = db.dropIndex(orders, "byUser");
  await drop.arrived;
  await stage.sleep(1000);
  await drop.release();
  await dropping;
  expect(await Promise.race([follower.ended, stage.sleep(500)])).toBe("INVALID_ARGUMENT");
});

scene("a watch that reads nothing through its argument is reported, once", async (stage) => {
  const db = await bank(stage);
  const blind = follow(db, () => db.get(accounts, "wang", "balance"));
  follow(db, (reads) => balance(reads, "x"));
  follow(db, balancesIn);
  await stage.sleep(500);
  await setBalances(db, after);
  await stage.sleep(1000);
  expect(blind.results).toEqual([before.wang]);
  expect(stage.errors.splice(0).map(({ message }) => message)).toEqual([
    expect.stringContaining("read nothing through its argument"),
  ]);
});

scene("a watch sees an async commit that another client has recovered", async (stage) => {
  const db = await bank(stage);
  const follower = follow(await stage.client(), balancesIn);
  await stage.sleep(1000);
  const owner = await stage.actor({ commit: "async" });
  void codeOf(setBalances(owner.db, { wang: 70 }));
  await owner.die("after", locking("wang"));
  await stage.sleep(1000);

  expect(await db.get(accounts, "wang", "balance")).toBe(70);
  await stage.sleep(30_000);
  expect(follower.results).toEqual([before, { ...before, wang: 70 }]);
});

scene("a watch sees an insert that deleted cells have pushed onto a later page", async (stage) => {
  const db = await bank(stage);
  const follower = follow(await stage.client({ tuning: { pageRecords: 3 } }), balancesIn);
  await stage.sleep(1000);
  await db.transaction((tx) => write(tx, { xu: undefined, zhao: 1 }));
  await stage.sleep(1000);

  expect(follower.results).toEqual([before, { ...before, zhao: 1 }]);
});

everyScene("a watch gives no result that its function made of a failed scan", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor();
  const orNothing = async (reads: Reads) => {
    await balance(reads, "li");
    wire.connected = false;
    const found = await balancesIn(reads).catch(() => "unknown");
    wire.connected = true;
    return found;
  };
  await expect(db.watch(orNothing, { timeoutMs: 100 }).next()).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
});

scene("a watch sees a commit that heard of no listener, and overtook its first run", async (stage) => {
  await bank(stage);
  const [writer, watcher] = [await stage.actor(), await stage.actor()];
  const tx = await writing(writer.db, { wang: 70 });
  const stamp = writer.wire.intercept((call) => call.kind === "increment");
  const commit = tx.commit();
  await stamp.arrived;
  await stage.sleep(100);
  follow(watcher.db, (reads) => balance(reads, "li"));
  await stage.sleep(1000);
  const read = watcher.wire.intercept(reading("wang"));
  const follower = follow(watcher.db, (reads) => balance(reads, "wang"));
  await read.arrived;

  await stamp.release();
  await commit;
  await read.release();
  await stage.sleep(1000);

  expect(follower.results.at(-1)).toBe(70);
});

scene("a watch ends with a failure to read the catalogue, though its function catches that", async (stage) => {
  const { db, wire } = await stage.actor();
  const indexed = table("users", { indexes: { byCity: ["city"] } });
  await (await stage.client()).ensureIndexes(indexed);
  wire.refuses = (call) => call.kind === "get" && call.row === catalogueRow;

  const watch = db.watch((reads) => reads.list(indexed, { index: "byCity" }).catch(() => "nothing"), {
    timeoutMs: 500,
  });

  await expect(watch.next()).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
});

everyScene("a watch that waits for a change outlasts an outage, which is reported", async (stage) => {
  const [other, { db, wire }] = [await stage.client(), await stage.actor()];
  const watch = db.watch((reads) => reads.get(accounts, "wang", "balance"), { timeoutMs: 1000 });
  await watch.next();
  const next = watch.next();
  await stage.sleep(1000);
  wire.connected = false;
  await setBalances(other, { wang: 1 });
  await stage.sleep(35_000);
  wire.connected = true;

  expect((await next).value).toBe(1);
  expect(stage.errors).toContainEqual(expect.objectContaining({ code: "STORE_UNAVAILABLE" }));
  await db.close();
});
