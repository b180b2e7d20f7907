import { cellOfKey } from "../../../src/encoding/cell.js";
import { decodeHead } from "../../../src/encoding/head-record.js";
import { controlKey } from "../../../src/encoding/keys.js";
import { lastCommitTs } from "../../../src/protocol/bury.js";
import type { Write } from "../../../src/protocol/head.js";
import type { Atomic, Guard, StoredRecord } from "../../../src/store/contract.js";
import { withStamp } from "../../../src/store/stamp.js";
import type { Link } from "../link.js";
import type { SimulatedStore } from "../store.js";
import type { Origin } from "../trip.js";
import type { Book } from "./book.js";
import { commitPoint } from "./commits.js";
import { headSwapped } from "./heads.js";

/** Stands for a commitTs that the store has yet to give. */
const unstamped = 2 ** 40;

/** Commits in one phase: those that are applied, and those whose copies may still be on their way. */
export class OnePhaseSteps {
  private readonly unsettled = new Map<Link, { step: Atomic; store: SimulatedStore }[]>();

  constructor(private readonly book: Book) {}

  sent(store: SimulatedStore, step: Atomic, link: Link): void {
    this.unsettled.set(link, [...(this.unsettled.get(link) ?? []), { step, store }]);
  }

  applied(step: Atomic, commitTs: number, origin: Origin): void {
    const { book } = this;
    const heads = step.swaps.map((swap) => {
      const page = book.pageOf(cellOfKey(swap), true);
      return { page, head: decodeHead(withStamp(swap.value, commitTs), page.cell) };
    });
    const write = heads[0].head.writes[0];
    const transaction = book.named(write.startTs);
    Object.assign(transaction, {
      step,
      primary: heads[0].page,
      control: book.control,
      lockedAt: book.counter.reached(commitTs),
    });
    if (book.takers[write.startTs] !== origin.link || book.commitTimes.has(write.startTs))
      book.foul(heads[0].page, `was written under ${write.startTs}, which is not its client's to use`);
    if (step.guards[0]?.row !== controlKey.row)
      book.foul(heads[0].page, "was written with no guard on the control record");
    for (const { page, head } of heads) {
      transaction.changes.set(page, head.writes[0].change);
      // It could not have been fenced, had its owner fallen into doubt.
      if (write.startTs <= page.head.fence || write.startTs < book.control.buryBelow)
        book.foul(page, `was written under ${write.startTs}, which is below a fence or the graves`);
    }
    for (const guard of [...step.guards.slice(1), ...step.ranges.flatMap(({ records }) => records)]) {
      const page = book.pageOf(cellOfKey(guard), true);
      if (page.head.lock) book.foul(page, "was relied on in one phase, though it was locked");
    }
    book.writes++;
    commitPoint(book, transaction, write, origin);
    for (const { page, head } of heads) headSwapped(book, page, head, origin);
  }

  /** Says whether the client has sent any since it was last asked. */
  hasSent(link: Link): boolean {
    return this.unsettled.has(link);
  }

  /** The client has no commit under way, and has reported none as unknown. So none of its steps may ever hold again. */
  checkSettled(link: Link): void {
    const { book } = this;
    for (const { step, store } of this.unsettled.get(link) ?? []) {
      const guards = [...step.guards, ...step.swaps];
      // The rules of collection and burial keep such a head until the control record, which is guarded too, has moved.
      const staysPresent = (guard: Guard) =>
        lastCommitTs(book.pageOf(cellOfKey(guard), true).head) >
        Math.max(book.control.safePoint, book.control.buryBelow);
      const hasMoved = (guard: Guard) =>
        guard.expected === undefined
          ? staysPresent(guard)
          : (store.peek({ row: guard.row, column: guard.column }) as StoredRecord | undefined)?.revision !==
            guard.expected;
      const page = book.pageOf(cellOfKey(step.swaps[0]), true);
      const [{ startTs }] = decodeHead(withStamp(step.swaps[0].value, unstamped), page.cell).writes as Write[];
      const { fate } = book.named(startTs);
      if (typeof fate === "object") continue;
      if (fate === "open" && !guards.some(hasMoved) && page.head.fence < startTs)
        book.foul(page, `may yet be written by ${startTs}, whose owner has gone on`);
      const couldHoldAgain = step.ranges.length > 0 || guards.some(({ expected }) => expected === undefined);
      if (fate === "aborted" && !couldHoldAgain && link.calmAtMs === -Infinity && book.control.safePoint === 0)
        book.foul(page, `was fenced for ${startTs}, after an ordinary conflict`);
    }
    this.unsettled.delete(link);
  }
}
