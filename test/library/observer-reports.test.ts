import { observer } from "percolator-kv";
import { expect } from "vitest";
import { balanceNow } from "../hazards/bank.js";
import { scene } from "../hazards/stage.js";
import { accounts, codeOf, collect, setBalances } from "../suite/site.js";

const failing = (error: unknown) => observer("failing", accounts, "balance", () => Promise.reject(error));

scene("a handler that always fails on a cell that keeps changing is reported once", async (stage) => {
  const db = await stage.client();
  await db.startWorker([failing(new TypeError("a bug"))]);
  for (let beat = 0; beat < 20; beat++) await setBalances(db, { wang: beat }).then(() => stage.sleep(1000));

  expect(await collect(db.failures())).toEqual([]);
  expect(stage.errors).toMatchObject([
    { code: "OBSERVER_FAILED", message: expect.stringMatching(/keeps failing at.*"wang".*a bug/) },
  ]);
});

scene("a handler that fails only now and then is not reported", async (stage) => {
  const db = await stage.client();
  let runs = 0;
  await db.startWorker([observer("flaky", accounts, "balance", () => ++runs % 3 && Promise.reject(new Error("busy")))]);
  for (let beat = 0; beat < 10; beat++) await setBalances(db, { wang: beat }).then(() => db.settled());

  expect([runs, stage.errors]).toEqual([30, []]);
});

scene("an error whose message is no string is set aside like any other", async (stage) => {
  const db = await stage.client();
  await db.startWorker([failing(Object.assign(new Error(), { message: { text: "bad field" } }))]);
  await setBalances(db, { wang: 1 });

  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect(await collect(db.failures())).toMatchObject([{ error: expect.stringContaining("bad field") }]);
});

scene("a handler or a watch that finds its database closed has not failed", async (stage) => {
  const db = await stage.client();
  const readLate = () => stage.sleep(200).then(() => balanceNow(db, "li"));
  await db.startWorker([observer("late", accounts, "balance", readLate)], { maxAttempts: 1 });
  await setBalances(db, { wang: 1 });
  await stage.sleep(150);
  const watching = codeOf(collect(db.watch(() => stage.sleep(10).then(() => balanceNow(db, "li")))));
  await stage.sleep(5);

  await db.close();

  expect([await watching, stage.errors]).toEqual(["ok", []]);
  expect(await (await stage.client()).observers()).toMatchObject([{ backlog: 1, failed: 0 }]);
});
