import type { Transaction } from "../../src/index.js";
import { optionsOf } from "../checker/plan.js";
import { abandoned } from "../checker/steps.js";
import type { Client } from "./client.js";
import type { Manner } from "./scenario.js";
import type { World } from "./world.js";

/** One run of a recipe's transaction. The times are by the checker's clock. */
export interface Fate {
  began: number;
  /** Infinity unless its commit was acknowledged. */
  acknowledged: number;
  /** It was run again, or reported as failed. */
  failed: boolean;
}

/** Runs `body` as a transaction, and keeps the fate that each run is given up to date. */
export async function runInManner(
  world: World,
  { db, link }: Client,
  manner: Manner,
  signal: AbortSignal | undefined,
  body: (tx: Transaction, fate: Fate) => unknown,
): Promise<void> {
  let fate: Fate | undefined;
  const run = async (tx: Transaction) => {
    world.transactions++;
    if (fate) fate.failed = true;
    fate = { began: world.now(), acknowledged: Infinity, failed: false };
    await body(tx, fate);
    if (manner.abandon) throw abandoned;
  };
  try {
    await db.transaction(run, { ...optionsOf(manner), signal });
    if (fate && !link.cut) fate.acknowledged = world.now();
  } catch (error) {
    if (fate && !link.cut) fate.failed = (error as { code?: string }).code !== "COMMIT_UNKNOWN";
    throw error;
  }
}
