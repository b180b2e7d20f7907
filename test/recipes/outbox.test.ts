import { table } from "percolator-kv";
import { type Delivery, outbox } from "percolator-kv/recipes";
import { expect, test } from "vitest";
import { all, faultySite, openForTest, seeds } from "./under-faults.js";

const mail = outbox<string>("mail");

test("only committed messages are delivered, in order, also those from before the first worker", async () => {
  const db = await openForTest();
  const letters = [..."abcdefghijkl"];
  await db.transaction((tx) => Promise.all(letters.map((letter) => mail.enqueue(tx, "k", letter))));
  const undone = await db.begin();
  await mail.enqueue(undone, "k", "rolled back");
  await undone.flush();
  const delivered: string[] = [];
  await mail.startWorker(db, ({ message }) => delivered.push(message));
  await undone.rollback();
  await db.transaction((tx) => mail.enqueue(tx, "k", "last"));
  await db.settled();
  expect(delivered).toEqual([...letters, "last"]);
  expect(await all((await db.snapshot()).scan(table("mail.messages")))).toEqual([]);
});

test("a delivery that fails holds up its own key only, and repeats no earlier message", async () => {
  const db = await openForTest();
  await db.transaction(async (tx) => {
    for (const message of ["a1", "a2", "a3", "b1"]) await mail.enqueue(tx, message[0], message);
  });
  const delivered: string[] = [];
  let isDown = true;
  const deliver = ({ message }) => {
    if (isDown && message === "a2") throw new Error("the mail server is down");
    delivered.push(message);
  };
  await mail.startWorker(db, deliver, { maxAttempts: 2 });
  await expect(db.settled()).rejects.toThrow("the mail server is down");
  expect(delivered.toSorted()).toEqual(["a1", "b1"]);
  isDown = false;
  await db.retryFailures();
  await db.settled();
  expect(delivered.slice(2)).toEqual(["a2", "a3"]);
});

test.each(seeds)("under faults and crashes, each message arrives, in commit order (seed %i)", async (seed) => {
  const { db, below, crashing, crashingWorkers } = await faultySite(seed);
  const log = table<{ messages: string[] }>("log");
  const deliveries: Delivery<string>[] = [];
  let serial = 0;
  const write = (client) => {
    const [key, message] = [`k${below(3)}`, `m${serial++}`];
    return client.transaction(async (tx) => {
      tx.set(log, key, "messages", [...((await tx.get(log, key, "messages")) ?? []), message]);
      await mail.enqueue(tx, key, message);
    });
  };
  const startUnreliable = (client) =>
    mail.startWorker(client, (delivery) => {
      deliveries.push(delivery);
      if (below(5) === 0) throw new Error("the reply was lost");
    });
  await Promise.all([crashing(5, write), crashing(5, write), ...[1, 2].map(() => crashingWorkers(6, startUnreliable))]);
  await mail.startWorker(db, (delivery) => deliveries.push(delivery));
  await db.settled();

  const firsts = [...new Map(deliveries.map((each) => [each.idempotencyKey, each])).values()];
  const committed = await all((await db.snapshot()).scan(log));
  for (const { row, value } of committed) {
    const arrived = firsts.filter(({ key }) => key === row).map(({ sequence, message }) => [sequence, message]);
    expect(arrived).toEqual(value.map((message, index) => [index + 1, message]));
  }
  expect(firsts).toHaveLength(committed.flatMap(({ value }) => value).length);
  expect(firsts.length).toBeGreaterThanOrEqual(20);
});

test("an outbox that shares its name with a table says so, and leaves that table's cells alone", async () => {
  const db = await openForTest();
  const own = table("mail");
  await db.transaction(async (tx) => {
    tx.set(own, "a", "delivered", true);
    await mail.enqueue(tx, "a", "hello");
  });
  await mail.startWorker(db, () => {}, { maxAttempts: 1 });

  await expect(db.settled()).rejects.toThrow(/Outbox "mail" keeps .* another name/);
  expect(await db.get(own, "a", "delivered")).toBe(true);
});
