import type { LineName } from "../../admin/lines.js";
import { quote } from "../../encoding/cell.js";

/** Where a record starts. */
export interface Place {
  readonly line: number;
  /** Its position in a JSON array, which is often one long line. */
  readonly item?: number | undefined;
}

/** A record of the file. */
export interface Row extends Place {
  /** The value of each key column. */
  readonly key: readonly string[];
  /** With the key columns among them. */
  readonly columns: readonly (readonly [string, unknown])[];
  /** Of its text, to bound what is held at once. */
  readonly length: number;
}

export interface RowOptions {
  /** The columns whose values name each row. There may be none. */
  readonly keys: readonly string[];
  readonly encoding?: string | undefined;
  readonly delimiter?: string | undefined;
  readonly quote?: "double" | "none" | undefined;
  readonly skipLines?: number | undefined;
}

/** A whole record is held in memory. A value may take 16 MiB. */
export const maxRecordBytes = 32 * 1024 * 1024;

export function lineOf({ line, item }: Place): LineName {
  return item === undefined ? line : `${line}, item ${item}`;
}

const maxListedNames = 8;

/** Whether two names differ only in case and spaces. */
export function isAlike(a: string, b: string): boolean {
  const loosely = (name: string): string => name.normalize("NFKC").replace(/\s/g, "").toLowerCase();
  return loosely(a) === loosely(b);
}

/** Says what there is in place of the key column. */
export function insteadOfKey(key: string, names: readonly string[]): string {
  const near = names.find((name) => isAlike(name, key));
  if (near) return `Did you mean --key ${quote(near)}?`;
  const named = names.filter((name) => name !== "");
  const listed = named.slice(0, maxListedNames).map(quote).join(", ");
  return `It has ${listed || "none"}${named.length > maxListedNames ? ", …" : ""}.`;
}
