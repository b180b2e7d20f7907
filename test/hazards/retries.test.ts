import { observer } from "percolator-kv";
import { expect } from "vitest";
import { accounts, codeOf, collect, setBalances } from "../suite/site.js";
import { ones } from "./counting.js";
import { everyScene } from "./stage.js";

everyScene("changes that are put back together and still fail are set aside again", async (stage) => {
  const db = await stage.client();
  await db.startWorker([
    observer("picky", accounts, "balance", (_, { value }) => value || Promise.reject(new Error("no"))),
  ]);
  for (const row of "abc") {
    await setBalances(db, { [row]: 0 }).then(() => codeOf(db.settled()));
    await setBalances(db, { sound: 1 }).then(() => codeOf(db.settled()));
  }

  expect(await db.retryFailures()).toBe(3);

  expect(await codeOf(db.settled({ timeoutMs: 120_000 }))).toBe("OBSERVER_FAILED");
  expect(await collect(db.failures())).toHaveLength(3);
});

everyScene("changes that are put back during an outage spare the service, and outlast it", async (stage) => {
  const db = await stage.client();
  let [calls, isDown] = [0, true];
  const calling = observer(
    "calling",
    accounts,
    "balance",
    () => ++calls && isDown && Promise.reject(new Error("down")),
  );
  const hasty = await db.startWorker([calling], { maxAttempts: 1 });
  await setBalances(db, ones(100)).then(() => codeOf(db.settled()));
  await hasty.close();

  await db.retryFailures();
  expect((await db.observers())[0]).not.toHaveProperty("error");
  calls = 0;
  await db.startWorker([calling]);
  await stage.sleep(10_000);
  expect(calls).toBeLessThan(100);
  isDown = false;
  expect(await codeOf(db.settled())).toBe("ok");
});

everyScene("mended changes that are put back do not wait for second tries of those that still fail", async (stage) => {
  const db = await stage.client();
  let isMended = false;
  const picky = observer("picky", accounts, "balance", (_, { value }) => {
    if (!isMended || value === 0) throw new Error("no");
  });
  const hasty = await db.startWorker([picky], { maxAttempts: 1 });
  const bad = Object.fromEntries(Object.keys(ones(100)).map((row) => [`bad ${row}`, 0]));
  await setBalances(db, { ...bad, ...ones(20) }).then(() => codeOf(db.settled()));
  await hasty.close();
  isMended = true;
  await db.startWorker([picky]);

  await db.retryFailures();
  await stage.sleep(40_000);

  expect(db.stats().observerRuns).toBe(20);
});
