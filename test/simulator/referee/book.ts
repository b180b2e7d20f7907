import type { Cell } from "../../../src/encoding/cell.js";
import { type Control, emptyCatalogue, firstControl } from "../../../src/encoding/control-record.js";
import { homeStore, storeOfTable } from "../../../src/encoding/placement.js";
import type { Notification } from "../../../src/io/notifications.js";
import { type Change, type Commit, emptyHead, type Head, type Write } from "../../../src/protocol/head.js";
import type { Atomic } from "../../../src/store/contract.js";
import { bisect } from "../../checker/bisect.js";
import { describeCell } from "../describe.js";
import type { Link } from "../link.js";
import type { World } from "../world.js";
import type { Look } from "./validation.js";

/** What the store holds of one cell, and all that was ever committed to it. */
export class Page {
  head: Head = emptyHead;
  grave: Head = emptyHead;
  /** By the column of their records. */
  readonly segments = new Map<string, Write[]>();
  readonly data = new Map<string, Uint8Array>();
  /** Newest first, from their commit point on. */
  readonly versions: Version[] = [];
  /** When the head's lock was placed, and the control record then. */
  lockedUnder: Control | undefined;
  lockedAt = 0;
  /** A client of format 1 could read its lock. */
  hasOldLock = false;

  constructor(
    readonly cell: Cell,
    readonly isAtHome: boolean,
  ) {}
}

export interface Version extends Write {
  readonly transaction: Transaction;
  /** Of a put. */
  readonly value: Uint8Array | undefined;
  /** It has been in the head. */
  hasLanded: boolean;
}

/** All that was stored under one name. */
export class Transaction {
  readonly changes = new Map<Page, Change>();
  primary: Page | undefined;
  /** Of a commit in one phase. */
  step: Atomic | undefined;
  isAsync = false;
  isSealed = false;
  /** The counter at its last lock or seal. */
  floorTs = 0;
  /** When its last lock was placed, and the control record then. */
  lockedAt = 0;
  control!: Control;
  fate: "open" | "aborted" | (Commit & { at: number }) = "open";

  constructor(readonly name: number) {}
}

export interface Notice {
  readonly observerId: string;
  readonly cell: Cell;
  readonly body: Notification;
  /** When it was written. */
  readonly at: number;
  removedAt?: number;
}

/** A number as it changes, by the checker's clock. */
export class Timeline {
  private readonly changes = [{ at: 0, value: 0 }];

  get last(): number {
    return this.changes[this.changes.length - 1].value;
  }

  add(at: number, value: number): void {
    this.changes.push({ at, value });
  }

  /** When it first was at least this. */
  reached(least: number): number {
    return this.changes[bisect(this.changes, ({ value }) => value >= least)]?.at ?? Infinity;
  }

  at(tick: number): number {
    return this.changes[bisect(this.changes, ({ at }) => at > tick) - 1].value;
  }
}

/** What the referee knows of one database, on all its stores. */
export class Book {
  control: Control = { ...firstControl(""), ...emptyCatalogue, revision: "", version: -1 };
  readonly counter = new Timeline();
  readonly safePoint = new Timeline();
  /** By timestamp, whose call added it to the counter. */
  readonly takers: (Link | undefined)[] = [undefined];
  /** When each client last moved the counter. */
  readonly movedAt = new Map<Link | undefined, number>();
  /** When each last heard what it stood at. */
  readonly countedAt = new Map<Link, number>();
  readonly looks = new Map<Link | undefined, Look[]>();
  readonly commitTimes = new Set<number>();
  /** Those in the store, by the id of their key. */
  readonly notices = new Map<string, Notice>();
  /** When each of all that there have been was first written, by its id. */
  readonly noticed = new Map<string, number>();
  readonly weakNotices: Notice[] = [];
  /** The times of each cell's reminders, by its id. */
  readonly reminders = new Map<string, Set<number>>();
  /** When each version of an observer was last registered, by its name and version. */
  readonly registeredAt = new Map<string, number>();
  /** How many there have been to the records of cells, and to the control record. */
  writes = 0;
  beaconAt = 0;
  readonly pages = new Map<string, Page>();
  private readonly transactions = new Map<number, Transaction>();

  constructor(readonly world: World) {}

  pageOf(cell: Cell, isAtHome: boolean): Page {
    const id = isAtHome ? cell.id : `${cell.id} away`;
    return this.pages.get(id) ?? (this.pages.set(id, new Page(cell, isAtHome)).get(id) as Page);
  }

  /** On the store that has its table now. */
  placed(cell: Cell): Page {
    const { placements } = this.control;
    return this.pageOf(cell, storeOfTable(placements, cell.table) === homeStore);
  }

  named(name: number): Transaction {
    return this.transactions.get(name) ?? (this.transactions.set(name, new Transaction(name)).get(name) as Transaction);
  }

  /** `what` continues the name of the cell. */
  foul(page: Page | undefined, what: string): void {
    this.world.violate("rule", page ? `${describeCell(page.cell)} ${what}` : what);
  }
}
