import { memoryStore, open } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, codeOf, setBalances } from "../suite/site.js";
import { countRuns } from "./counting.js";
import { atomicScene, everyScene, play } from "./stage.js";

for (const how of ["emptied", "put back to an older copy"]) {
  everyScene(`a client that sat idle while the store was ${how} writes nothing past its observers`, async (stage) => {
    const idle = await stage.client();
    const copy = how === "emptied" ? [] : await stage.copy();
    const first = await stage.client();
    await first.startWorker([countRuns]);
    await first.settled();
    await first.gc({ keepMs: 0 });
    await first.close();
    await setBalances(idle, { wang: 1 });
    await stage.sleep(5000);

    // The counter goes on, as it would have caught up by now.
    await stage.putBack(copy);
    const second = await stage.client();
    await second.startWorker([countRuns]);
    await second.settled();
    // The new store may have had more changes than the old one.
    for (let pass = 0; how === "emptied" && pass < 5; pass++) await second.gc({ keepMs: 0 });

    expect(await codeOf(setBalances(idle, { li: 1 }))).toBe("CORRUPT");
    expect((await stage.head("li"))?.writes ?? []).toEqual([]);
  });
}

for (const ordered of [true, false]) {
  for (const reader of ["db.get", "a snapshot", "db.begin"]) {
    test(`${reader} gives nothing from an older copy [${ordered ? "ordered" : "unordered"}]`, () =>
      play(
        ordered,
        async (stage) => {
          const db = await stage.client();
          await setBalances(db, { wang: 1 });
          await stage.rest();
          const copy = await stage.copy();
          await setBalances(db, { wang: 2 });
          const reads = reader === "db.get" ? db : await (reader === "db.begin" ? db.begin() : db.snapshot());
          await stage.sleep(1000);

          await stage.putBack(copy);
          stage.lostTimestamps = 1;

          expect(await codeOf(reads.get(accounts, "wang", "balance"))).toBe("CORRUPT");
        },
        ["count"],
      ));
  }
}

atomicScene("a client that has only used db.get notices that what it read is gone", async (stage) => {
  const [reader, writer] = [await stage.client(), await stage.client()];
  await setBalances(writer, { wang: 1 });
  expect(await reader.get(accounts, "wang", "balance")).toBe(1);
  await writer.close();

  stage.lostTimestamps = 1;

  expect(await codeOf(reader.transaction((tx) => tx.get(accounts, "li", "balance")))).toBe("CORRUPT");
});

atomicScene("an idle client notices an older copy before others have moved the counter on again", async (stage) => {
  const idle = await stage.client();
  await setBalances(idle, { wang: 1 });
  await stage.sleep(10_000);

  stage.lostTimestamps = 1;
  await stage.sleep(3100);
  stage.lostTimestamps = 0;

  expect(stage.errors).toMatchObject([{ code: "CORRUPT" }]);
  expect(await codeOf(setBalances(idle, { wang: 2 }))).toBe("CORRUPT");
});

atomicScene("to notice that, a stream of reads looks at the counter once a second", async (stage) => {
  const actor = await stage.actor();
  const untilMs = stage.time.nowMs + 5500;
  const sent = await actor.sends(async () => {
    while (stage.time.nowMs < untilMs) await actor.db.get(accounts, "wang", "balance");
  });
  expect(sent.filter(({ kind }) => kind === "count")).toHaveLength(5);
});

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
