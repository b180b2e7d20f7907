import { observer, table } from "percolator-kv";
import { listIndexes } from "percolator-kv/admin";
import { expect } from "vitest";
import { catalogueRow, controlKey } from "../../src/encoding/keys.js";
import { codeOf, setBalances, things } from "../suite/site.js";
import { bank } from "./bank.js";
import type { Match } from "./calls.js";
import { column, countRuns } from "./counting.js";
import { atomicScene } from "./stage.js";

const readingCatalogue: Match = (operation) => operation.kind === "get" && operation.row === catalogueRow;
const bystander = (name: string) => observer(name, things, name, () => {});

atomicScene("a worker that starts while the catalogue changes twice still works", async (stage) => {
  const db = await bank(stage);
  const { db: host, wire } = await stage.actor();
  const loads = [wire.intercept(readingCatalogue), wire.intercept(readingCatalogue)];
  const starting = host.startWorker([countRuns]);
  for (const [at, load] of loads.entries()) {
    await load.land();
    await db.startWorker([bystander(`other ${at}`)]);
    await load.release();
  }
  await starting;
  expect(await codeOf(db.settled())).toBe("ok");
  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

atomicScene("an observer that is removed before the reply to its registration comes stays removed", async (stage) => {
  const [db, starter] = [await stage.client(), await stage.actor()];
  await setBalances(db, { wang: 1 });
  const registering = starter.wire.intercept((call) => call.kind === "swap" && call.row === controlKey.row);
  const starting = codeOf(starter.db.startWorker([countRuns]));
  await registering.land();
  expect(await db.removeObserver(countRuns.name)).toBe(true);
  await registering.release();

  expect(await starting).toBe("INVALID_ARGUMENT");
  expect(await db.observers()).toEqual([]);
});

atomicScene("the collector spares a catalogue that came after it read the control record", async (stage) => {
  const [db, collector] = [await bank(stage), await stage.actor()];
  const listing = collector.wire.intercept((call) => call.kind === "scanRow" && call.row === catalogueRow);
  const pass = collector.db.gc({ keepMs: 0 });
  await listing.arrived;
  await db.startWorker([bystander("late")]);
  await db.settled();
  await listing.release();
  await pass;

  expect(await (await stage.client()).observers()).toMatchObject([{ name: "late" }]);
});

atomicScene("an idle client lists an index that another has just built", async (stage) => {
  const [builder, idler] = [await stage.client(), await stage.client()];
  await builder.ensureIndexes(table<{ user: string }>("orders", { indexes: { byUser: { columns: ["user"] } } }));

  expect(await listIndexes(idler)).toMatchObject([{ name: "byUser", state: "ready" }]);
});

atomicScene("a removal that keeps losing the race for the control record ends at its timeout", async (stage) => {
  const [rival, { db, wire }] = [await stage.client(), await stage.actor({ timeoutMs: 1000 })];
  await (await rival.startWorker([countRuns])).close();
  const swaps = Array.from({ length: 30 }, () =>
    wire.intercept((call) => call.kind === "swap" && call.row === controlKey.row),
  );
  const removal = codeOf(db.removeObserver(countRuns.name));

  for (const [at, swap] of swaps.entries()) {
    if (await Promise.race([removal, swap.arrived])) break;
    await (await rival.startWorker([bystander(`other ${at}`)])).close();
    await stage.sleep(100);
    await swap.release();
  }
  wire.disarm();

  expect(await removal).toBe("TIMEOUT");
});

atomicScene("a client that keeps finding the catalogue replaced gives up at its timeout", async (stage) => {
  const [rival, slow] = [await stage.client(), await stage.client({ roundTripMs: 100, timeoutMs: 1000 })];
  let isDone = false;
  const changing = (async () => {
    for (let at = 0; !isDone && at < 100; await stage.sleep(30))
      await (await rival.startWorker([bystander(`other ${at++}`)])).close();
  })();
  await stage.sleep(100);

  expect(await codeOf(slow.observers())).toBe("TIMEOUT");
  isDone = true;
  await changing;
});

atomicScene("a worker goes on when a catalogue from before its observer arrives late", async (stage) => {
  const [db, { db: host, wire }] = [await bank(stage), await stage.actor()];
  await db.startWorker([bystander("other")]);
  await db.settled();
  const load = wire.intercept(readingCatalogue);
  const listing = host.observers();
  await load.land();
  await db.startWorker([bystander("another")]);
  await host.startWorker([countRuns]);
  await db.settled();
  await stage.sleep(1000);
  await load.release();
  await listing;

  await setBalances(db, { wang: 1 });

  expect(await codeOf(db.settled())).toBe("ok");
  expect(await column(db, "runs")).toEqual({ wang: 2, li: 1 });
});
