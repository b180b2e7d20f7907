import { hasCode } from "../base/errors.js";
import { covers, type StoredIndex } from "../encoding/index-cells.js";
import { type Definition, isOnLoan, matching, register, stillRegistered } from "../entries/registry.js";
import { signalChange } from "../io/changes.js";
import { readControl, updateControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import type { Lock } from "../protocol/head.js";
import type { Job } from "./batches.js";
import { dropIndexes } from "./drop.js";
import { fill } from "./fill.js";
import { forceLocks } from "./force-locks.js";

/** How far the build of one index has come. */
export interface IndexProgress {
  table: string;
  index: string;
  /** The rows that this call has been through. */
  rows: number;
}

/** Builds the indexes that are not ready, one after another. Any number of clients can do so at once. */
export async function ensureIndexes(
  job: Job,
  definitions: readonly Definition[],
  onProgress?: (progress: IndexProgress) => void,
): Promise<void> {
  const control = await readControl(job.session);
  const needsWork = (definition: Definition): boolean => {
    const index = matching(control, definition);
    return index?.state !== "ready" || isOnLoan(index, definition);
  };
  for (const definition of definitions.filter(needsWork)) {
    const index = await register(job.session, definition, "registered");
    await build(job, index, (rows) => onProgress?.({ table: index.table, index: index.name, rows }));
  }
}

async function build(job: Job, index: StoredIndex, onRows: (rows: number) => void): Promise<void> {
  const { session } = job;
  if (index.state === "ready") return;
  if (index.state === "registered") {
    await forceOlderLocks(session, index);
    await advance(session, index, "registered", { state: "filling" });
  }
  try {
    await fill(job, index, onRows);
  } catch (error) {
    // The rows are at fault, so another try would end the same way. Writers must not be held to half an index.
    // But the rows may have been mended since, and another builder have finished.
    if (hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED"))
      await dropIndexes(job, ({ id, state }) => id === index.id && state !== "ready");
    throw error;
  }
  await advance(session, index, "filling", { state: "ready", readyTs: await session.timestamp() });
  signalChange(session.client);
}

/** The owner of such a lock may have checked the catalogue already, and could commit with no entries at any time. */
async function forceOlderLocks(session: Session, index: StoredIndex): Promise<void> {
  const line = await session.timestamp();
  const isOlder = (lock: Lock): boolean => lock.change.kind !== "lock" && lock.startTs < line;
  await forceLocks(session, index.table, (lock, cell) => covers(index, cell) && isOlder(lock));
}

async function advance(session: Session, index: StoredIndex, from: StoredIndex["state"], to: Partial<StoredIndex>) {
  await updateControl(session, (control) => {
    const now = stillRegistered(control, index);
    const { indexes } = control;
    return now.state === from
      ? { indexes: indexes.map((each) => (each === now ? { ...now, ...to } : each)) }
      : undefined;
  });
}
