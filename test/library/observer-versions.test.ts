import { type Database, observer, table } from "percolator-kv";
import { exportBackup, restoreBackup } from "percolator-kv/admin";
import { counter, outbox } from "percolator-kv/recipes";
import { expect, test } from "vitest";
import { controlKey } from "../../src/encoding/keys.js";
import { Session } from "../../src/io/session.js";
import { register as registerOnly } from "../../src/observers/registry.js";
import { doing, nth, unlocking } from "../hazards/calls.js";
import { add, column, ones, register, sums } from "../hazards/counting.js";
import { atomicScene, everyScene, scene } from "../hazards/stage.js";
import { accounts, collect, setBalances, things } from "../suite/site.js";

/** Adds differences, so that output which is not cleared, or cleared too late, shows. */
const scaled = (version: number, pause = async () => {}) =>
  observer(
    "scale",
    accounts,
    "balance",
    async (tx, { row, value = 0, previous = 0 }) => {
      await pause();
      await add(tx, row, "copy", version * (value - previous));
    },
    { version, outputs: [sums] },
  );
const times = (factor: number, count: number) =>
  Object.fromEntries(Object.keys(ones(count)).map((row) => [row, factor]));
const small = { tuning: { pageRecords: 4 } };

async function withOutput(db: Database, count: number) {
  await setBalances(db, ones(count));
  await register(db, [scaled(1)]);
}

everyScene("a higher version rebuilds its outputs, and a lower one is refused", async (stage) => {
  const [db, old] = [await stage.client(small), await stage.client()];
  await withOutput(db, 10);
  await old.startWorker([scaled(1)]);
  await db.transaction((tx) => tx.set(sums, "stale", "copy", 7));

  await register(db, [scaled(2)]);

  expect(await column(db, "copy")).toEqual(times(2, 10));
  expect(await db.observers()).toMatchObject([{ name: "scale", version: 2 }]);
  await expect(old.startWorker([scaled(1)])).rejects.toThrow(/has version 2 .* give this one version 3/);
  await setBalances(old, { "row 0": 5 });
  await stage.sleep(1000);
  expect(await db.observers()).toMatchObject([{ backlog: 1 }]);
  expect(stage.errors).toEqual([]);
});

everyScene("a replaced worker says so once, but only when the new version has no worker", async (stage) => {
  const [db, old] = [await stage.client(), await stage.client()];
  await old.startWorker([scaled(1)]);
  const canary = await db.startWorker([scaled(2)]);
  await stage.sleep(20_000);
  expect(stage.errors).toEqual([]);

  await canary.close();
  await stage.sleep(20_000);

  const message = expect.stringMatching(/"scale" was replaced by version 2, which no worker runs.*version 3/);
  expect(stage.errors).toMatchObject([{ code: "OBSERVER_FAILED", message }]);
});

atomicScene("a higher version that forgets the outputs is refused, unless it says that it has none", async (stage) => {
  const db = await stage.client();
  await withOutput(db, 2);
  const next = (options) => observer("scale", accounts, "balance", scaled(1).handler, { version: 2, ...options });

  await expect(db.startWorker([next({})])).rejects.toThrow(/has no `outputs`.*List "sums"/);
  expect(await db.observers()).toMatchObject([{ version: 1 }]);
  await db.startWorker([next({ outputs: [] })]);
  expect(await db.observers()).toMatchObject([{ version: 2 }]);
});

atomicScene("so is one that follows a removal, also in a restored copy", async (stage) => {
  const [db, copy] = [await stage.client(), await stage.another().client()];
  await withOutput(db, 2);
  await db.removeObserver("scale");
  await restoreBackup(copy, exportBackup(db));

  const next = observer("scale", accounts, "balance", () => {}, { version: 2 });
  for (const each of [db, copy]) await expect(each.startWorker([next])).rejects.toThrow(/List "sums"/);
});

atomicScene(
  "a new name takes a removed observer's outputs only with a higher version, and rebuilds them",
  async (stage) => {
    const db = await stage.client();
    await withOutput(db, 2);
    await db.removeObserver("scale");
    const renamed = (version) => observer("new", accounts, "balance", scaled(1).handler, { version, outputs: [sums] });

    await expect(db.startWorker([renamed(1)])).rejects.toThrow(/"sums" was an output .* "scale", .* Give it version 2/);
    expect(await db.observers()).toEqual([]);
    await register(db, [renamed(2)]);
    expect(await column(db, "copy")).toEqual(times(1, 2));
  },
);

atomicScene("a worker that closes is no failure in the background", async (stage) => {
  const db = await stage.client();
  await withOutput(db, 2);
  await stage.rest();
  expect(db.stats().backgroundFailures).toBe(0);
});

atomicScene("a first registration, and the same version again, clear nothing", async (stage) => {
  const db = await stage.client();
  await db.transaction((tx) => tx.set(sums, "kept", "copy", 7));
  for (const _ of [1, 2]) await register(db, [scaled(3)]);
  expect(await column(db, "copy")).toEqual({ kept: 7 });
});

atomicScene("a removed observer comes back only with a higher version, which rebuilds", async (stage) => {
  const db = await stage.client();
  await withOutput(db, 2);
  await db.removeObserver("scale");
  await expect(db.startWorker([scaled(1)])).rejects.toThrow(/was removed .* give it version 2/);
  expect(await db.observers()).toEqual([]);
  await register(db, [scaled(2)]);
  expect(await column(db, "copy")).toEqual(times(2, 2));
});

atomicScene("the recipes take a version, which erases none of their data", async (stage) => {
  const db = await stage.client();
  const [views, mail, delivered] = [counter("views"), outbox<string>("mail"), [] as string[]];
  const starts = [
    (version?: number) => views.startWorker(db, { version }),
    (version?: number) => mail.startWorker(db, ({ message }) => delivered.push(message), { version }),
  ];
  const use = (message: string) =>
    db.transaction((tx) => {
      views.add(tx, "home");
      return mail.enqueue(tx, "key", message);
    });
  for (const start of starts) await start();
  await use("first");
  await db.settled();
  for (const { name } of await db.observers()) await db.removeObserver(name);
  await use("second");
  for (const start of starts) {
    await expect(start()).rejects.toThrow(/version 2/);
    await start(2);
  }
  await db.settled();
  expect([await db.transaction((tx) => views.getFolded(tx, "home")), delivered]).toEqual([2n, ["first", "second"]]);
});

scene("a run of the old version that is about to commit cannot spoil the new output", async (stage) => {
  const [db, old] = [await stage.client(), await stage.actor()];
  await register(db, [scaled(1)]);
  await setBalances(db, { wang: 1 });
  const commitPoint = old.wire.intercept(unlocking("wang"));
  await old.db.startWorker([scaled(1)]);
  await commitPoint.arrived;
  const other = observer("scale", things, "x", () => {}, { version: 2, outputs: [] });

  await register(db, [other]);
  await commitPoint.release();
  await stage.rest();

  expect(await column(db, "copy")).toEqual({});
});

everyScene("a handler of the old version is aborted, and commits nothing", async (stage) => {
  const [db, old] = [await stage.client(), await stage.client()];
  await setBalances(db, { wang: 1 });
  const signals: AbortSignal[] = [];
  const slow = scaled(1, () => stage.sleep(1000));
  await old.startWorker([
    { ...slow, handler: (tx, change) => signals.push(change.signal) && slow.handler(tx, change) },
  ]);
  await stage.rest();
  await register(db, [scaled(2)]);
  await stage.sleep(500);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
  await stage.sleep(1000);
  expect(await column(db, "copy")).toEqual({ wang: 2 });
});

scene("a clearing whose worker stalls is finished by another, and then erases nothing", async (stage) => {
  const [db, stalled] = [await stage.client(small), await stage.actor(small)];
  await withOutput(db, 12);
  const page = stalled.wire.intercept(nth(2, (call) => call.kind === "scan" && call.start.row.startsWith("hsums")));
  await stalled.db.startWorker([scaled(2)]);
  await page.arrived;
  stalled.process.freeze();
  expect(Object.keys(await column(db, "copy"))).toHaveLength(8);

  await register(db, [scaled(2)]);
  stalled.process.thaw();
  await page.release();
  await stage.sleep(1000);

  expect(await column(db, "copy")).toEqual(times(2, 12));
});

atomicScene("outputs of any size are cleared a page at a time", async (stage) => {
  const db = await stage.client();
  await register(db, [scaled(1)]);
  await db.transaction((tx) => Object.keys(ones(200)).map((row) => tx.set(sums, row, "copy", 1)));
  await register(await stage.client({ tuning: { pageRecords: 10, bufferBytes: 10_000 } }), [scaled(2)]);
  expect(await column(db, "copy")).toEqual({});
});

scene("a backup carries versions, removals and a rebuild that is under way", async (stage) => {
  const [db, doomed] = [await stage.client(), await stage.actor(small)];
  const total = observer("total", sums, "copy", async (tx, { value = 0, previous = 0 }) =>
    tx.set(things, "all", "total", Number((await tx.get(things, "all", "total")) ?? 0) + value - previous),
  );
  const gone = observer("gone", things, "x", () => {});
  await withOutput(db, 12);
  await register(db, [total, gone]);
  await db.removeObserver("gone");
  void doomed.db.startWorker([scaled(2)]);
  await doomed.die("before", nth(3, doing("scan", "heads")));

  const restored = await stage.another().client();
  await restoreBackup(restored, await collect(exportBackup(db)));

  await expect(restored.startWorker([scaled(1)])).rejects.toThrow(/has version 2/);
  await expect(restored.startWorker([gone])).rejects.toThrow(/was removed/);
  await register(restored, [scaled(2), total]);
  expect(await column(restored, "copy")).toEqual(times(2, 12));
  expect(await restored.transaction((tx) => tx.get(things, "all", "total"))).toBe(24);
});

atomicScene("two observers cannot share an output", async (stage) => {
  const db = await stage.client();
  const rival = observer("rival", things, "x", () => {}, { outputs: [table("sums")] });
  await expect(db.startWorker([scaled(1), rival])).rejects.toThrow(/outputs of both "scale" and "rival"/);
});

test.each([
  [{ outputs: [things] }, /watches one of its outputs/],
  [{ outputs: sums }, /array of tables/],
  [{ version: 0 }, /version must/],
  [{ version: Infinity }, /version must/],
  [{ concurrency: 1.5 }, /concurrency must/],
  [{ timeoutMs: 0 }, /timeoutMs must/],
  [{ isolation: "none" }, /isolation must/],
  [{ versions: 2 }, /no option "versions"/],
])("an observer with the options %o is refused", (options, message) => {
  expect(() => observer("o", things, "x", () => {}, options as never)).toThrow(message);
});

const listener = (version: number) =>
  observer("listen", accounts, "balance", (tx, { row }) => tx.set(sums, row, "heard", version), { version });
const ring = (db: Database) =>
  db.transaction((tx) => [tx.set(things, "inbox", "amount", 5), tx.notify(accounts, "wang", "balance")]);

everyScene(
  "a higher version serves the weak notifications that the last had left, also in a restored copy",
  async (stage) => {
    const [db, slow] = [await stage.client(), await stage.actor()];
    await register(db, [listener(1)]);
    await ring(db);
    const backfilling = slow.wire.intercept(doing("get", "notifications"));
    await slow.db.startWorker([listener(2)]);
    await backfilling.arrived;
    slow.process.kill();
    const restored = await stage.another().client();
    await restoreBackup(restored, await collect(exportBackup(db)));

    for (const each of [db, restored]) {
      await register(each, [listener(3)]);
      expect(await column(each, "heard")).toEqual({ wang: 3 });
    }
  },
);

scene("the collector passes on a weak notification that lands after its observer was replaced", async (stage) => {
  const [db, late] = [await stage.client(), await stage.actor()];
  await register(db, [listener(1)]);
  const notice = late.wire.intercept(doing("put", "notifications"));
  const ringing = ring(late.db);
  await notice.arrived;
  await register(db, [listener(2)]);
  await notice.release().then(() => ringing);

  await register(db, [listener(3)]);
  await db.gc();
  await register(db, [listener(3)]);

  expect([await column(db, "heard"), await stage.records("notifications")]).toEqual([{ wang: 3 }, []]);
});

const many = (count: number, version: number) =>
  Object.keys(ones(count)).map((name) => observer(name, table(name), "value", () => {}, { version }));

atomicScene(
  "observers that all but fill the registry can take higher versions, in few changes of it",
  async (stage) => {
    const { db, wire } = await stage.actor();
    await register(db, many(560, 1));
    let changes = 0;
    wire.refuses = (call) => {
      if (call.kind === "swap" && call.row === controlKey.row) changes++;
      return false;
    };

    await register(db, many(560, 2));

    expect(changes).toBeLessThan(100);
    expect(await db.observers()).toMatchObject(Array(560).fill({ version: 2, backfilled: true }));
  },
);

atomicScene("versions that never end a backfill cannot grow the registry without bound", async (stage) => {
  const db = await stage.client();
  const raise = (version: number) => registerOnly(new Session(db.client), many(560, version));
  for (let version = 1; version <= 10; version++) await raise(version);

  await expect(raise(11)).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });

  await register(db, many(560, 10));
  await register(db, many(560, 11));
  expect(await db.observers()).toMatchObject(Array(560).fill({ version: 11, backfilled: true }));
});
