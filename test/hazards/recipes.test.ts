import { observer, type Transaction, table } from "percolator-kv";
import { exportBackup, restoreBackup } from "percolator-kv/admin";
import { counter, type Delivery, DuplicateKeyError, indexedColumn, outbox } from "percolator-kv/recipes";
import { expect } from "vitest";
import { controlKey } from "../../src/encoding/keys.js";
import { accounts, codeOf, collect, setBalances, things } from "../suite/site.js";
import { doing, type Match, nth } from "./calls.js";
import { beginExport, countRuns, register } from "./counting.js";
import { everyScene, lockTtlMs, scene } from "./stage.js";
import { forbidUnhandled } from "./unhandled.js";

scene("messages that one transaction enqueues at once are all delivered, in order", async (stage) => {
  const db = await stage.client();
  const events = outbox<string>("events");
  const messages = ["placed", "paid", "shipped"];
  await db.transaction((tx) => Promise.all(messages.map((message) => events.enqueue(tx, "order", message))));

  const delivered: string[] = [];
  await events.startWorker(db, ({ message }) => delivered.push(message));
  await db.settled();

  expect(delivered).toEqual(messages);
});

scene("a row that is refused a unique key stays as it was, though its transaction commits", async (stage) => {
  const db = await stage.client();
  const users = table<{ email: string }>("users");
  const emails = indexedColumn(users, "email", { address: { key: (email) => email, unique: true } });
  await db.transaction(async (tx) => {
    await emails.set(tx, "wang", "wang@example.com");
    await emails.set(tx, "li", "li@example.com");
  });

  const refusal = await db.transaction((tx) => emails.set(tx, "li", "wang@example.com").catch((error) => error));

  expect(refusal).toBeInstanceOf(DuplicateKeyError);
  const snapshot = await db.snapshot();
  expect(await snapshot.get(users, "li", "email")).toBe("li@example.com");
  expect(await emails.find(snapshot, "address", "li@example.com")).toBe("li");
  expect(await emails.find(snapshot, "address", "wang@example.com")).toBe("wang");
});

scene("a fold that lowers a counter is kept", async (stage) => {
  const db = await stage.client();
  const stock = counter("stock");
  await stock.startWorker(db);
  await db.transaction((tx) => stock.add(tx, "tea", 5));
  await db.settled();

  await db.transaction((tx) => stock.add(tx, "tea", -2));
  await db.settled();

  expect(await db.transaction((tx) => stock.get(tx, "tea"))).toBe(3n);
  expect(await db.transaction((tx) => stock.getFolded(tx, "tea"))).toBe(3n);
});

scene("a worker that joins delivers nothing for a key whose delivery is under way", async (stage) => {
  const [db, joiner] = [await stage.client(), await stage.client()];
  const events = outbox<string>("events");
  const keys = ["a", "b", "c", "d", "e", "f"];
  await db.transaction((tx) => Promise.all(keys.map((key) => events.enqueue(tx, key, "paid"))));
  const delivered: string[] = [];
  const deliverSlowly = ({ key }: Delivery<string>) => {
    delivered.push(key);
    return stage.sleep(lockTtlMs);
  };
  await events.startWorker(db, deliverSlowly);
  await stage.rest();
  expect(delivered.toSorted()).toEqual(keys);

  await events.startWorker(joiner, deliverSlowly);
  await db.settled();

  expect(delivered.toSorted()).toEqual(keys);
});

scene("a message that is delivered again keeps its idempotency key", async (stage) => {
  const db = await stage.client();
  const events = outbox<string>("events");
  await db.transaction((tx) => events.enqueue(tx, "order", "paid"));

  const keys: string[] = [];
  await events.startWorker(db, ({ idempotencyKey }) => {
    if (keys.push(idempotencyKey) === 1) throw new Error("no answer");
  });
  await db.settled();

  expect(keys).toEqual([keys[0], keys[0]]);
});

scene("a message whose worker dies during its delivery is delivered by the next", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor()];
  const events = outbox<string>("events");
  await db.transaction((tx) => events.enqueue(tx, "order", "paid"));
  await events.startWorker(worker.db, () => new Promise(() => {}));
  await stage.sleep(500);
  worker.process.kill();

  const delivered: string[] = [];
  await events.startWorker(db, ({ message }) => delivered.push(message));
  await db.settled();

  expect(delivered).toEqual(["paid"]);
});

scene("a plain write that overtakes the recipe's counts as the later one", async (stage) => {
  const db = await stage.client();
  const users = table<{ email: string }>("users");
  const emails = indexedColumn(users, "email", { address: { key: (email) => email, unique: true } });
  const overtaken = (write: (tx: Transaction) => unknown) =>
    db.transaction((tx) => Promise.all([emails.set(tx, "wang", "wang@example.com"), write(tx)]));

  await overtaken((tx) => tx.deleteRow(users, "wang"));
  await overtaken((tx) => tx.delete(users, "wang", "email"));
  await expect(overtaken((tx) => tx.set(users, "wang", "email", "w@example.com"))).rejects.toThrow("indexedColumn");

  expect(await db.transaction((tx) => emails.find(tx, "address", "wang@example.com"))).toBeUndefined();
});

scene("a backup that leaves out an output which is being cleared leaves out its computed keys", async (stage) => {
  const [db, doomed] = [await stage.client(), await stage.actor()];
  const tiers = table<{ tier: string }>("tiers");
  const byTier = indexedColumn(tiers, "tier", { name: { key: (tier) => tier } });
  const ranking = (version: number, tier: string) =>
    observer("rank", accounts, "balance", (tx, { row }) => byTier.set(tx, row, tier), { version, outputs: [tiers] });
  await setBalances(db, { wang: 100 });
  await register(db, [ranking(1, "gold")]);
  void doomed.db.startWorker([ranking(2, "silver")]);
  await doomed.die("before", doing("scan", "heads"));

  const copy = await stage.another().client();
  await restoreBackup(copy, await collect(exportBackup(db)));

  for (const each of [db, copy]) {
    await register(each, [ranking(2, "silver")]);
    expect(await each.transaction((tx) => collect(byTier.scan(tx, "name")))).toEqual([{ key: "silver", row: "wang" }]);
  }
});

scene("a backup holds no computed keys without their guard, though the index is dropped meanwhile", async (stage) => {
  const db = await stage.client();
  const users = table<{ email: string }>("users");
  const emails = indexedColumn(users, "email", { address: { key: (email) => email, unique: true } });
  await register(db, [countRuns]);
  await db.transaction((tx) => emails.set(tx, "wang", "wang@example.com"));
  const finish = await beginExport(await stage.client());
  await db.dropIndex(users, "email.address");

  const copy = await stage.another().client();
  // The export may also refuse, as it does for an observer that is removed.
  expect(["ok", "CONFLICT"]).toContain(await codeOf(finish().then((lines) => restoreBackup(copy, lines))));
  await copy.transaction((tx) => tx.deleteRow(users, "wang"));

  expect(await copy.transaction((tx) => emails.find(tx, "address", "wang@example.com"))).toBeUndefined();
});

const places = table<{ place: { city: string } }>("places");
const byCity = indexedColumn(places, "place", { city: { key: ({ city }) => city } });
const changingControl: Match = (operation) => operation.kind === "swap" && operation.row === controlKey.row;

scene("the recipes capture a value at the call, as set does", async (stage) => {
  const db = await stage.client();
  const events = outbox<{ city: string }>("events");
  const reused = { city: "" };
  const store = (tx: Transaction, city: string) => {
    reused.city = city;
    return [byCity.set(tx, city, reused), events.enqueue(tx, "key", reused)];
  };
  await db.transaction((tx) => Promise.all([..."abc"].flatMap((city) => store(tx, city))));

  const delivered: string[] = [];
  await events.startWorker(db, ({ message }) => delivered.push(message.city));
  await db.settled();

  expect(delivered.join("")).toBe("abc");
  expect((await db.list(places)).rows.map(({ value }) => value.place?.city).join("")).toBe("abc");
});

everyScene("the enqueues that a rerun cuts short do not reject unhandled", async (stage) => {
  forbidUnhandled();
  const db = await stage.client();
  const events = outbox<number>("events");
  await db.transaction((tx) => tx.set(things, "session", "user", 1, { ttlMs: 20 }));
  await stage.sleep(25);
  let runs = 0;

  await db.transaction(async (tx) => {
    runs++;
    const user = tx.get(things, "session", "user");
    const enqueuing = [..."abc"].map((key) => events.enqueue(tx, key, 1));
    await user;
    await Promise.all(enqueuing);
  });

  expect(runs).toBe(2);
});

scene(
  "the recipes' calls that a failed savepoint leaves running write nothing, and the rest commits",
  async (stage) => {
    const db = await stage.client();
    const events = outbox<number>("events");
    const calls = [
      (tx: Transaction) => events.enqueue(tx, "key", 1),
      (tx: Transaction) => byCity.set(tx, "li", { city: "Oslo" }),
      (tx: Transaction) => byCity.set(tx, "wang", { city: "Rome" }),
    ];
    await db.transaction(calls[2]);
    await stage.rest();
    const others = async () => (await stage.heads()).filter(({ cell }) => cell.table !== "things");
    const before = await others();
    for (const [at, call] of calls.entries())
      for (const afterMs of [0, 0.5, 1.5, 2.5]) {
        const fail = () =>
          Promise.resolve(afterMs && stage.sleep(afterMs)).then(() => Promise.reject(new Error("planned")));
        await db.transaction(async (tx) => {
          tx.set(things, "kept", `${at}`, at);
          await tx.savepoint(() => Promise.all([call(tx), fail()])).catch(() => {});
        });
      }

    expect([await others(), await db.getRow(things, "kept")]).toEqual([before, { 0: 0, 1: 1, 2: 2 }]);
  },
);

for (const change of [1, 2]) {
  everyScene(`an entry written at change ${change} of its index's drop does not outlive its row`, async (stage) => {
    const [db, dropper] = [await stage.client(), await stage.actor()];
    await db.transaction((tx) => byCity.set(tx, "li", { city: "Rome" }));
    const changing = dropper.wire.intercept(nth(change, changingControl));
    const dropping = dropper.db.dropTable(places);
    await changing.arrived;
    const writing = db.transaction((tx) => byCity.set(tx, "wang", { city: "Oslo" }));
    await stage.sleep(100);
    await changing.release();
    await Promise.all([dropping, writing]);

    const entries = await db.transaction((tx) => collect(byCity.scan(tx, "city")));
    expect(entries.map(({ row }) => row)).toEqual((await db.list(places)).rows.map(({ row }) => row));
  });
}

everyScene("a drop that stalls names its cure, and spares the entries of a later namesake", async (stage) => {
  const [db, slow] = [await stage.client(), await stage.actor()];
  await db.transaction((tx) => byCity.set(tx, "li", { city: "Rome" }));
  const emptying = slow.wire.intercept(doing("scan", "heads"));
  const dropping = slow.db.dropIndex(places, "place.city");
  await emptying.arrived;
  const move = () => db.transaction((tx) => byCity.set(tx, "li", { city: "Oslo" }), { timeoutMs: 1000 });

  await expect(move()).rejects.toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("dropIndex again") });
  await db.transaction((tx) => tx.deleteRow(places, "li"));
  expect(await db.transaction((tx) => byCity.find(tx, "city", "Rome"))).toBeUndefined();
  await db.dropIndex(places, "place.city");
  await move();
  await emptying.release();
  await dropping;

  expect(await db.transaction((tx) => collect(byCity.scan(tx, "city")))).toEqual([{ key: "Oslo", row: "li" }]);
});

everyScene("a snapshot from before a drop does not take the old entries for those of a namesake", async (stage) => {
  const db = await stage.client({ isolation: "snapshot" });
  await db.transaction((tx) => byCity.set(tx, "li", { city: "Rome" }));
  let runs = 0;

  await db.transaction(async (tx) => {
    await tx.get(things, "any", "cell");
    if (++runs === 1) await db.dropIndex(places, "place.city");
    await byCity.set(tx, "li", { city: "Rome" });
  });

  expect(await db.transaction((tx) => byCity.find(tx, "city", "Rome"))).toBe("li");
});

everyScene("a drop that does not hear of its stand-in's registration still leaves nothing", async (stage) => {
  const [db, dropper] = [await stage.client(), await stage.actor()];
  await db.transaction((tx) => byCity.set(tx, "li", { city: "Rome" }));
  const changing = dropper.wire.intercept(changingControl);
  const dropping = dropper.db.dropIndex(places, "place.city");
  await changing.land();
  await changing.fail();

  expect([await dropping, (await stage.control()).indexes]).toEqual([true, []]);
  expect(await db.transaction((tx) => collect(byCity.scan(tx, "city")))).toEqual([]);
});
