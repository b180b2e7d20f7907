import { type ObserverOptions, observer, PercolatorError, RetryLater } from "percolator-kv";
import { outbox } from "percolator-kv/recipes";
import { expect } from "vitest";
import { add, column, countRuns, ones, sums } from "../hazards/counting.js";
import { atomicScene, type Stage } from "../hazards/stage.js";
import { accounts, codeOf, collect, setBalances, things } from "../suite/site.js";

/** An observer that calls `service` for each of `rows`, and counts the runs that commit. */
async function calling(
  stage: Stage,
  rows: Record<string, number>,
  service: (row: string, signal: AbortSignal) => unknown,
  options?: ObserverOptions,
) {
  const db = await stage.client();
  const calls: string[] = [];
  await setBalances(db, rows);
  const handler = async (tx, { row, signal }) => {
    calls.push(row);
    await stage.sleep(5);
    await service(row, signal);
    await add(tx, row, "runs", 1);
  };
  await db.startWorker([observer("call", accounts, "balance", handler, options)]);
  return { db, calls };
}

function fail(message: string): never {
  throw new Error(message);
}

const never = () => new Promise(() => {});
const messages = (stage: Stage) => stage.errors.map(({ message }) => message);
const poison = (count: number) => Object.fromEntries(Object.keys(ones(count)).map((row) => [`bad ${row}`, 1]));

for (const cells of [4, 100]) {
  atomicScene(`an outage sets none of ${cells} cells aside, and the observer resumes by itself`, async (stage) => {
    let isDown = true;
    const { db, calls } = await calling(stage, ones(cells), () => isDown && fail("503 from the service"));

    await expect(db.settled({ timeoutMs: 5000 })).rejects.toMatchObject({
      code: "TIMEOUT",
      message: expect.stringMatching(/"call" is failing: 503 from the service/),
    });
    expect(calls.length).toBeLessThan(60);
    await stage.sleep(80_000);
    expect(calls.length).toBeLessThan(cells + 60);
    expect(await db.observers()).toMatchObject([{ backlog: cells, failed: 0, error: "503 from the service" }]);
    expect(messages(stage)).toEqual([expect.stringMatching(/"call" backs off.*503/)]);

    isDown = false;
    await db.settled({ timeoutMs: 8000 });
    expect(await column(db, "runs")).toEqual(ones(cells));
  });
}

for (const [perSecond, burst] of [
  [20, 20],
  [5, 1],
]) {
  atomicScene(`a rate limit of ${perSecond} calls a second sets nothing aside`, async (stage) => {
    let [tokens, filledMs] = [burst, 0];
    const { db, calls } = await calling(stage, ones(100), () => {
      tokens = Math.min(burst, tokens + ((stage.time.nowMs - filledMs) * perSecond) / 1000);
      filledMs = stage.time.nowMs;
      if (tokens < 1) fail("429");
      tokens--;
    });
    await db.settled({ timeoutMs: 60_000 });
    expect(await column(db, "runs")).toEqual(ones(100));
    expect(calls.length).toBeLessThan(8 * 100);
  });
}

atomicScene("poisonous cells stop neither the healthy ones among them nor those that come later", async (stage) => {
  const { db } = await calling(stage, { ...poison(40), ...ones(10) }, (row) => row.startsWith("bad") && fail("no"));
  await stage.sleep(5000);
  expect(await column(db, "runs")).toEqual(ones(10));
  await stage.sleep(20_000);
  await setBalances(await stage.client(), { late: 1 });
  await stage.sleep(700);
  expect(await column(db, "runs")).toHaveProperty("late");
});

atomicScene("poisonous cells are set aside once new changes keep succeeding between their failures", async (stage) => {
  const { db } = await calling(stage, poison(20), (row) => row.startsWith("bad") && fail("no"));
  await stage.sleep(10_000);
  for (const row of Object.keys(ones(5))) {
    await setBalances(db, { [row]: 1 });
    await stage.sleep(3000);
  }
  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect(await db.observers()).toMatchObject([{ backlog: 0, failed: 20 }]);
  expect(await column(db, "runs")).toEqual(ones(5));
});

atomicScene("poisonous cells do not slow a burst of healthy changes", async (stage) => {
  const { db } = await calling(stage, poison(40), (row) => row.startsWith("bad") && fail("no"));
  await stage.sleep(20_000);
  await setBalances(db, ones(150));
  await stage.sleep(2000);
  expect(Object.keys(await column(db, "runs"))).toHaveLength(150);
});

atomicScene("an outage that follows poisonous cells sets no healthy one aside", async (stage) => {
  let isDown = false;
  const { db } = await calling(stage, poison(4), (row) => (isDown || row.startsWith("bad")) && fail("no"));
  for (let round = 0; round < 6; round++) {
    await stage.sleep(2500);
    await setBalances(db, { early: round });
  }
  await stage.rest();
  isDown = true;
  await setBalances(db, ones(10));
  await stage.sleep(60_000);
  isDown = false;
  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect(await column(db, "runs")).toMatchObject(ones(10));
});

atomicScene("a rate limit that steady changes overrun sets nothing aside", async (stage) => {
  let lastMs = -Infinity;
  const { db } = await calling(stage, {}, () => {
    if (stage.time.nowMs - lastMs < 200) fail("429");
    lastMs = stage.time.nowMs;
  });
  for (const [index, row] of Object.keys(ones(100)).entries()) {
    await setBalances(db, { [row]: 1 });
    await stage.sleep(50 + ((index * 73) % 220));
  }
  await db.settled({ timeoutMs: 60_000 });
  expect(await column(db, "runs")).toEqual(ones(100));
});

atomicScene("with a maxAttempts of its own, many poisonous cells are all set aside", async (stage) => {
  const { db, calls } = await calling(stage, poison(10), () => fail("no"), { maxAttempts: 2 });
  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect([(await collect(db.failures())).length, calls.length]).toEqual([10, 20]);
  expect(messages(stage).filter((message) => /gave up on/.test(message))).toHaveLength(10);
});

atomicScene("failing outbox keys that keep getting messages do not hold up another key", async (stage) => {
  const [db, mail, delivered] = [await stage.client(), outbox<number>("mail"), [] as string[]];
  await mail.startWorker(db, ({ key }) => (key === "good" ? delivered.push(key) : fail("no")));
  for (let round = 0; round < 20; round++) {
    await db.transaction(async (tx) => {
      for (const key of ["a", "b", "c", "d", ...(round === 15 ? ["good"] : [])]) await mail.enqueue(tx, key, round);
    });
    await stage.sleep(100);
  }
  expect(delivered).toEqual(["good"]);
});

atomicScene("RetryLater pauses its observer alone, and is no failure", async (stage) => {
  const limit = () => {
    if (stage.time.nowMs < 9000) throw new RetryLater(5000);
  };
  const { db, calls } = await calling(stage, ones(10), limit, { concurrency: 2, maxAttempts: 1 });
  await db.startWorker([observer("other", accounts, "balance", (tx, { row }) => add(tx, row, "other", 1))]);
  await db.settled({ observers: ["other"], timeoutMs: 1000 });
  await stage.sleep(3500);
  expect(calls).toHaveLength(2);

  await db.settled();

  expect(await column(db, "runs")).toEqual(ones(10));
  expect([calls.length, db.stats().observerFailures, stage.errors]).toEqual([13, 0, []]);
  expect(() => new RetryLater(Number.NaN)).toThrow(/finite number/);
});

atomicScene("settled for some observers is not held up by another that never rests", async (stage) => {
  const db = await stage.client();
  await db.startWorker([observer("spin", sums, "spin", (tx) => add(tx, "all", "spin", 1)), countRuns]);
  await db.transaction((tx) => add(tx, "all", "spin", 1));
  await setBalances(db, ones(3));
  await (await stage.client({ roundTripMs: 20 })).settled({ observers: [countRuns.name], timeoutMs: 1000 });
  expect(await column(db, "runs")).toEqual(ones(3));
  await expect(db.settled({ observers: ["nobody"] })).rejects.toThrow(/no observer named "nobody"/);
});

atomicScene("a handler that outlasts its timeoutMs is aborted, and has failed", async (stage) => {
  const signals: AbortSignal[] = [];
  const hang = (_row: string, signal: AbortSignal) => signals.push(signal) && never();
  const { db } = await calling(stage, ones(1), hang, { timeoutMs: 200, maxAttempts: 2 });
  await expect(db.settled()).rejects.toThrow(/gave up on .* took over 200 ms/);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});

atomicScene("hung handlers stop no other observer, are reported, and are aborted at the end", async (stage) => {
  const [db, other] = [await stage.client(), await stage.client()];
  const signals: AbortSignal[] = [];
  const hangs = observer("hangs", accounts, "balance", (_tx, { signal }) => signals.push(signal) && never());
  const wide = observer("wide", accounts, "balance", (_tx, { signal }) => signals.push(signal) && never(), {
    concurrency: 3,
  });
  const worker = await db.startWorker([hangs, wide, countRuns], { concurrency: 2 });
  await setBalances(db, ones(5));
  await db.settled({ observers: [countRuns.name] });
  await stage.sleep(35_000);

  const hung = expect.stringMatching(/"hangs" has hung for 3\d s at cell/);
  expect(await other.observers()).toMatchObject([{ error: hung }, { backlog: 5 }, { backlog: 0 }]);
  expect(messages(stage)).toEqual([hung, expect.stringContaining('"wide"')]);
  await expect(other.settled({ timeoutMs: 100 })).rejects.toThrow(/has hung/);
  await worker.close();
  expect(signals.map(({ aborted }) => aborted)).toEqual(Array(2 + 3).fill(true));
});

for (const code of ["STORE_UNAVAILABLE", "TIMEOUT"] as const) {
  atomicScene(`a handler that throws ${code} shows everywhere, and is never set aside`, async (stage) => {
    let isDown = true;
    const service = (row: string) => isDown && row === "row 0" && Promise.reject(new PercolatorError(code, "far away"));
    const { db, calls } = await calling(stage, ones(2), service, { maxAttempts: 1 });
    await stage.sleep(20_000);
    expect(await db.observers()).toMatchObject([{ backlog: 1, failed: 0, error: "far away" }]);
    expect(stage.errors[0]).toMatchObject({ code });
    expect(db.stats()).toMatchObject({ backgroundFailures: calls.length - 1, observerFailures: calls.length - 1 });
    expect(calls.length).toBeLessThan(25);
    isDown = false;
    await db.settled();
  });
}

atomicScene("a damaged head is reported, and the backfill goes on past it", async (stage) => {
  const db = await stage.client();
  await setBalances(db, ones(3));
  const [, { row, column: name }] = await stage.records("heads");
  await stage.store.run("percolator", [{ kind: "put", row, column: name, value: Buffer.from("scribble") }]);
  await db.startWorker([countRuns]);
  await expect(db.settled()).rejects.toThrow(/gave up on .*"row 1"/);
  expect(await column(db, "runs")).toEqual({ "row 0": 1, "row 2": 1 });
  expect(stage.errors[0]).toMatchObject({ code: "CORRUPT" });
});

atomicScene("a feed that fails is reported to other clients, and stops no other", async (stage) => {
  const [db, other] = [await stage.client(), await stage.client()];
  const rebuilt = (version: number) => observer("rebuilt", sums, "x", () => {}, { version, outputs: [things] });
  await (await db.startWorker([rebuilt(1)])).close();
  await stage.store.run("percolator", [
    { kind: "put", row: "hthings\x1fr", column: "c", value: Buffer.from("scribble") },
  ]);
  await db.startWorker([rebuilt(2), countRuns]);
  await setBalances(db, ones(2));
  await stage.sleep(1500);
  expect(await other.observers()).toMatchObject([{ error: expect.stringContaining('"things"') }, { backlog: 0 }]);
  expect(stage.errors[0]).toMatchObject({ code: "CORRUPT" });
});
