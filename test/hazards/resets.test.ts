import { memoryStore, open } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, codeOf, setBalances } from "../suite/site.js";
import { countRuns } from "./counting.js";
import { everyScene, type Stage } from "./stage.js";

const allRecords = (stage: Stage) => stage.records("data", "heads", "meta", "notifications", "history");

async function putBack(stage: Stage, copy: Awaited<ReturnType<typeof allRecords>>) {
  const removals = (await allRecords(stage)).map(({ row, column, revision }) => ({
    kind: "remove",
    row,
    column,
    expected: revision,
  }));
  await stage.store.run("percolator", [...removals, ...copy.map((record) => ({ kind: "put", ...record }))]);
}

for (const how of ["emptied", "put back to an older copy"]) {
  everyScene(`a client that sat idle while the store was ${how} writes nothing past its observers`, async (stage) => {
    const idle = await stage.client();
    const copy = how === "emptied" ? [] : await allRecords(stage);
    const first = await stage.client();
    await first.startWorker([countRuns]);
    await first.settled();
    await first.gc({ keepMs: 0 });
    await first.close();
    await setBalances(idle, { wang: 1 });
    await stage.sleep(5000);

    // The counter goes on, as it would have caught up by now.
    await putBack(stage, copy);
    const second = await stage.client();
    await second.startWorker([countRuns]);
    await second.settled();
    // The new store may have had more changes than the old one.
    for (let pass = 0; how === "emptied" && pass < 5; pass++) await second.gc({ keepMs: 0 });

    expect(await codeOf(setBalances(idle, { li: 1 }))).toBe("CORRUPT");
    expect((await stage.head("li"))?.writes ?? []).toEqual([]);
  });
}

test("a new database is noticed though its store has begun its revisions again", async () => {
  let store = memoryStore();
  const server = {
    connect: (options) => store.connect(options),
    run: (...call) => store.run(...call),
    close: async () => {},
  };
  await using idle = await open(server, { onError() {} });
  await setBalances(idle, { wang: 1 });
  store = memoryStore();
  await using fresh = await open(server);
  for (let count = 0; count < 200; count++) await setBalances(fresh, { li: count });

  expect(await codeOf(idle.get(accounts, "wang", "balance"))).toBe("CORRUPT");
});
