import type { Mutation } from "../commit/work.js";
import type { Cell } from "../encoding/cell.js";
import { entryCell, keysCell, type StoredIndex } from "../encoding/index-cells.js";
import { brief, parseKey } from "../encoding/ordered-key.js";
import { DuplicateKeyError } from "./duplicate-key.js";
import { type CellSource, checkKeyLength, readKeys, readValue, writeOf } from "./row-keys.js";

/** Where rows and entries are read. */
export interface Ground {
  readonly source: CellSource;
  readonly maxKeyBytes: number;
  /** Hears of cells that are likely to be written, so that their heads can travel with our reads. */
  readonly expect?: ((cells: readonly Cell[]) => Promise<unknown>) | undefined;
}

/** A row, the keys that it has entries for, and those that it should have. */
interface Change {
  readonly row: string;
  readonly held: Set<string>;
  readonly wanted: Set<string>;
  /** Who has each wanted key of a unique index in the store. */
  readonly holders: Map<string, string | undefined>;
}

export interface Reconciled {
  /** For each row: its list of keys, whether or not that changes, and then the entries that do. */
  readonly rows: { readonly row: string; readonly writes: Mutation[]; readonly isChanged: boolean }[];
  /** Rows that want a unique key which another keeps. They get no entry for it. */
  readonly refused: Map<string, DuplicateKeyError>;
}

/** Works out what makes an index agree with these rows. Keys are given up before any is claimed, so rows can swap. */
export async function reconcile(ground: Ground, index: StoredIndex, rows: Iterable<string>): Promise<Reconciled> {
  const examineAll = (some: Iterable<string>) => Promise.all(Array.from(some, (row) => examine(ground, index, row)));
  const changes = await examineAll(rows);
  if (index.unique) {
    // A holder's value may have expired, or have been changed by a writer that did not know of the index yet.
    const others = new Set(changes.flatMap(({ holders }) => [...holders.values()].filter((row) => row !== undefined)));
    for (const { row } of changes) others.delete(row);
    for (const other of await examineAll(others)) {
      const wanted = new Set([...other.held].filter((key) => other.wanted.has(key)));
      if (wanted.size < other.held.size) changes.push({ ...other, wanted });
    }
  }
  const refused = index.unique ? refuseClaims(index, changes) : new Map();
  const claimed = new Set(index.unique ? changes.flatMap(({ wanted }) => [...wanted]) : []);
  return { rows: changes.map((change) => writesFor(index, change, claimed)), refused };
}

async function examine({ source, maxKeyBytes, expect }: Ground, index: StoredIndex, row: string): Promise<Change> {
  const entries = (keys: readonly string[]): Cell[] => keys.map((key) => entryCell(index, key, row));
  const listed = readValue<string[]>(source, keysCell(index, row)).then((keys) => keys ?? []);
  const claims = readKeys(source, index, row).then(async (keys) => {
    for (const key of keys) checkKeyLength(index, row, key, maxKeyBytes);
    if (index.unique) return Promise.all(keys.map((key) => holderOf(source, index, key)));
    await expect?.(entries(keys));
    return keys.map((key) => [key, undefined] as const);
  });
  const [held, holders] = await Promise.all([listed, claims, expect && listed.then((keys) => expect(entries(keys)))]);
  return { row, held: new Set(held), wanted: new Set(holders.map(([key]) => key)), holders: new Map(holders) };
}

async function holderOf(source: CellSource, index: StoredIndex, key: string) {
  return [key, await readValue<string>(source, entryCell(index, key, ""))] as const;
}

/** Takes the keys that are not to be had out of `wanted`. */
function refuseClaims(index: StoredIndex, changes: readonly Change[]): Reconciled["refused"] {
  const owners = new Map<string, string | undefined>(changes.flatMap(({ holders }) => [...holders]));
  for (const { held, wanted } of changes) for (const key of held) if (!wanted.has(key)) owners.delete(key);
  const refused: Reconciled["refused"] = new Map();
  for (const { row, wanted } of changes) {
    for (const key of wanted) {
      const owner = owners.get(key) ?? row;
      owners.set(key, owner);
      if (owner === row) continue;
      wanted.delete(key);
      refused.set(row, new DuplicateKeyError(index.name, describeKey(key), owner, { table: index.table, row }));
    }
  }
  return refused;
}

function writesFor(index: StoredIndex, { row, held, wanted }: Change, claimed: Set<string>) {
  const added = [...wanted].filter((key) => !held.has(key));
  const removed = [...held].filter((key) => !wanted.has(key));
  const writes = [
    writeOf(keysCell(index, row), wanted.size > 0 ? [...wanted] : undefined),
    ...added.map((key) => writeOf(entryCell(index, key, row), row)),
    ...removed.filter((key) => !claimed.has(key)).map((key) => writeOf(entryCell(index, key, row), undefined)),
  ];
  return { row, writes, isChanged: added.length + removed.length > 0 };
}

export function describeKey(key: string): string {
  const parts = parseKey(key);
  return parts.length === 1 && typeof parts[0] === "string" ? parts[0] : parts.map(brief).join(", ");
}
