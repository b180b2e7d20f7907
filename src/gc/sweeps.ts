import { type Cell, space, systemMark, tableEnd } from "../encoding/cell.js";
import { isRegistered } from "../encoding/control-record.js";
import { observerOfKey, parsePartKey } from "../encoding/keys.js";
import { currentControl } from "../io/control.js";
import { readHead, readHeads, type StoredHead, swapHead } from "../io/heads.js";
import { segmentsAbove } from "../io/history.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { holdsValue, type Lock, newestTs, type Timestamp, type Write } from "../protocol/head.js";
import { prune } from "../protocol/prune.js";
import { Resolver } from "../resolve/resolver.js";
import type { Key, Page, Scan } from "../store/contract.js";
import { awaitsObserver, isSpentAck } from "./dead-heads.js";

/** Handles one page of a key space for a pass at `line`. */
export type Sweep = (session: Session, scan: Scan, line: Timestamp) => Promise<Swept>;

interface Swept {
  /** The next page starts after this. */
  readonly edge: Key | undefined;
  /** Cells that hold a value and have not changed since the line. */
  readonly idleHeads?: number;
}

/** Forces every transaction below the line to an outcome, so that nobody will need its commit record again. */
const sweepLocks: Sweep = async (session, scan, line) => {
  const { heads, edge } = await readHeads(session, scan);
  const resolver = new Resolver(session, "force");
  const old = heads.filter(({ head }) => head.lock && head.lock.startTs < line);
  await Promise.all(old.map((found) => resolver.clear(found, found.head.lock as Lock)));
  return { edge };
};

/** A head that changes meanwhile is left to the next pass. */
const sweepHeads: Sweep = async (session, scan, line) => {
  const { heads, edge } = await readHeads(session, scan);
  const control = await currentControl(session);
  const pruneHead = async (found: StoredHead): Promise<void> => {
    const verdict = prune(found.head, line, await isSpentAck(session, control, found));
    if (verdict.kind === "write") await swapHead(session, found, verdict.head, new Wait(session));
    if (verdict.kind !== "remove" || (await awaitsObserver(session, control, found))) return;
    const removed = await session.remove({ ...found.cell.key, revision: found.revision as string });
    if (removed) session.telemetry.count("collectedHeads");
  };
  await Promise.all(heads.map(pruneHead));
  const idle = heads.filter(({ head }) => newestTs(head) <= line && holdsValue(head));
  return { edge, idleHeads: idle.length };
};

/** A sweep that judges records by their keys. */
function removing(
  counter: "collectedHistory" | "collectedData" | undefined,
  garbage: (session: Session, records: Page["records"], line: Timestamp) => Promise<Page["records"]>,
): Sweep {
  return async (session, scan, line) => {
    const { records, more } = await session.call({ ...scan, keysOnly: true });
    const remove = async (record: Page["records"][number]): Promise<void> => {
      if ((await session.remove(record)) && counter) session.telemetry.count(counter);
    };
    await Promise.all((await garbage(session, records, line)).map(remove));
    const last = more ? records.at(-1) : undefined;
    return { edge: last && { row: last.row, column: last.column } };
  };
}

/** No snapshot at or above the line, and no transaction that is still undecided, looks in a segment that ends there. */
const sweepHistory = removing("collectedHistory", async (_session, records, line) =>
  records.filter((record) => parsePartKey(record).ts <= line),
);

const sweepData = removing("collectedData", async (session, records, line) => {
  const named = new Map<string, Promise<Set<string>>>();
  const isGarbage = async (record: Key): Promise<boolean> => {
    const { cell, ts: startTs, rest } = parsePartKey(record);
    // Its transaction may still lock the cell and commit.
    if (startTs >= line) return false;
    if (!named.has(cell.id)) named.set(cell.id, namedValues(session, cell, line));
    return !(await named.get(cell.id))?.has(`${startTs}/${Number.parseInt(rest, 10)}`);
  };
  const verdicts = await Promise.all(records.map(isGarbage));
  return records.filter((_record, index) => verdicts[index]);
});

/** The long values that the cell still refers to. Writes move from head to history, so the head is read first. */
async function namedValues(session: Session, cell: Cell, line: Timestamp): Promise<Set<string>> {
  const names = new Set<string>();
  const add = ({ startTs, change }: Lock | Write): void => {
    if (change.kind === "put-long") names.add(`${startTs}/${change.sequence}`);
  };
  const { head } = await readHead(session, cell);
  if (head.lock) add(head.lock);
  head.writes.forEach(add);
  if (head.spilled > 0) for await (const writes of segmentsAbove(session, cell, line)) writes.forEach(add);
  return names;
}

/** What late calls left for observers that have been removed. The registry is read after the records were. */
const sweepNotifications = removing(undefined, async (session, records) => {
  const control = await currentControl(session);
  return records.filter((record) => !isRegistered(control, observerOfKey(record)));
});

/** In order. Pruning starts only once the first is complete. */
export const sweeps: readonly { readonly space: string; readonly from?: string; readonly sweep: Sweep }[] = [
  { space: space.heads, sweep: sweepLocks },
  // Users' tables first, since an ack can go only after its cell. Their names sort above the library's own.
  { space: space.heads, from: space.heads + tableEnd, sweep: sweepHeads },
  { space: space.heads + systemMark, sweep: sweepHeads },
  { space: space.history, sweep: sweepHistory },
  { space: space.data, sweep: sweepData },
  { space: space.notifications, sweep: sweepNotifications },
];
