import { invalid, PercolatorError } from "../base/errors.js";
import { quote } from "../encoding/cell.js";
import type { Catalogue } from "../encoding/control-record.js";
import { describeIndex, type StoredIndex } from "../encoding/index-cells.js";
import { updateControl } from "../io/control.js";
import { newId, requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";

/** An index, as a program or a restore declares it. */
export type Definition = Pick<StoredIndex, "table" | "name" | "columns" | "unique" | "madeBy">;

/** From then on, every writer keeps the index. It may be there already. */
export async function register(
  session: Session,
  { table, name, columns, unique, madeBy }: Definition,
  state: "registered" | "computed",
): Promise<StoredIndex> {
  const wanted = { table, name, columns, unique, madeBy };
  const control = await updateControl(session, async (current) => {
    const known = matching(current, wanted, state === "computed");
    if (known?.isDropping) throw beingDropped(known);
    const changed = (to: StoredIndex) => ({ indexes: current.indexes.map((each) => (each === known ? to : each)) });
    if (known && isOnLoan(known, wanted)) return changed({ ...known, madeBy: undefined });
    if (known?.state === "computed" && !known.sinceTs) return changed({ ...known, sinceTs: await session.timestamp() });
    if (known) return undefined;
    // New for each try: an earlier one may have been applied unheard, and its index dropped since.
    requirePlace(session, current, wanted);
    return { indexes: [...current.indexes, { id: await newId(session, current, table), ...wanted, state }] };
  });
  return named(control, table, name) as StoredIndex;
}

function beingDropped(index: StoredIndex): PercolatorError {
  const cure = "Start again, or if that drop was cut short, call db.dropIndex again";
  return new PercolatorError("CONFLICT", `The ${describeIndex(index)} is being dropped. ${cure}.`);
}

/** Whether another's restore would still take it back. */
export function isOnLoan(index: StoredIndex, { madeBy }: Definition): boolean {
  return index.madeBy !== undefined && index.madeBy !== madeBy;
}

export function named({ indexes }: Catalogue, table: string, name: string): StoredIndex | undefined {
  return indexes.find((index) => index.table === table && index.name === name);
}

export function readyId(index: StoredIndex | undefined): string | undefined {
  return index?.state === "ready" ? index.id : undefined;
}

export function isAlike(index: StoredIndex, { columns, unique }: Definition): boolean {
  return index.unique === unique && JSON.stringify(index.columns) === JSON.stringify(columns);
}

/** Throws if the store has another index of that name. */
export function matching(catalogue: Catalogue, wanted: Definition, isComputed = false): StoredIndex | undefined {
  const index = named(catalogue, wanted.table, wanted.name);
  if (!index || (isAlike(index, wanted) && (index.state === "computed") === isComputed)) return index;
  const stored = `${index.unique ? "unique" : "not unique"}, on ${index.columns.map(quote).join(", ")}`;
  const fault = `The store's ${describeIndex(index)} is not the one declared here: it is ${stored}`;
  throw invalid(`${fault}. Use another name, or call db.dropIndex first.`);
}

/** For its builder. Gives the index as it is now. */
export function stillRegistered({ indexes }: Catalogue, index: StoredIndex): StoredIndex {
  const now = indexes.find(({ id }) => id === index.id);
  if (now) return now;
  throw invalid(`The ${describeIndex(index)} was dropped while it was being built. Build it again.`);
}
