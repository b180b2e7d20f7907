import { hasCode, PercolatorError } from "../base/errors.js";
import type { Mutation } from "../commit/work.js";
import type { Cell } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import type { Control } from "../encoding/control-record.js";
import { covers, describeIndex, isWholeAt, type StoredIndex } from "../encoding/index-cells.js";
import { currentControl, readControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Source } from "../read/view.js";
import { type OrderedWrite, releaseComputed, type Step } from "./computed.js";
import { type Ground, reconcile } from "./reconcile.js";
import { withOwn } from "./row-keys.js";

/** Rows that a flush may leave without their unique key, in case a later write frees it. */
const maxWaitingRows = 10_000;

/** Keeps the indexes for one run of a transaction. Entries are worked out only as its writes go to the store. */
export class Upkeep {
  /** A restore writes the entries of computed indexes as its backup has them. */
  bringsComputedEntries = false;
  /** The indexes that all its writes so far have been held against. Not set until some have gone out. */
  private known: readonly StoredIndex[] | undefined;
  /** By id, those that it has read or written. */
  private used: Map<string, StoredIndex> | undefined;
  private waiting: Map<string, Set<string>> | undefined;

  constructor(private readonly session: Session) {}

  /**
   * The writes, with those of their entries. It goes by the catalogue as this client last saw it, and `check` finds
   * out whether that was right. With no index in it, the answer is at hand.
   */
  withEntries(
    view: Source,
    writes: readonly OrderedWrite[],
    purpose: "flush" | "commit",
    expect?: Ground["expect"],
  ): readonly Mutation[] | Promise<readonly Mutation[]> {
    const { control } = this.session.client;
    const under = ({ indexes }: Control): readonly Mutation[] | Promise<readonly Mutation[]> => {
      this.know(indexes);
      const isTouched = (index: StoredIndex): boolean =>
        this.waitingRows(index).size > 0 || writes.some(({ cell }) => covers(index, cell));
      return indexes.some(isTouched) ? this.add(view, writes, indexes, purpose, expect) : writes;
    };
    return control.isWhole ? under(control.latest) : Promise.resolve(currentControl(this.session)).then(under);
  }

  /** Flushed rows that have yet to get some entry. */
  waitingRows({ id }: StoredIndex): ReadonlySet<string> {
    return this.waiting?.get(id) ?? noRows;
  }

  /** The transaction will not commit once this index is dropped, since others then stop keeping it. */
  use(index: StoredIndex): void {
    this.used ??= new Map();
    this.used.set(index.id, index);
  }

  /** As `use`. What it flushed before it knew of the index has no entries, so it would not see its own writes. */
  read(index: StoredIndex): void {
    if (this.known && !includes(this.known, index)) throw outdated(index, "added");
    this.use(index);
  }

  usesIndexOf(table: string): boolean {
    return [...(this.used?.values() ?? [])].some((index) => index.table === table);
  }

  /** For a group, which takes a member's writes with their entries. */
  absorb(other: Upkeep): void {
    if (other.known) this.know(other.known);
    this.useAllOf(other);
  }

  useAllOf(other: Upkeep): void {
    for (const index of other.used?.values() ?? []) this.use(index);
  }

  /**
   * Writers of a key's other columns conflict with us on the row's list of keys, unless they did not know of the
   * index. Then only a check of our reads shows them, as it does the drop of a computed index's namesake.
   */
  needsValidation(snapshotTs: Timestamp): boolean {
    if (!this.used) return false;
    const isNewer = ({ state, sinceTs = Infinity }: StoredIndex): boolean =>
      state === "computed" && sinceTs > snapshotTs;
    return [...this.used.values()].some(
      (index) => isNewer(index) || (index.columns.length > 1 && !isWholeAt(index, snapshotTs)),
    );
  }

  /** Throws `CONFLICT` unless the entries are right for this catalogue, which stands at the commit. */
  check(control: Control, changed: () => Iterable<readonly Cell[]>): void {
    const { indexes } = control;
    this.requireKept(control);
    if (indexes === this.known) return;
    for (const index of indexes.filter((each) => !includes(this.known ?? [], each)))
      for (const cells of changed()) if (cells.some((cell) => covers(index, cell))) throw outdated(index, "added");
  }

  /** Throws `CONFLICT` if an index that it has used is dropped. */
  requireKept({ indexes }: Control): void {
    for (const index of this.used?.values() ?? []) if (!includes(indexes, index)) throw outdated(index, "dropped");
  }

  private know(indexes: readonly StoredIndex[]): void {
    const { known = indexes } = this;
    this.known = known === indexes ? known : known.filter((index) => includes(indexes, index));
  }

  private async add(
    view: Source,
    writes: readonly OrderedWrite[],
    indexes: readonly StoredIndex[],
    purpose: "flush" | "commit",
    expect: Ground["expect"],
  ): Promise<Mutation[]> {
    const { session } = this;
    const { maxKeyBytes } = session.client;
    const byCell = new CellMap<OrderedWrite>();
    for (const write of writes) byCell.set(write);
    const own: Step["own"] = (cell) => byCell.get(cell);
    const step = { session, view, own, source: withOwn(view, own) };
    const entriesOf = (index: StoredIndex): Mutation[] | Promise<Mutation[]> => {
      const rows = new Set(writes.filter(({ cell }) => covers(index, cell)).map(({ cell }) => cell.row));
      if (purpose === "commit") for (const row of this.waitingRows(index)) rows.add(row);
      if (rows.size === 0) return [];
      this.use(index);
      if (index.state === "computed" && this.bringsComputedEntries) return [];
      if (index.state === "computed") return releaseComputed(step, index, indexes, rows);
      return this.declared({ source: step.source, maxKeyBytes, expect }, index, rows, purpose);
    };
    const expecting = expect?.(writes.map(({ cell }) => cell));
    const [entries] = await Promise.all([Promise.all(indexes.map(entriesOf)), expecting]).catch(async (error) => {
      // An index that has been dropped must refuse nothing.
      if (hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED")) this.requireKept(await readControl(session));
      throw error;
    });
    const all = new CellMap<Mutation>();
    for (const write of [writes, ...entries].flat()) all.set(write);
    return all.values();
  }

  private async declared(ground: Ground, index: StoredIndex, changed: Set<string>, purpose: "flush" | "commit") {
    const { rows, refused } = await reconcile(ground, index, changed);
    for (const [row, error] of refused) {
      this.waiting ??= new Map();
      const waiting = (this.waiting.get(index.id) ?? new Set()).add(row);
      if (purpose === "commit" || waiting.size > maxWaitingRows) throw error;
      this.waiting.set(index.id, waiting);
    }
    return rows.flatMap(({ writes }) => writes);
  }
}

const noRows: ReadonlySet<string> = new Set();

export function includes(indexes: readonly StoredIndex[], { id }: StoredIndex): boolean {
  return indexes.some((index) => index.id === id);
}

function outdated(index: StoredIndex, how: string): PercolatorError {
  const fault = `The ${describeIndex(index)} was ${how} without this transaction's knowing`;
  return new PercolatorError("CONFLICT", `${fault}. Nothing was written; start again.`);
}
