// Every decision on who goes first. None of it bears on what is read or committed.
import { isOlder, type Owner } from "../protocol/head.js";

export const limits = {
  /** A transaction is small if it writes at most this many cells, and a rerun queues for no more. */
  smallWrites: 16,
  smallReads: 32,
  smallBytes: 256 * 1024,
  /** One that is not small joins a group if it writes and reads no more than this. */
  memberWrites: 128,
  memberReads: 256,
  /** A run that takes longer is not worth risking again. */
  cheapRunMs: 20,
  /** With less time than this, a transaction does not count on getting a turn. */
  minTimeoutMs: 1000,
  /** One who keeps failing for this long waits for a lock, and must not keep others from its other cells meanwhile. */
  stalledMs: 50,
  /** While the first in a queue waits for another cell, this many may go before it. */
  overtakes: 3,
  /** A small commit that this many rivals have beaten to a lock queues as a rerun instead. */
  crowdMisses: 2,
  /** A locking read reserves its cell once it has waited this long and seen others commit there meanwhile. */
  overtakenMs: 30,
  /** Those who are next in line look this often, so that the cell does not lie idle. */
  nextInLineMs: 3,
  /** A client knows of a reservation after this long, at the latest with its next transaction. */
  reservationNewsMs: 4,
  /** A group that waits this long for a turn that no other group has breaks up: most members may not need that cell. */
  groupTurnMs: 250,
  /** It waits this many times as long while the queue moves. */
  groupTurnLooks: 4,
  groupMembers: 256,
  /** A group waits for more members if the one before it had over this many times as many. */
  outnumbered: 2,
  /** Few enough for one phase. */
  groupCells: 256,
  /** A group reads ahead for no further member once it has this many cells, and leaves those to the next. */
  groupReads: 512,
  /** A group goes on without a member that waits for anything but the store for about this long. */
  idleMemberMs: 2,
  /** It takes no further member after this long, or after a few round trips if they take longer. */
  groupMs: 20,
} as const;

/** Where one holder of locks meets another, the older waits and the younger gives way, so there is no deadlock. */
export function givesWay(own: Owner, rival: Owner): boolean {
  return !isOlder(own, rival);
}

/** What the failed runs of one transaction have shown. */
export class Losses {
  count = 0;
  /** The longest of them. */
  tookMs = 0;
  /** The cells that it lost or wanted to write. */
  cells = 0;
  isSmall = true;
  fitsGroup = true;
  readRanges = false;
  /** It calls `getForUpdate` or `flush`. */
  takesLocks = false;
  /** The share of its timeout that has gone. */
  timeSpent = 0;
  /** The share of its timeout that the longest run took. */
  runShare = 0;

  /** One that `isLimited` has `maxAttempts`, and so risks no run. */
  constructor(readonly isLimited: boolean) {}
}

/** A turn keeps off this client's rivals for free. Locks keep off all, but one who waits for some holds others up. */
const lossesWithoutLocks = 2;
/** A reservation stops every rival for a while, and among equals each group soon wins by chance. Not so beside inserts. */
const groupLossesUnreserved = { cells: 14, ranges: 6, late: 3 };
/** One that has spent this share of its timeout cannot wait for chance: a slow client never wins by it. */
const lateShare = 1 / 16;
/** A group that still loses with its cells locked or reserved does so for what some member reads. */
const lossesInGroups = 24;

/** A group goes on without a slow member. One whose run takes more of its timeout cannot afford to waste one. */
const affordableShare = 1 / 8;

/** One that is not small and has lost more cells than this loses by its size, not at hot cells, and needs a reservation. */
const hotCellsOfLarger = 4;

export function joinsGroup({ isSmall, fitsGroup, takesLocks, cells, count }: Losses): boolean {
  const fits = isSmall || (fitsGroup && cells <= hotCellsOfLarger);
  return fits && !takesLocks && cells > 0 && count <= lossesInGroups;
}

export function isSlow({ runShare }: Losses): boolean {
  return runShare > affordableShare;
}

/** So many slow runs could not take turns at one cell anyway. Most likely it was the store or the process that was slow. */
export function isCongestion(slowAtCell: number): boolean {
  return slowAtCell >= 1 / affordableShare;
}

/** Where there is one phase, a lock would send every rival into two. */
export function groupLocksAhead(mostLosses: number, hasOnePhase: boolean): boolean {
  return !hasOnePhase && mostLosses > 1;
}

/** Gives 0 for no reservation. */
export function groupReservationMs(members: readonly Losses[]): number {
  const isSpared = ({ count, readRanges, timeSpent }: Losses): boolean =>
    count <= groupLossesUnreserved[timeSpent > lateShare ? "late" : readRanges ? "ranges" : "cells"];
  if (members.every(isSpared)) return 0;
  return 100 + 8 * Math.max(...members.map(({ tookMs }) => tookMs));
}

/** Never for a function that takes locks itself: ours could not be taken from it if it hung. */
export function locksAhead({ takesLocks, isLimited, cells, count, tookMs }: Losses): boolean {
  return !takesLocks && (isLimited || cells === 1 || count > lossesWithoutLocks || tookMs > limits.cheapRunMs);
}

/** Locks cannot stop inserts, nor cover all that a large transaction needs. Gives 0 for no reservation. */
export function reservationMs({ isSmall, readRanges, takesLocks, isLimited, count, tookMs }: Losses): number {
  if (isSmall && !readRanges && !takesLocks) return 0;
  const spared = isLimited ? 0 : isSmall ? 3 : tookMs > limits.cheapRunMs ? 0 : 1;
  return count > spared ? (3 * tookMs + 100) * Math.min(count - spared, 4) : 0;
}

/** One that locks cell after cell may yet want those that others hold, so they must go on, or give way. */
export function stopsHolders({ takesLocks, readRanges }: Losses): boolean {
  return !takesLocks || readRanges;
}

/** How long a rerun's function keeps the turn and the locks that were taken for it. */
export function tenureMs({ tookMs }: Losses): number {
  return Math.max(1000, 3 * tookMs);
}
