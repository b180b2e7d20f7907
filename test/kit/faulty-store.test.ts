import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore, type Operation, open, type Store } from "percolator-kv";
import { type Fault, type FaultOptions, faultyStore } from "percolator-kv/testing";
import { expect, test } from "vitest";
import { transfer } from "../suite/modes.js";
import { balances } from "../suite/site.js";

const batch: Operation[] = Array.from({ length: 10 }, () => ({ kind: "increment", amount: 1 }));
const unavailable = { code: "STORE_UNAVAILABLE" };
const closed = { code: "CLOSED" };

function wrap(options?: FaultOptions) {
  let landed = 0;
  const memory = memoryStore();
  const inner: Store = {
    ...memory,
    run(namespace, operations) {
      landed += operations.length;
      return memory.run(namespace, operations);
    },
  };
  const store = faultyStore(inner, options);
  return { store, send: () => store.run("n", batch), landed: () => landed };
}

test.each<[Fault, boolean, number, number]>([
  ["lost-request", false, 0, 0],
  ["lost-reply", false, 10, 10],
  ["late", false, 0, 10],
  ["twice", true, 20, 20],
  ["delay", true, 10, 10],
])("%s: answered is %s, with %i operations landed by then and %i in the end", async (fault, answered, then, later) => {
  const { store, send, landed } = wrap({ faultRate: 1, faults: [fault] });
  if (answered) expect(await send()).toHaveLength(10);
  else await expect(send()).rejects.toMatchObject(unavailable);
  expect(landed()).toBe(then);
  await store.heal();
  expect(landed()).toBe(later);
  expect(await send()).toContain(later + 10);
});

test("of a partial batch the start lands, and the rest is answered with errors", async () => {
  const { send, landed } = wrap({ faultRate: 1, faults: ["partial"], seed: 3 });
  const answers = await send();
  expect(landed()).toBeGreaterThan(0);
  expect(answers).toMatchObject(batch.map((_, index) => (index < landed() ? index + 1 : unavailable)));
});

test("a seed decides the faults", async () => {
  async function trace(seed: number) {
    const { send } = wrap({ seed, faultRate: 0.5, faults: ["lost-request", "lost-reply", "twice", "partial"] });
    const outcomes = [];
    for (let call = 0; call < 30; call++) outcomes.push(await send().then(String, String));
    return outcomes;
  }
  expect(await trace(7)).toEqual(await trace(7));
  expect(await trace(7)).not.toEqual(await trace(8));
});

test("it declares `ordered` and `atomic` only if it keeps the order", async () => {
  for (const reorder of [false, true]) {
    const { store, send } = wrap({ reorder });
    const { ordered, optional } = await store.connect({ namespace: "n", durability: "verify", create: true });
    const kept = (await send()).every((count, index) => count === index + 1);
    expect([ordered, kept]).toEqual([!reorder, !reorder]);
    expect(optional).toEqual(reorder ? ["count", "time"] : ["count", "time", "atomic"]);
  }
});

test.each([
  ["before", 20, 20],
  ["midway", 21, 29],
  ["after", 30, 30],
] as const)("a crash %s the nth call from now ends the client", async (moment, least, most) => {
  const { store, send, landed } = wrap({ seed: 2 });
  await send();
  store.crashAt(2, moment);
  await send();
  expect(store.crashed).toBe(false);
  await expect(send()).rejects.toMatchObject(closed);
  await expect(send()).rejects.toMatchObject(closed);
  expect(store).toMatchObject({ crashed: true, calls: 3 });
  expect(landed()).toBeGreaterThanOrEqual(least);
  expect(landed()).toBeLessThanOrEqual(most);
});

test("a pause holds requests and replies until resume, or a crash", async () => {
  const { store, send, landed } = wrap();
  const sent = send();
  store.pause();
  const held = send();
  expect(await Promise.race([sent, held, sleep(10, "waiting")])).toBe("waiting");
  expect(landed()).toBe(10);
  store.resume();
  expect([(await sent).at(-1), (await held).at(-1)]).toEqual([10, 20]);

  store.pause();
  const lost = send();
  store.crash();
  await expect(lost).rejects.toMatchObject(closed);
  expect(landed()).toBe(20);
});

test("bad settings are refused", () => {
  const refused = expect.objectContaining({ code: "INVALID_ARGUMENT" });
  for (const options of [{ faultRate: 5 }, { seed: 0.5 }, { faults: ["lost"] }, { faults: [] }, { maxDelayMs: -1 }]) {
    expect(() => wrap(options as FaultOptions)).toThrow(refused);
  }
  expect(() => wrap().store.crashAt(0, "after")).toThrow(refused);
  expect(() => wrap().store.crashAt(1, "later" as "after")).toThrow(refused);
});

test.each([false, true])("a client rides out every fault, with reorder %s (seed 1)", async (reorder) => {
  const store = faultyStore(memoryStore(), { faultRate: 0.2, maxDelayMs: 3, reorder });
  const db = await open(store, { lockTtlMs: 200 });
  await Promise.all(Array.from({ length: 10 }, () => transfer(db, "wang", "li")));
  await store.heal();
  expect(db.stats().storeRetries).toBeGreaterThan(0);
  expect(await balances(db)).toEqual({ wang: -10, li: 10 });
  await db.close();
});
