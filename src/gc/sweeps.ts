import { type Cell, cellNamed, cellOfKey, space, systemMark, tableEnd } from "../encoding/cell.js";
import { type Control, isRegistered } from "../encoding/control-record.js";
import { decodeHead, legibleLock } from "../encoding/head-record.js";
import { observerOfAckTable, observerOfKey, parsePartKey } from "../encoding/keys.js";
import { currentControl } from "../io/control.js";
import { buriedSince } from "../io/graves.js";
import { acceptHead, readHead, type StoredHead, swapHead } from "../io/heads.js";
import { segmentsAbove } from "../io/history.js";
import { passOn } from "../io/inheritance.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lastCommitTs, liesBelow } from "../protocol/bury.js";
import { type Head, holdsValue, type Lock, newestTs, type Timestamp, type Write } from "../protocol/head.js";
import { type PruneVerdict, prune } from "../protocol/prune.js";
import { Resolver } from "../resolve/resolver.js";
import type { Page } from "../store/contract.js";
import { unlessDamaged } from "./damage.js";
import { awaitsObserver, isSpentAck } from "./dead-heads.js";

type Found = Page["records"][number];

/** What the sweeps of a pass share. */
export interface Sweeping {
  readonly line: Timestamp;
  /** The transactions that damage has kept from their outcome, each with the id of its primary, which is spared. */
  readonly unresolved: Record<Timestamp, string>;
  /** It was asked for, and so leaves nothing for later. */
  readonly isThorough?: boolean;
  /** Records that were read though they are neither garbage nor new. */
  idle: number;
}

/** Handles one page of a key space. */
export type Sweep = (session: Session, records: Found[], pass: Sweeping) => Promise<unknown>;

/** Forces every transaction below the line to an outcome, so that nobody will need its commit record again. */
const sweepLocks: Sweep = (session, records, pass) => {
  const resolver = new Resolver(session, "force");
  const clear = async (record: Found): Promise<void> => {
    const cell = cellOfKey(record);
    const isClear = await unlessDamaged(session, async () => {
      const found = await acceptHead(session, cell, record);
      const { lock } = found.head;
      if (lock && lock.startTs < pass.line) await resolver.clear(found, lock);
      return true;
    });
    const lock = isClear ? undefined : legibleLock(record.value);
    if (lock && lock.startTs < pass.line) pass.unresolved[lock.startTs] = cellNamed(lock.primary ?? cell).id;
  };
  // Accepting a head with a timestamp that we have not seen checks that the counter has not gone back.
  const isSuspect = (head: Head): boolean => head.lock !== undefined || newestTs(head) > session.client.oracle.highest;
  return Promise.all(suspects(records, pass, isSuspect).map(clear));
};

/** A head that changes meanwhile is left to the next pass. */
const sweepHeads: Sweep = async (session, records, pass) => {
  const control = await currentControl(session);
  const pruneHead = async (found: StoredHead): Promise<void> => {
    if (isSpared(found.cell, pass)) return;
    const verdict = verdictOn(found.head, pass, await isSpentAck(session, control, found));
    if (verdict.kind === "write") await swapHead(session, found, verdict.head, new Wait(session));
    if (verdict.kind !== "remove" || shieldsUnresolved(found.head, control)) return;
    if (await awaitsObserver(session, control, found)) return;
    const removed = await session.remove({ ...found.cell.key, revision: found.revision as string });
    if (removed) session.telemetry.count("collectedHeads");
  };
  const visit = async (record: Found): Promise<void> => pruneHead(await acceptHead(session, cellOfKey(record), record));
  const mayChange = (head: Head, { table }: Cell): boolean =>
    verdictOn(head, pass, observerOfAckTable(table) !== undefined).kind !== "keep";
  await Promise.all(suspects(records, pass, mayChange).map((record) => unlessDamaged(session, () => visit(record))));
};

/** A first look at a page, since most heads need no work. It counts the idle ones, and suspects all that are damaged. */
function suspects(records: Found[], pass: Sweeping, isSuspect: (head: Head, cell: Cell) => boolean): Found[] {
  return records.filter((record) => {
    const cell = cellOfKey(record);
    try {
      const head = decodeHead(record.value, cell);
      if (isIdle(head, pass)) pass.idle++;
      return isSuspect(head, cell);
    } catch {
      return true;
    }
  });
}

function verdictOn(head: Head, pass: Sweeping, isRetired: boolean): PruneVerdict {
  const verdict = prune(head, pass.line, isRetired);
  // A head that is in use sheds its old writes by itself, and pruning it would only make its writers miss.
  const isInUse = !pass.isThorough && newestTs(head) > pass.line && !head.writes.some(isLong);
  return verdict.kind === "write" && isInUse ? { kind: "keep" } : verdict;
}

function isIdle(head: Head, { line }: Sweeping): boolean {
  return newestTs(head) <= line && holdsValue(head);
}

function isLong({ change }: Write): boolean {
  return change.kind === "put-long";
}

function isSpared(cell: Cell, { unresolved }: Sweeping): boolean {
  return Object.values(unresolved).some((id) => id === cell.id);
}

/** Were it gone, a late call could put back a lock of such a transaction, which would pass for one that damage held up. */
function shieldsUnresolved(head: Head, { unresolved = [] }: Control): boolean {
  return unresolved.some((name) => name < lastCommitTs(head) || name <= head.fence);
}

/** A sweep that only removes. */
function removing(
  counter: "collectedHeads" | "collectedHistory" | "collectedData" | undefined,
  garbage: (session: Session, records: Found[], pass: Sweeping) => Promise<Found[]>,
): Sweep {
  return async (session, records, pass) => {
    const remove = async (record: Found): Promise<void> => {
      if ((await session.remove(record)) && counter) session.telemetry.count(counter);
    };
    await Promise.all((await garbage(session, records, pass)).map(remove));
  };
}

async function whichOf(records: Found[], test: (record: Found) => Promise<boolean | undefined>): Promise<Found[]> {
  const verdicts = await Promise.all(records.map(test));
  return records.filter((_record, index) => verdicts[index]);
}

const sweepGraves = removing("collectedHeads", async (session, records, pass) => {
  const control = await currentControl(session);
  const isGarbage = (cell: Cell, grave: Head): boolean =>
    liesBelow(grave, pass.line) && !isSpared(cell, pass) && !shieldsUnresolved(grave, control);
  return whichOf(records, (record) => {
    const cell = cellOfKey(record);
    return unlessDamaged(session, () => isGarbage(cell, decodeHead(record.value, cell)));
  });
});

/** No snapshot at or above the line, and no transaction that is still undecided, looks in a segment that ends there. */
const sweepHistory = removing("collectedHistory", async (_session, records, pass) =>
  records.filter((record) => {
    const { cell, ts: until } = parsePartKey(record);
    return until <= pass.line && !isSpared(cell, pass);
  }),
);

const sweepData = removing("collectedData", async (session, records, pass) => {
  const { line } = pass;
  const { unresolved = [] } = await currentControl(session);
  const named = new Map<string, Promise<Set<string> | undefined>>();
  return whichOf(records, async (record) => {
    const { cell, ts: startTs, rest } = parsePartKey(record);
    // Its transaction may still lock the cell and commit, as may an async one that damage kept from its outcome.
    if (startTs >= line || unresolved.includes(startTs)) return false;
    const naming = named.get(cell.id) ?? unlessDamaged(session, () => namedValues(session, cell, line));
    named.set(cell.id, naming);
    // A damaged record may name any of them.
    const isNamed = (await naming)?.has(`${startTs}/${Number.parseInt(rest, 10)}`) ?? true;
    if (isNamed) pass.idle++;
    return !isNamed;
  });
});

/** The long values that the cell still refers to. Writes move from head to grave to history, so they are read in that order. */
async function namedValues(session: Session, cell: Cell, line: Timestamp): Promise<Set<string>> {
  const names = new Set<string>();
  const add = ({ startTs, change }: Lock | Write): void => {
    if (change.kind === "put-long") names.add(`${startTs}/${change.sequence}`);
  };
  const stored = await readHead(session, cell);
  const { head } = stored;
  if (head.lock) add(head.lock);
  head.writes.forEach(add);
  const grave = await buriedSince(session, stored, line);
  grave.writes.forEach(add);
  if (head.spilled > 0 || grave.spilled > 0)
    for await (const writes of segmentsAbove(session, cell, line)) writes.forEach(add);
  return names;
}

/** What late calls left for observers that have been removed or replaced. The registry is read after the records were. */
const sweepNotifications = removing(undefined, async (session, records) => {
  const control = await currentControl(session);
  const stray = records.filter((record) => !isRegistered(control, observerOfKey(record)));
  await Promise.all(stray.map((record) => passOn(session, control.observers, record)));
  return stray;
});

interface Stretch {
  readonly space: string;
  readonly from?: string;
  readonly keysOnly?: true;
  readonly sweep: Sweep;
}

/** In order. Pruning starts only once the first is complete. */
export const sweeps: readonly Stretch[] = [
  { space: space.heads, sweep: sweepLocks },
  // Users' tables first, since an ack can go only after its cell. Their names sort above the library's own.
  { space: space.heads, from: space.heads + tableEnd, sweep: sweepHeads },
  { space: space.heads + systemMark, sweep: sweepHeads },
  { space: space.history, keysOnly: true, sweep: sweepHistory },
  { space: space.graves, sweep: sweepGraves },
  { space: space.data, keysOnly: true, sweep: sweepData },
  { space: space.notifications, keysOnly: true, sweep: sweepNotifications },
];
