// A table can be placed while this client runs, and its calls then go on to the former store, which has nothing. So
// what it did not find there counts, and what it locked there may commit, only by a catalogue that was read later.
import type { Catalogue, Control } from "../encoding/control-record.js";
import { homeStore, idBeside, storeOfTable } from "../encoding/placement.js";
import { updateControl } from "./control.js";
import { placedElsewhere, requireSamePlacements } from "./router.js";
import type { Session } from "./session.js";

type InTable = { readonly table: string };

/** False for a database that is all on one store, which needs none of these checks. */
export function hasPlacements({ placements, announced }: Control): boolean {
  return placements.length > 0 || announced !== null;
}

/** Whether this client looks for the table where it is. */
export function knowsPlace({ client: { router } }: Session, { placements }: Control, { table }: InTable): boolean {
  if (placements.length === 0) return true;
  const store = storeOfTable(placements, table);
  return (
    store === storeOfTable(router?.placements ?? [], table) && (store === homeStore || !!router?.batchers.has(store))
  );
}

export function requirePlace(session: Session, control: Control, cell: InTable): void {
  if (!knowsPlace(session, control, cell)) throw placedElsewhere(cell.table);
}

/** For work that must have seen every table. */
export function requireEveryPlace({ client: { router } }: Session, { placements }: Control): void {
  requireSamePlacements(router?.placements ?? [], placements);
}

/**
 * Comes before a commit. An announcement that would move one of the cells is withdrawn, so that no writer waits for
 * a client that may have died. Gives a promise only then.
 */
export function admitWrites(
  session: Session,
  control: Control,
  cells: Iterable<InTable>,
): Promise<unknown> | undefined {
  const tables = new Set<string>();
  for (const { table } of cells) tables.add(table);
  const isInTheWay = (current: Control): boolean => {
    const { placements, announced } = current;
    for (const table of tables) requirePlace(session, current, { table });
    const next = announced?.placements ?? placements;
    return [...tables].some((table) => storeOfTable(next, table) !== storeOfTable(placements, table));
  };
  if (!isInTheWay(control)) return undefined;
  return updateControl(session, (current) => (isInTheWay(current) ? { announced: null } : undefined));
}

/** For an index or an observer, whose records lie on the store of its table. */
export async function newId(session: Session, { placements }: Catalogue, table: string): Promise<string> {
  return idBeside(placements, table, (await session.timestamp()).toString(36));
}
