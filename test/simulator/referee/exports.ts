import { type Registration, watches } from "../../../src/encoding/control-record.js";
import { notificationKey } from "../../../src/encoding/keys.js";
import { isLibraryTable } from "../../../src/encoding/placement.js";
import { type CellName, isPut, writeAt } from "../../../src/protocol/head.js";
import { keyId } from "../../../src/store/key-range.js";
import type { Book, Page, Version } from "./book.js";
import { acksOf, owedFrom } from "./notices.js";

interface Line {
  kind: string;
  name?: string;
  observer?: string;
  row?: string;
  column?: string;
  state?: string;
  version?: number;
  table?: string;
  deadlineMs?: number;
}

/**
 * A backup has the cells of its snapshot, and owes each observer just what the store did there. That snapshot was
 * taken between these two ticks. Where the answer depends on the very moment, either will do.
 */
export function checkExport(book: Book, lines: readonly Line[], began: number, opened: number): void {
  const [lowTs, highTs] = [began, opened].map((tick) => book.counter.at(tick));
  const observers = book.control.observers.filter(({ name }) => lines.some((line) => line.name === name));
  const lineFor = (kind: string, { name }: Registration, { cell }: Page) =>
    lines.find((it) => it.kind === kind && it.observer === name && it.row === cell.row && it.column === cell.column);

  /** The delete is older than the observer, whose first notification of the cell came from the next write. */
  const wasNeverOwed = ({ id }: Registration, page: Page, { commitTs }: Version): boolean => {
    const next = page.versions.findLast((each) => each.commitTs > commitTs && each.change.kind !== "lock");
    const noticedAt = book.noticed.get(keyId(notificationKey(id, page.cell))) ?? Infinity;
    const isAcked = acksOf(book, id, page.cell).some((ack) => ack.commitTs === commitTs);
    return commitTs < Number.parseInt(id, 36) && !isAcked && (next?.transaction.lockedAt ?? Infinity) <= noticedAt;
  };

  const judgeAck = (observer: Registration, page: Page): string | undefined => {
    const acks = acksOf(book, observer.id, page.cell).filter(({ writtenTs }) => writtenTs <= highTs);
    const version = writeAt(page.versions, highTs) as Version | undefined;
    if (!version || Math.max(version.commitTs, acks[0]?.writtenTs ?? 0) > lowTs) return undefined;
    const state = lineFor("ack", observer, page)?.state;
    const isDone = acks[0]?.commitTs === version.commitTs;
    let wanted: string | undefined;
    if (isPut(version.change)) wanted = acks[0]?.value && (isDone ? "processed" : "changed");
    else if (isDone) {
      const isRepeated = observers.some(
        (other) => watches(other, page.cell) && lineFor("ack", other, page)?.state === "deleted",
      );
      wanted = isRepeated ? "processed" : undefined;
    } else {
      const wasNotified = version.transaction.control.observers.some(({ id }) => id === observer.id);
      if (!wasNotified) return state === "deleted" && wasNeverOwed(observer, page, version) ? "as owed" : undefined;
      if (acks.some(({ commitTs }) => commitTs === version.commitTs)) return undefined;
      wanted = "deleted";
    }
    return state === wanted ? undefined : `as ${state}, not ${wanted}`;
  };

  const judgeWeak = (observer: Registration, page: Page): string | undefined => {
    const acks = acksOf(book, observer.id, page.cell);
    let [must, may] = [false, false];
    for (const { observerId, cell, body, at, removedAt = Infinity } of book.weakNotices) {
      if (![observer.id, ...(observer.predecessors ?? [])].includes(observerId) || !cell.is(page.cell) || !body.weak)
        continue;
      const ts = owedFrom(book, body.weak);
      const { startTs, primary } = body.weak;
      const isInDoubt = startTs < book.control.pruneBelow;
      may ||= removedAt > began && (isInDoubt || (typeof ts === "number" && ts <= highTs));
      // A run that had read it before it was removed may still serve it a second time.
      may ||= acks.some(({ writtenTs, weakTs }) => writtenTs > lowTs && weakTs === ts && ts <= highTs);
      if (observerId !== observer.id || typeof ts !== "number" || ts > lowTs || (!primary && at > began)) continue;
      must ||= !acks.some(({ writtenTs }) => ts < writtenTs && writtenTs <= highTs);
    }
    if (lineFor("notification", observer, page)) return may ? undefined : "with a weak notification that was not owed";
    return must ? "without its weak notification" : undefined;
  };

  for (const { kind, name, version = 1 } of lines) {
    if (kind === "observer" && (book.registeredAt.get(`${name} ${version}`) ?? 0) > opened)
      book.foul(undefined, `${name} was exported with a snapshot from before it was registered`);
  }
  for (const page of book.pages.values()) {
    const { cell, versions } = page;
    const version = writeAt(versions, highTs);
    if (!version || version.commitTs > lowTs || isLibraryTable(cell.table)) continue;
    const line = lines.find((it) => it.kind === "cell" && cell.is(it as CellName));
    if (isPut(version.change) ? !line || line.deadlineMs !== version.change.deadlineMs : line)
      book.foul(page, `was exported as ${JSON.stringify(line)}`);
  }
  for (const observer of observers) {
    for (const page of [...book.pages.values()]) {
      if (!watches(observer, page.cell) || page !== book.placed(page.cell)) continue;
      const fault = judgeAck(observer, page) ?? judgeWeak(observer, page);
      if (fault) book.foul(page, `was exported for ${observer.name} ${fault}`);
    }
  }
}
