import { invalid } from "../base/errors.js";
import { quote } from "../encoding/cell.js";
import { brief, type KeyPart } from "../encoding/ordered-key.js";

/** The columns of an index, in the order in which it sorts. */
export type IndexDeclaration<Column extends string = string> =
  readonly Column[] | { readonly columns: readonly Column[]; readonly unique?: boolean | undefined };

/** A table's indexes, by name. */
export type IndexDeclarations<Column extends string = string> = Readonly<Record<string, IndexDeclaration<Column>>>;

type PartOf<Value> = unknown extends Value
  ? KeyPart
  : Extract<Value extends readonly (infer Element)[] ? Element : Value, KeyPart>;

type PartsOf<Columns, Names> = { readonly [At in keyof Names]?: PartOf<Columns[Names[At] & keyof Columns]> };

/** Some leading parts of a key of the index. */
export type IndexKey<Columns, Declaration> = PartsOf<
  Columns,
  Declaration extends { readonly columns: infer Names } ? Names : Declaration
> &
  readonly unknown[];

/** Checks and copies what was declared. */
export function checkedIndexes(table: string, indexes: IndexDeclarations, known: readonly string[] | undefined) {
  if (typeof indexes !== "object" || indexes === null || Array.isArray(indexes))
    throw invalid(`The indexes of table ${quote(table)} must be an object, such as { byUser: ["user"] }.`);
  const checked = Object.entries(indexes).map(([name, declaration]) => {
    const what = `Index ${quote(name)} of table ${quote(table)}`;
    const { columns, unique, ...rest } = spelledOut(declaration);
    const isList = Array.isArray(columns) && columns.length > 0 && new Set(columns).size === columns.length;
    const isText = (column: unknown): boolean => typeof column === "string" && column.isWellFormed();
    if (!isList || !columns.every(isText) || typeof unique !== "boolean" || Object.keys(rest).length > 0)
      throw invalid(`${what} must be a list of different columns, or { columns, unique }, not ${brief(declaration)}.`);
    const stray = known && columns.find((column) => !known.includes(column));
    if (stray !== undefined) throw invalid(`${what} is on column ${quote(stray)}, which the table does not have.`);
    return [name, { columns: [...columns], unique }] as const;
  });
  return Object.fromEntries(checked);
}

export function spelledOut(declaration: IndexDeclaration): { columns: readonly string[]; unique: boolean } {
  const long = (Array.isArray(declaration) ? { columns: declaration } : declaration) as Exclude<
    IndexDeclaration,
    readonly string[]
  >;
  return { ...long, unique: long?.unique ?? false };
}
