import { bisect } from "./bisect.js";
import { type Anomaly, type Attempt, type List, type Scan, sameList, show } from "./history.js";

/** An attempt as others can tell it apart: what it read of their writes, and what it left. */
export interface Footprint {
  attempt: Attempt;
  reads: Map<string, List | null>;
  writes: Map<string, List | null>;
  locked: Set<string>;
  /** By then it had its snapshot: when it was opened or first read, unless a locking read moved it. */
  pinned: number;
}

/** Replays one attempt against itself. `cells` is every cell of the history, sorted: a scan reads the absent ones too. */
export function footprintOf(attempt: Attempt, cells: readonly string[], anomalies: Anomaly[]): Footprint {
  const footprint: Footprint = { attempt, reads: new Map(), writes: new Map(), locked: new Set(), pinned: Infinity };
  const report = (kind: Anomaly["kind"], message: string) =>
    anomalies.push({ kind, message: `${attempt.id} ${message}`, attempts: [attempt.id] });

  function read(cell: string, list: List | null) {
    const own = footprint.writes.get(cell);
    const earlier = footprint.reads.get(cell);
    if (own !== undefined) {
      if (!sameList(own, list)) report("own-write-missed", `wrote ${show(own)} to ${cell}, then read ${show(list)}`);
    } else if (earlier === undefined) footprint.reads.set(cell, list);
    else if (!sameList(earlier, list))
      report("unrepeatable-read", `read ${cell} as ${show(earlier)}, then ${show(list)}`);
  }

  if (attempt.opened !== undefined) footprint.pinned = Math.min(attempt.opened, attempt.finished);
  for (const operation of attempt.operations) {
    if (operation.kind === "write") footprint.writes.set(operation.cell, operation.list);
    else if (operation.kind === "read") {
      read(operation.cell, operation.list);
      if (operation.locking) footprint.locked.add(operation.cell);
    } else if (isOrdered(operation)) {
      for (const [cell, list] of operation.found) read(cell, list);
      for (const cell of passedOver(operation, cells)) read(cell, null);
    } else {
      const found = operation.found.map(([cell]) => cell).join(" ");
      report("disordered-scan", `scanned ${operation.start} to ${operation.end} and got ${found}`);
    }
    if (operation.kind === "write" || footprint.reads.size === 0) continue;
    const at = Math.min(operation.at ?? Infinity, attempt.finished);
    if (footprint.pinned === Infinity) footprint.pinned = at;
    else if (operation.kind === "read" && operation.locking) footprint.pinned = Math.max(footprint.pinned, at);
  }
  return footprint;
}

function isOrdered({ start, end, reverse, found }: Scan): boolean {
  return found.every(([cell], index) => {
    const before = found[index - 1]?.[0];
    return cell >= start && cell < end && (before === undefined || (reverse ? cell < before : cell > before));
  });
}

function passedOver({ start, end, reverse, complete, found }: Scan, cells: readonly string[]): string[] {
  const last = found.at(-1)?.[0];
  if (!complete) {
    if (last === undefined) return [];
    if (reverse) start = last;
    else end = last;
  }
  const present = new Set(found.map(([cell]) => cell));
  const first = bisect(cells, (cell) => cell >= start);
  const beyond = bisect(cells, (cell) => cell >= end);
  return cells.slice(first, beyond).filter((cell) => !present.has(cell));
}
