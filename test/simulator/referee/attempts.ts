import { cellAt } from "../../../src/encoding/cell.js";
import { decodeValue } from "../../../src/encoding/value.js";
import { writeAt } from "../../../src/protocol/head.js";
import type { Footprint } from "../../checker/footprint.js";
import { type Attempt, type List, show } from "../../checker/history.js";
import { listOf, split } from "../../checker/steps.js";
import type { Book, Transaction, Version } from "./book.js";
import { isValidated } from "./validation.js";

/**
 * Holds what the callers saw and were told against what was committed, and at which timestamps. The checker needs two
 * reads that disagree, where this needs one that is wrong.
 */
export class Attempts {
  /** By cell, newest first. */
  private readonly versions = new Map<string, Version[]>();
  private readonly lists = new Map<Version | undefined, List | null>();
  /** By the id of each attempt whose element was committed. */
  private readonly transactions = new Map<string, Transaction>();

  constructor(private readonly book: Book) {
    const puts: Version[] = [];
    for (const { cell, versions } of book.pages.values()) {
      if (cell.table !== "lists" || versions.length === 0) continue;
      this.versions.set(`${cell.row}/${cell.column}`, versions);
      puts.push(...versions.filter(({ value }) => value));
    }
    for (const put of puts.sort((a, b) => a.commitTs - b.commitTs)) {
      const list = listOf(decodeValue(put.value as Uint8Array) as string) as List;
      this.lists.set(put, list);
      for (const id of list.map(writerOf)) if (!this.transactions.has(id)) this.transactions.set(id, put.transaction);
    }
  }

  check(footprints: readonly Footprint[]): void {
    for (const footprint of footprints) {
      const { attempt } = footprint;
      if (attempt.isDerived) continue;
      const fault =
        this.judgeOutcome(footprint) ??
        this.judgeReads(footprint) ??
        this.judgeAge(attempt) ??
        this.judgeLocks(attempt);
      if (fault) this.book.foul(undefined, `${attempt.id} ${fault}`);
    }
  }

  private judgeOutcome({ attempt, reads, writes }: Footprint): string | undefined {
    const { id, outcome, verdicts, heard, ended = Infinity, mayJoin } = attempt;
    const transaction = this.transactions.get(id);
    const told = verdicts?.[0]?.answer ?? outcome;
    if (transaction && (told === "failed" || told === "aborted")) return `committed, and was called ${told}`;
    // In a group, a later member may have overwritten all that it wrote.
    if (!transaction && told === "committed" && !mayJoin && [...writes.values()].some(Boolean))
      return "was called committed, and never was";
    if (transaction && !mayJoin && this.isShared(transaction, id)) return "was in a group";
    const isLeftOut = (cell: string) => !this.versions.get(cell)?.some((each) => each.transaction === transaction);
    if (transaction && [...writes.keys()].some(isLeftOut)) return "committed only in part";
    if (outcome !== "committed" && !heard) return undefined;
    for (const list of reads.values()) {
      const fate = list && this.transactions.get(writerOf(list.at(-1) as string))?.fate;
      if (typeof fate === "object" && fate && fate.at > ended) return `gave its caller ${show(list)} before that stood`;
    }
    return undefined;
  }

  /** Some timestamp from while it began must explain all its reads, and nothing that it relied on may change after it. */
  private judgeReads({ attempt, reads, writes, locked, pinned }: Footprint): string | undefined {
    const transaction = this.transactions.get(attempt.id);
    if (attempt.peers && !transaction) return undefined;
    const versionsOf = (cell: string) => this.versions.get(cell) ?? [];
    const isPeers = (cell: string) =>
      attempt.peers && versionsOf(cell).some((each) => each.transaction === transaction);
    const seen = [...reads].filter(([cell]) => !isPeers(cell));
    const [lowTs, highTs] = [attempt.began, pinned].map((tick) => this.book.counter.at(tick));
    const relied = [...writes.keys()];
    const isSerializable = attempt.serializable || (transaction && this.isShared(transaction, attempt.id));
    for (const [cell] of seen) if (isSerializable || locked.has(cell)) relied.push(cell);
    let leastTs = lowTs;
    if (transaction && typeof transaction.fate === "object") {
      const { commitTs, recovered } = transaction.fate;
      for (const cell of relied) leastTs = Math.max(leastTs, writeAt(versionsOf(cell), commitTs - 1)?.commitTs ?? 0);
      const unchecked = relied.find((cell) => !isValidated(this.book, transaction, cellAt("lists", ...split(cell))));
      if (unchecked) return `committed with no check of ${unchecked}`;
      if (!recovered) leastTs = Math.max(leastTs, transaction.control.safePoint);
    }
    const explains = (ts: number) =>
      ts >= leastTs &&
      ts <= highTs &&
      seen.every(([cell, list]) => list?.at(-1) === this.lists.get(writeAt(versionsOf(cell), ts) as Version)?.at(-1));
    if (explains(leastTs) || seen.some(([cell]) => versionsOf(cell).some(({ commitTs }) => explains(commitTs))))
      return undefined;
    const what = seen.map(([cell, list]) => `${cell} as ${show(list)}`).join(", ");
    return `fits no snapshot from ${leastTs} to ${highTs}, having read ${what || "nothing"}`;
  }

  /** Once the safe point has passed its snapshot, it may neither find a cell absent, nor scan, nor move that snapshot. */
  private judgeAge({ id, operations, opened, finished, past }: Attempt): string | undefined {
    const { counter, safePoint } = this.book;
    if (isRerun(id) || safePoint.last === 0) return undefined;
    let highTs = counter.at(past ? finished : (opened ?? Infinity));
    let hasSnapshot = opened !== undefined;
    for (const operation of operations) {
      if (operation.kind === "write" || operation.asked === undefined) break;
      if (operation.at === undefined) continue;
      const isRead = operation.kind === "read";
      if (hasSnapshot && safePoint.at(operation.asked) > highTs) {
        const found =
          isRead && operation.list && this.transactions.get(writerOf(operation.list.at(-1) as string))?.fate;
        if (!found || (typeof found === "object" && found.commitTs > highTs)) return "read on below the safe point";
      }
      if (!hasSnapshot || (isRead && operation.locking)) highTs = counter.at(operation.at);
      hasSnapshot = true;
    }
    return undefined;
  }

  /** A locking read gives the newest value. */
  private judgeLocks({ id, operations }: Attempt): string | undefined {
    for (const operation of isRerun(id) ? [] : operations) {
      if (operation.kind !== "read" || !operation.locking || operation.asked === undefined) continue;
      const { cell, list, asked, at = Infinity } = operation;
      const versions = (this.versions.get(cell) ?? []).filter(({ change }) => change.kind !== "lock");
      const committedAt = (version: Version) => (version.transaction.fate as { at: number }).at;
      const newest = versions.find((version) => committedAt(version) < asked);
      const possible = [
        newest,
        ...versions.filter((version) => asked < committedAt(version) && committedAt(version) < at),
      ];
      if (!possible.some((version) => this.lists.get(version)?.at(-1) === list?.at(-1)))
        return `locked ${cell}, and read it as ${show(list)}`;
    }
    return undefined;
  }

  private isShared(transaction: Transaction, id: string): boolean {
    for (const [other, each] of this.transactions) if (each === transaction && other !== id) return true;
    return false;
  }
}

/** It may read from its group, or from the locks that were taken ahead for it. */
function isRerun(id: string): boolean {
  return id.includes(".");
}

function writerOf(element: string): string {
  return element.slice(0, element.lastIndexOf(":"));
}
