import type { Database } from "percolator-kv";
import { expect } from "vitest";
import { accounts, collect, things } from "../suite/site.js";
import { remove } from "./bank.js";
import { type Actor, deadAfterMs, type Stage } from "./stage.js";

export const burier = { retentionMs: undefined, tuning: { deadCells: 1 } };

/** A new client meets every deleted cell, and has time to bury it. */
export async function buryDead(stage: Stage, tables = [accounts, things]) {
  const db = await stage.client(burier);
  await db.transaction((tx) => Promise.all(tables.map((table) => collect(tx.scan(table)))));
  await stage.sleep(4000);
  await db.close();
}

/** Deletes the rows and buries them, while the sleeper counts as dead. */
export async function buryBehind(stage: Stage, sleeper: Actor, db: Database, ...rows: string[]) {
  sleeper.process.freeze();
  await remove(db, ...rows);
  await stage.sleep(deadAfterMs);
  await buryDead(stage);
  for (const row of rows) expect(await stage.head(row)).toBeUndefined();
}
