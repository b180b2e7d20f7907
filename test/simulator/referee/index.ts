import { cellOfKey, space } from "../../../src/encoding/cell.js";
import { type Catalogue, catalogueOf, decodeControl, formatVersion } from "../../../src/encoding/control-record.js";
import { decodeHead, decodeHistory, encodeHead } from "../../../src/encoding/head-record.js";
import * as keys from "../../../src/encoding/keys.js";
import { decodeJson } from "../../../src/encoding/record.js";
import { emptyHead } from "../../../src/protocol/head.js";
import type { Answer, Key, Operation, Put, StoredRecord, Swap } from "../../../src/store/contract.js";
import type { Link } from "../link.js";
import type { SimulatedStore } from "../store.js";
import type { Origin } from "../trip.js";
import type { World } from "../world.js";
import { Book, type Page } from "./book.js";
import { controlSwapped } from "./control.js";
import { headRemoved, headSwapped } from "./heads.js";
import { noticeChanged } from "./notices.js";
import { checkKept, checkReminded } from "./retention.js";
import { OnePhaseSteps } from "./steps.js";
import { readsHeads } from "./validation.js";

/**
 * Sees every write to one database's stores, and holds it to the rules of docs/how-it-works.md. A broken rule does harm
 * only if some other client comes at the wrong moment, so this notices a bug in far more runs than the checker does.
 */
export class Referee {
  readonly book: Book;
  readonly steps: OnePhaseSteps;

  constructor(world: World) {
    this.book = new Book(world);
    this.steps = new OnePhaseSteps(this.book);
  }

  /** The operation has been answered, and not with a mismatch. */
  saw(store: SimulatedStore, operation: Operation, answer: Answer, origin: Origin): void {
    const { kind } = operation;
    if (kind === "put" || kind === "swap") this.changed(store, operation, operation, origin);
    else if (kind === "remove") this.changed(store, operation, undefined, origin);
    else if (kind === "increment" || kind === "atomic") this.counted(answer as number, origin);
    if (kind !== "atomic") return;
    for (const put of operation.puts) this.changed(store, put, put, origin);
    if (operation.swaps.length > 0) this.steps.applied(operation, answer as number, origin);
  }

  /** The client is sent this answer. */
  heard(link: Link, call: Operation, answer: Answer): void {
    const { looks, countedAt, world } = this.book;
    if (typeof answer === "number" && call.kind !== "time") countedAt.set(link, world.now());
    if (readsHeads(call) && !looks.get(link)?.push({ at: world.now(), call, answer }))
      looks.set(link, [{ at: world.now(), call, answer }]);
  }

  private counted(last: number, { link }: Origin): void {
    const { counter, takers, movedAt, world } = this.book;
    const at = world.now();
    while (takers.length <= last) takers.push(link);
    counter.add(at, last);
    movedAt.set(link, at);
  }

  private changed(store: SimulatedStore, key: Key, write: Put | Swap | undefined, origin: Origin): void {
    const { book } = this;
    const [kind] = key.row;
    if (kind !== space.meta || key.row === keys.controlKey.row) book.writes++;
    if (kind === space.heads) this.headChanged(book.pageOf(cellOfKey(key), store.isHome), write, origin);
    else if (kind === space.graves) this.graveChanged(book.pageOf(cellOfKey(key), store.isHome), write);
    else if (kind === space.history || kind === space.data) this.partChanged(store, key, write);
    else if (kind === space.notifications) noticeChanged(book, key, write);
    else if (kind === space.reminders) this.reminderChanged(key, write);
    else if (key.row === keys.beaconKey.row) book.beaconAt = book.world.now();
    else if (key.row === keys.controlKey.row && store.isHome) controlSwapped(book, this.controlIn(store), origin);
  }

  private headChanged(page: Page, write: Put | Swap | undefined, origin: Origin): void {
    const { book } = this;
    if (write) headSwapped(book, page, decodeHead(write.value, page.cell), origin);
    else headRemoved(book, page);
    if (write && book.control.oldLocksBelow !== 0)
      page.hasOldLock = Buffer.compare(write.value, encodeHead(page.head, page.cell, formatVersion)) !== 0;
  }

  private graveChanged(page: Page, write: Put | Swap | undefined): void {
    const { book } = this;
    const { fence } = page.grave;
    page.grave = write ? decodeHead(write.value, page.cell) : emptyHead;
    if (fence > page.grave.fence && fence >= book.control.pruneBelow) book.foul(page, "lost its buried fence");
    checkKept(book, page);
  }

  private partChanged(store: SimulatedStore, key: Key, write: Put | Swap | undefined): void {
    const { book } = this;
    const page = book.pageOf(keys.parsePartKey(key).cell, store.isHome);
    const isHistory = key.row[0] === space.history;
    const isNew = !(isHistory ? page.segments : page.data).has(key.column);
    if (!write) (isHistory ? page.segments : page.data).delete(key.column);
    else if (isHistory) page.segments.set(key.column, decodeHistory({ ...write, revision: "" }, page.cell));
    else {
      if (Buffer.compare(page.data.get(key.column) ?? write.value, write.value))
        book.foul(page, "had its data changed");
      page.data.set(key.column, write.value);
    }
    if (!isNew) checkKept(book, page);
  }

  private reminderChanged(key: Key, write: Put | Swap | undefined): void {
    const { book } = this;
    const cell = keys.parseReminderKey(key);
    const times = book.reminders.get(cell.id) ?? new Set();
    book.reminders.set(cell.id, times);
    times[write ? "add" : "delete"](Number.parseInt(key.row.slice(1, key.row.indexOf(cell.headRow.slice(1))), 16));
    for (const isAtHome of [true, false]) checkReminded(book, book.pageOf(cell, isAtHome));
  }

  private controlIn(store: SimulatedStore): Book["control"] {
    const known = this.book.control;
    const control = decodeControl(store.peek(keys.controlKey));
    const { catalogueId: column } = control;
    if (column === known.catalogueId) return { ...control, ...catalogueOf(known) };
    const { value } = store.peek({ row: keys.catalogueRow, column: column as string }) as StoredRecord;
    return { ...control, ...catalogueOf(decodeJson<Catalogue>(value, "catalogue")) };
  }
}
