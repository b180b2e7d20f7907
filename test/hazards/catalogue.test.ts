import { observer } from "percolator-kv";
import { expect } from "vitest";
import { catalogueRow } from "../../src/encoding/keys.js";
import { codeOf, things } from "../suite/site.js";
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
