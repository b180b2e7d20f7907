import { compareText, prefixEnd } from "../base/text-order.js";
import type { Scan } from "../store/contract.js";
import { space, tableEnd } from "./cell.js";

/** In place of a table's name: every table that is not named. */
export const otherTables = "*";
/** In place of a store's identity: the one with the counter and the catalogue. */
export const homeStore = "home";

/** The identity of the store that keeps a table. */
export interface Placement {
  readonly table: string;
  readonly store: string;
}

/** The placements that will hold, unless a writer of a table that they move comes first. */
export interface Announcement {
  /** New each time, so that one which was withdrawn is never taken for its repetition. */
  readonly id: string;
  readonly placements: readonly Placement[];
}

/** Comes before a store's identity, at the end of the id of something that the library keeps for a table. */
const storeMark = "\x1d";

/**
 * An id for records that belong with `table`, such as an observer's. The id itself says where they are, so they are
 * found even once the catalogue has forgotten their owner.
 */
export function idBeside(placements: readonly Placement[], table: string, id: string): string {
  const store = storeOfTable(placements, table);
  return store === homeStore ? id : id + storeMark + store;
}

export function storeOfTable(placements: readonly Placement[], table: string): string {
  if (isLibraryTable(table)) return storeOfId(table);
  let store = homeStore;
  for (const placement of placements) {
    if (placement.table === table) return placement.store;
    if (placement.table === otherTables) store = placement.store;
  }
  return store;
}

/** Users' names hold no control character. */
export function isLibraryTable(table: string): boolean {
  return /^\p{Cc}/u.test(table);
}

/** A table that is named for an id may add a dot and a suffix. */
function storeOfId(id: string): string {
  const at = id.indexOf(storeMark);
  return at < 0 ? homeStore : (id.slice(at + 1).split(".")[0] as string);
}

/** Whose name starts the rows of each key space, and so says where they are. A new key space has to be added here. */
const owners: Record<keyof typeof space, "table" | "observer" | "home"> = {
  data: "table",
  graves: "table",
  heads: "table",
  history: "table",
  meta: "home",
  notifications: "observer",
  reminders: "home",
};

function spacesOf(owner: (typeof owners)[keyof typeof space]): string[] {
  return (Object.keys(space) as (keyof typeof space)[])
    .filter((name) => owners[name] === owner)
    .map((name) => space[name]);
}

export const tableSpaces: readonly string[] = spacesOf("table");
const homeSpaces: readonly string[] = spacesOf("home");

export function storeOfRow(placements: readonly Placement[], row: string): string {
  if (homeSpaces.includes(row.charAt(0))) return homeStore;
  const owner = row.slice(1, row.indexOf(tableEnd));
  return tableSpaces.includes(row.charAt(0)) ? storeOfTable(placements, owner) : storeOfId(owner);
}

/** Whether its records may be on more than one store. */
export function spansStores({ start: { row }, end }: Scan): boolean {
  const shared = row.slice(0, homeSpaces.includes(row.charAt(0)) ? 1 : row.indexOf(tableEnd) + 1);
  return shared === "" || compareText(end.row, prefixEnd(shared) as string) > 0;
}

/** The tables, or `"*"`, that the two lists keep on different stores. */
export function differences(some: readonly Placement[], others: readonly Placement[]): string[] {
  const tables = new Set([...some, ...others].map(({ table }) => table));
  return [...tables].filter((table) => storeOfTable(some, table) !== storeOfTable(others, table));
}
