import { observer } from "percolator-kv";
import { check, exportBackup, listTables } from "percolator-kv/admin";
import { expect } from "vitest";
import { balanceNow, write } from "../hazards/bank.js";
import { committing, doing, locking, nth, reading, unlocking } from "../hazards/calls.js";
import { atomicScene, deadAfterMs, everyScene, lockTtlMs, type Stage, scene } from "../hazards/stage.js";
import { codeOf, collect, setBalances, things } from "../suite/site.js";
import { amount, both, buy, naming, orders, placed, starting } from "./stores.js";

const refusal = (work: Promise<unknown>) =>
  work.then(
    () => undefined,
    (error) => error,
  );
const controlSwap = (count: number) => nth(count, doing("swap", "meta"));
const replace = (stage: Stage, by: Stage) => Object.assign(stage.store, { run: by.store.run });

scene("a missing, empty, swapped or foreign store is refused at open", async (home) => {
  const [away, third, foreignHome, foreignAway] = [1, 2, 3, 4].map(() => home.another());
  await placed(home, { orders: away, things: third });
  await placed(foreignHome, { orders: foreignAway });
  const opening = (stages: Record<string, Stage>) => refusal(starting(home, stages).opening);

  expect(await opening({})).toMatchObject(naming("orders"));
  expect(await opening({ orders: away })).toMatchObject(naming("things"));
  for (const wrong of [home.another(), third, home, foreignHome, foreignAway])
    expect(await opening({ orders: wrong, things: third })).toMatchObject(naming("orders"));
  for (const foreign of [foreignHome, foreignAway])
    expect(await opening({ orders: away, things: third, more: foreign })).toMatchObject(naming("more"));
  expect((await refusal(away.client())).message).toMatch(/whose home is another/);
  expect(await opening({ orders: away, things: third })).toBeUndefined();
});

scene("a store that is emptied or swapped under a client is never read", async (home) => {
  const foreignAway = home.another();
  await (await placed(home.another(), { orders: foreignAway })).db.transaction((tx) => buy(tx, 7));
  const away = home.another();
  const [first, second] = [await placed(home, { orders: away }), await placed(home, { orders: away })];
  await first.db.transaction((tx) => buy(tx, 30));
  await home.rest();

  replace(away, home.another());
  expect(await refusal(both(first.db))).toMatchObject(naming("orders", "CORRUPT"));
  replace(away, foreignAway);
  expect(await refusal(both(second.db))).toMatchObject(naming("orders", "CORRUPT"));
  expect(await balanceNow(first.db, "wang")).toBe(70);
});

scene("nor is one that is emptied between two calls of a batch", async (home) => {
  const away = home.another();
  const { db, wireTo } = await placed(home, { orders: away });
  await db.transaction((tx) => buy(tx, 30));
  await home.rest();
  const read = wireTo(away).intercept(reading("o1"));
  const outcome = refusal(db.transaction(amount));
  await read.arrived;

  replace(away, home.another());
  await read.release();

  expect(await outcome).toMatchObject(naming("orders", "CORRUPT"));
});

scene("a store that was down at open is verified before it is used", async (home) => {
  const [away, empty] = [home.another(), home.another()];
  await (await placed(home, { orders: away })).db.transaction((tx) => buy(tx, 30));
  const { opening, wireTo } = starting(home, { orders: empty });
  wireTo(empty).connected = false;
  const db = await opening;

  wireTo(empty).connected = true;

  expect(await refusal(both(db))).toMatchObject(naming("orders"));
  expect(await refusal(db.transaction((tx) => buy(tx, 1)))).toMatchObject(naming("orders"));
  expect(await empty.records("heads", "meta")).toEqual([]);
});

everyScene("a client that ran before a table was placed is refused there, and only there", async (home) => {
  const away = home.another();
  const uses = [
    (db) => db.transaction(amount),
    (db) => db.transaction((tx) => collect(tx.scan(orders))),
    (db) => db.transaction((tx) => tx.getForUpdate(orders, "o1", "amount")),
    ...["auto", "two-phase", "async"].map((commit) => (db) => db.transaction((tx) => buy(tx, 1), { commit })),
    (db) => db.gc({ keepMs: 0 }),
    (db) => db.settled(),
    (db) => collect(exportBackup(db)),
    listTables,
    check,
  ];
  const stale = [];
  for (const _ of uses) stale.push(await home.client());
  const { db } = await placed(home, { orders: away });
  await db.startWorker([observer("any", orders, "amount", async () => {})]);
  await db.transaction((tx) => buy(tx, 30));

  for (const [at, use] of uses.entries()) {
    expect(await refusal(use(stale[at])), String(use)).toMatchObject(naming("orders"));
    await setBalances(stale[at], { li: at });
  }
  expect(await both(db)).toEqual([70, 30]);
  expect(await check(db)).toMatchObject({ faults: 0 });
});

everyScene("such a client leaves alone a lock whose primary it cannot find", async (home) => {
  const away = home.another();
  const [reader, collector] = [await home.client(), await home.client()];
  const owner = await placed(home, { orders: away });
  void codeOf(owner.db.transaction((tx) => buy(tx, 30)));
  await owner.at(away).die("after", unlocking("o1"));
  await home.sleep(deadAfterMs);

  expect(await refusal(balanceNow(reader, "wang"))).toMatchObject(naming("orders"));
  expect(await refusal(collector.gc({ keepMs: 0 }))).toMatchObject(naming("orders"));

  expect(await both((await placed(home, { orders: away })).db)).toEqual([70, 30]);
});

everyScene("nor does it roll back an async commit whose secondary it cannot find", async (home) => {
  const away = home.another();
  const stale = await home.client();
  const owner = await placed(home, { orders: away }, { commit: "async" });
  const dying = owner.at(home).die("before", unlocking("wang"));
  await owner.db.transaction((tx) => buy(tx, 30, "account"));
  await dying;
  await home.sleep(2 * lockTtlMs);

  expect(await refusal(balanceNow(stale, "wang"))).toMatchObject(naming("orders"));

  expect(await both((await placed(home, { orders: away })).db)).toEqual([70, 30]);
});

everyScene("its collector does not pass over the locks of a store that it does not know", async (home) => {
  const away = home.another();
  const stale = await home.client();
  const owner = await placed(home, { orders: away }, { commit: "two-phase" });
  void codeOf(owner.db.transaction((tx) => buy(tx, 30, "account")));
  await owner.at(away).die("before", unlocking("o1"));
  await setBalances(stale, { wang: 70 });
  await home.sleep(deadAfterMs);

  await codeOf(stale.gc({ keepMs: 0 }));

  expect(await both((await placed(home, { orders: away })).db)).toEqual([70, 30]);
});

everyScene("what it read of the table before cannot carry its commit", async (home) => {
  const tx = await (await home.client()).begin();
  write(tx, { li: (await amount(tx)) ?? 0 });

  await (await placed(home, { orders: home.another() })).db.transaction((other) => buy(other, 30));

  expect(await refusal(tx.commit())).toMatchObject(naming("orders"));
});

scene("an async commit whose locks came after the placing is not completed on the former store", async (home) => {
  const away = home.another();
  const [owner, stale] = [await home.actor({ commit: "async" }), await home.client()];
  const locks = [owner.wire.intercept(locking("wang")), owner.wire.intercept(locking("o1"))];
  void codeOf(owner.db.transaction((tx) => buy(tx, 30, "account")));
  await locks[1].arrived;
  owner.process.kill();
  const { db } = await placed(home, { orders: away });
  for (const lock of locks) await lock.land();
  await home.sleep(2 * lockTtlMs);

  await codeOf(balanceNow(stale, "wang"));

  expect(await both(db)).toEqual([undefined, undefined]);
  await db.gc({ keepMs: 0 });
  expect(await away.lockedRows()).toEqual([]);
});

scene("placing forces the lock of a writer that has passed its checks", async (home) => {
  const writer = await home.actor();
  const commitPoint = writer.wire.intercept(unlocking("o1"));
  const commit = codeOf(writer.db.transaction((tx) => buy(tx, 30), { maxAttempts: 1 }));
  await commitPoint.arrived;

  const { db } = await placed(home, { orders: home.another() });
  await commitPoint.release();

  expect(await commit).not.toBe("ok");
  expect(await both(db)).toEqual([undefined, undefined]);
});

everyScene("a writer that comes between the check and the activation wins", async (home) => {
  const writer = await home.client();
  const placer = starting(home, { orders: home.another() });
  const activation = placer.wireTo(home).intercept(controlSwap(2));
  await activation.arrived;

  await writer.transaction((tx) => buy(tx, 30));
  await activation.release();

  expect((await refusal(placer.opening)).message).toMatch(/"orders" holds data.*export.*restore/);
  expect(await both(writer)).toEqual([70, 30]);
});

atomicScene("a commit in one phase that lands after the placing is refused", async (home) => {
  const writer = await home.actor();
  const step = writer.wire.intercept(committing("o1"));
  const commit = refusal(writer.db.transaction((tx) => buy(tx, 30)));
  await step.arrived;

  const { db } = await placed(home, { orders: home.another() });
  await step.release();

  expect(await commit).toBeInstanceOf(Error);
  expect(await both(db)).toEqual([undefined, undefined]);
});

scene("clients that start together, after one that died in the middle, agree on one store", async (home) => {
  const away = home.another();
  await home.client();
  const doomed = starting(home, { orders: away });
  await doomed.wireTo(home).intercept(controlSwap(1)).land();
  doomed.process.kill();

  const clients = await Promise.all([1, 2, 3].map(() => placed(home, { orders: away, things: away })));

  await clients[0].db.transaction((tx) => buy(tx, 30));
  for (const { db } of clients) expect(await both(db)).toEqual([70, 30]);
  expect(await home.control()).toMatchObject({ announced: null, placements: { length: 2 } });
});

scene("a table moves only once nothing of it is left, and can be named to stay", async (home) => {
  const [away, third] = [home.another(), home.another()];
  const db = await home.client();
  await db.transaction((tx) => buy(tx, 30));
  await db.transaction((tx) => tx.delete(orders, "o1", "amount"));

  expect(await refusal(placed(home, { orders: away }))).toMatchObject(naming("orders"));
  expect(await away.records("meta")).toEqual([]);
  await home.sleep(300);
  await db.gc({ keepMs: 0 });
  expect(await refusal(placed(home, { "*": away }))).toMatchObject(naming("accounts"));
  const several = await placed(home, { "*": away, accounts: home });
  await several.db.transaction((tx) => buy(tx, 30));

  expect(await balanceNow(db, "wang")).toBe(70);
  expect(await refusal(placed(home, { "*": away, accounts: home, orders: third }))).toMatchObject(naming("orders"));
  await placed(home, { "*": away, accounts: home, things: third });
  expect(await refusal(several.db.transaction((tx) => tx.get(things, "a", "b")))).toMatchObject(naming("things"));
  expect(await both(several.db)).toEqual([70, 30]);
});

everyScene("a placer whose announcement was withdrawn does not activate the next one", async (home) => {
  const writer = await home.client();
  const first = starting(home, { orders: home.another() });
  const activation = first.wireTo(home).intercept(controlSwap(2));
  await activation.arrived;
  const second = starting(home, { orders: home.another() });
  const announcement = second.wireTo(home).intercept(controlSwap(1));
  await announcement.arrived;
  await writer.transaction((tx) => buy(tx, 30));
  const withdrawal = second.wireTo(home).intercept(controlSwap(2));
  await announcement.release();
  await withdrawal.arrived;

  await activation.release();
  await refusal(first.opening);
  await withdrawal.release();
  await refusal(second.opening);

  expect(await both(await home.client())).toEqual([70, 30]);
});

scene("a table is not moved though its only value lies beyond a page of empty heads", async (home) => {
  const db = await home.client();
  const undone = await db.begin();
  for (const row of "abcd") undone.set(orders, row, "amount", 1);
  await undone.flush();
  await undone.rollback();
  await db.transaction((tx) => buy(tx, 30));
  await home.rest();

  const placing = placed(home, { orders: home.another() }, { tuning: { pageRecords: 2 } });

  expect(await refusal(placing)).toMatchObject(naming("orders"));
});
