import { type Control, registrationOf, versionOf } from "../../../src/encoding/control-record.js";
import { covers } from "../../../src/encoding/index-cells.js";
import { observerOfAckTable } from "../../../src/encoding/keys.js";
import { unannouncedMs } from "../../../src/io/lease.js";
import type { Lock } from "../../../src/protocol/head.js";
import type { Origin } from "../trip.js";
import type { Book, Page } from "./book.js";
import { isPlacedBy } from "./commits.js";
import { checkBackfill } from "./notices.js";
import { expectSign } from "./signs.js";

/** The lines only rise, and each step that rests on a pass over the locks finds none that is older than its start. */
export function controlSwapped(book: Book, after: Control, { link }: Origin): void {
  const before = book.control;
  book.control = after;
  book.safePoint.add(book.world.now(), after.safePoint);
  const hasFallen = (["safePoint", "pruneBelow", "buryBelow"] as const).some((line) => after[line] < before[line]);
  if (hasFallen || after.pruneBelow > after.safePoint || after.version !== before.version + 1)
    book.foul(undefined, "the control record went back, or pruning overtook the safe point");
  if (after.safePoint > before.safePoint) checkRetention(book, after);
  const forbid = (step: string, isOlder: (page: Page, lock: Lock, under: Control) => boolean | undefined) => {
    for (const page of book.pages.values()) {
      const { lock } = page.head;
      if (lock && isPlacedBy(before.placements, page) && isOlder(page, lock, page.lockedUnder as Control))
        book.foul(page, `was still locked when ${step}`);
    }
  };

  const line = after.pruneBelow;
  if (line > before.pruneBelow)
    forbid("pruning began", (_, { startTs }, under) => {
      return (
        before.pruneBelow <= startTs && startTs < line && under.safePoint < line && !after.unresolved?.includes(startTs)
      );
    });
  if (after.catalogueId === before.catalogueId) return;

  for (const index of before.indexes) {
    const state = after.indexes.find(({ id }) => id === index.id)?.state;
    if (state === index.state) continue;
    // A builder that finds its index dropped fails, and leaves the sign to the one who dropped it.
    const isDroppedSince = () => state === "ready" && !book.control.indexes.some(({ id }) => id === index.id);
    if (state !== "filling") expectSign(book, link, book.world.now(), `a change of ${index.name}`, isDroppedSince);
    else
      forbid("its index was filled", ({ cell }, { change }, under) => {
        return covers(index, cell) && change.kind !== "lock" && !under.indexes.some(({ id }) => id === index.id);
      });
  }
  for (const { id, name, clearing, backfilled } of before.observers) {
    const now = registrationOf(after, id);
    if (now?.backfilled && !backfilled) checkBackfill(book, now);
    if (!now) expectSign(book, link, book.world.now(), `the end of ${name}`);
    else if (clearing && !now.clearing)
      forbid("a new version of its observer began", ({ cell }, _, under) => {
        const acked = observerOfAckTable(cell.table);
        return acked !== undefined && acked !== id && registrationOf(under, acked)?.name === name;
      });
  }
  for (const observer of after.observers.filter(({ id }) => !registrationOf(before, id))) {
    book.registeredAt.set(`${observer.name} ${versionOf(observer)}`, book.world.now());
    const removal = before.removedObservers.find(({ name }) => name === observer.name);
    if (removal && versionOf(observer) <= removal.version && observer.madeBy === undefined)
      book.foul(undefined, `${observer.name} came back at the version that was removed`);
  }
  if (after.placements.length === before.placements.length) return;
  forbid("its table was placed", (page, _, under) => {
    return !isPlacedBy(after.placements, page) && under.announced?.id !== before.announced?.id;
  });
  for (const page of book.pages.values()) {
    if (page.head.writes.length > 0 && !isPlacedBy(after.placements, page)) book.foul(page, "was left behind");
  }
}

/** A pass spares what it was told to keep, and in any case the transactions that are too young to have a lease. */
function checkRetention(book: Book, { safePoint, retentionMs }: Control): void {
  const { world, counter } = book;
  if (world.skewed) return;
  const asked = world.scenario.tasks.map(({ action }) => (action.kind === "gc" ? action.keepMs : Infinity));
  const keepMs = world.healed || world.settings.placing ? 0 : Math.min(retentionMs, ...asked);
  // Clocks count whole milliseconds.
  const ageMs = world.time.nowMs - world.msAt(counter.reached(safePoint)) + 2;
  if (ageMs < Math.max(keepMs, unannouncedMs))
    book.foul(undefined, `the safe point ${safePoint} was only ${ageMs} ms old`);
}
