import { observer } from "percolator-kv";
import { expect } from "vitest";
import { accounts, codeOf, collect, setBalances } from "../suite/site.js";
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

  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect(await collect(db.failures())).toHaveLength(3);
});
