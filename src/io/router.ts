import { invalid, type PercolatorError } from "../base/errors.js";
import { forward, type Listener } from "../base/listener.js";
import { quote } from "../encoding/cell.js";
import { differences, homeStore, otherTables, type Placement, spansStores, storeOfRow } from "../encoding/placement.js";
import type { Answers, Key, Operation, Page, Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { mergePages } from "../store/merge-pages.js";
import type { Batcher } from "./batcher.js";
import type { KnownControl } from "./known-control.js";

/**
 * Sends each operation to the store of its record. Each store has its own batcher, so none waits for another, and
 * there is no order among them. A client keeps the placements that it was opened with.
 */
export class Router {
  /** `batchers` are by the identity of their store, the home's among them. */
  constructor(
    readonly placements: readonly Placement[],
    readonly batchers: ReadonlyMap<string, Batcher>,
    private readonly control: KnownControl,
  ) {}

  isHome(operation: Operation): boolean {
    if (operation.kind !== "atomic") return this.storeOf(operation) === homeStore;
    const { guards, swaps, puts, ranges } = operation;
    const isAtHome = ({ row }: Key): boolean => storeOfRow(this.placements, row) === homeStore;
    const isRangeAtHome = ({ start, end }: (typeof ranges)[number]): boolean =>
      this.isHome({ kind: "scan", start, end, reverse: false, limit: 1, keysOnly: true });
    return [...guards, ...swaps, ...puts].every(isAtHome) && ranges.every(isRangeAtHome);
  }

  areOnOneStore(rows: readonly string[]): boolean {
    return new Set(rows.map((row) => storeOfRow(this.placements, row))).size <= 1;
  }

  /** Says whether it went to the home store alone. */
  send<O extends Operation>(operation: O, listener: Listener<Answers[O["kind"]]>, how: "send" | "share"): boolean {
    const store = this.storeOf(operation);
    const batcher = store && this.batchers.get(store);
    if (batcher) batcher[how](operation, listener);
    else if (store === undefined) forward(listener as Listener<Page>, this.scanAll(operation as Scan));
    else {
      const lacking = this.control.latest.placements.find((placement) => placement.store === store);
      listener.reject(placedElsewhere(lacking?.table ?? otherTables));
    }
    return store === homeStore;
  }

  /** `undefined` for all of them. */
  storeOf(operation: Operation): string | undefined {
    if (operation.kind !== "scan") return "row" in operation ? storeOfRow(this.placements, operation.row) : homeStore;
    return spansStores(operation) ? undefined : storeOfRow(this.placements, operation.start.row);
  }

  private async scanAll(scan: Scan): Promise<Page> {
    requireSamePlacements(this.placements, this.control.latest.placements);
    const pages = [...this.batchers].map(([store, batcher]) => this.scanOwn(store, batcher, scan));
    return mergePages(await Promise.all(pages), scan);
  }

  /** Leaves out what a refused writer has left on a table's former store. Its revisions mean nothing on the new one. */
  private async scanOwn(store: string, batcher: Batcher, first: Scan): Promise<Page> {
    for (let scan = first; ; ) {
      const { records, more } = await batcher.ask(scan);
      const own = records.filter(({ row }) => storeOfRow(this.placements, row) === store);
      if (own.length > 0 || !more) return { records: own, more };
      scan = scanAfter(scan, records.at(-1) as Key);
    }
  }
}

export function requireSamePlacements(known: readonly Placement[], current: readonly Placement[]): void {
  const [table] = differences(known, current);
  if (table !== undefined) throw placedElsewhere(table);
}

export function placedElsewhere(table: string): PercolatorError {
  const fault = `Table ${quote(table)} is placed on a store that this client was not given`;
  return invalid(`${fault}. Open the database with that store in \`place\`, or give the command --place TABLE=TARGET.`);
}
