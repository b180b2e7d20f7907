import { inspect } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { ignore, invalid, PercolatorError } from "../base/errors.js";
import { type Cell, cellAt, describeCell, quote } from "../encoding/cell.js";
import { encodeValue } from "../encoding/value.js";
import type { Definition } from "../entries/registry.js";
import { checkedIndexes, type IndexDeclarations, spelledOut } from "./declarations.js";
import { checkOptions } from "./options.js";

declare const columnTypes: unique symbol;

/** A table's name, the types of its columns, and its indexes. It needs no database. */
export interface Table<Columns extends object = Record<string, unknown>, Indexes = IndexDeclarations> {
  readonly name: string;
  readonly schemas: Readonly<Record<string, StandardSchemaV1>> | undefined;
  readonly indexes?: Indexes;
  readonly [columnTypes]?: Columns;
}

/** Tables whose names have been checked. */
const made = new WeakSet<Table<object>>();

export type ColumnOf<Columns> = keyof Columns & string;

export interface TableOptions<Indexes = IndexDeclarations> {
  /** `db.ensureIndexes` builds them. From then on, every writer keeps them. */
  indexes: Indexes;
}

type IndexesOf<Columns> = IndexDeclarations<[ColumnOf<Columns>] extends [never] ? string : ColumnOf<Columns>>;

type Schemas = Record<string, StandardSchemaV1>;

/** Names a table whose writes are checked by Standard Schema validators. What is stored is the validator's output. */
export function table<Given extends Schemas, const Indexes extends IndexesOf<Given> = IndexesOf<Given>>(
  name: string,
  schemas: Given,
  options?: TableOptions<Indexes>,
): Table<{ [Column in keyof Given]: StandardSchemaV1.InferOutput<Given[Column]> }, Indexes>;
/** Names a table. `Record<string, T>` types a wide row. */
export function table<
  Columns extends object = Record<string, unknown>,
  const Indexes extends IndexesOf<Columns> = IndexesOf<Columns>,
>(name: string, options?: TableOptions<Indexes>): Table<Columns, Indexes>;
export function table(name: string, second?: Schemas | TableOptions, third?: TableOptions): Table<object> {
  checkName("table", name);
  // A column may be called "indexes" too.
  const hasNoSchemas = third === undefined && second?.indexes !== undefined && !isSchema(second.indexes);
  const [schemas, options] = hasNoSchemas
    ? [undefined, second as TableOptions]
    : [second as Schemas | undefined, third];
  for (const [column, schema] of Object.entries(schemas ?? {})) {
    if (isSchema(schema)) continue;
    throw invalid(`The validator for column ${quote(column)} of table ${quote(name)} is not a Standard Schema.`);
  }
  if (options !== undefined) checkOptions(options, ["indexes"]);
  // An empty object is no table without columns, but options that were left out.
  const columns = schemas && Object.keys(schemas).length > 0 ? Object.keys(schemas) : undefined;
  const indexes = checkedIndexes(name, options?.indexes ?? {}, columns);
  for (const index of Object.keys(indexes)) checkName("index", index);
  const defined = Object.freeze({ name, schemas: columns && { ...schemas }, indexes });
  made.add(defined);
  return defined;
}

function isSchema(schema: unknown): boolean {
  return typeof (schema as StandardSchemaV1 | undefined)?.["~standard"]?.validate === "function";
}

export function definitionsOf(table: Table<object>): Definition[] {
  const name = tableName(table);
  return Object.entries(table.indexes ?? {}).map(([index, each]) => ({
    table: name,
    name: index,
    ...spelledOut(each),
  }));
}

/** For the name of a table, an index or an observer. */
export function checkName(what: string, name: string): string {
  if (typeof name === "string" && /^[^\p{Cc}\p{Cs}]+$/u.test(name)) return name;
  throw invalid(`The ${what} name must be a non-empty string with no control characters, not ${inspect(name)}.`);
}

export function tableName(table: Table<object>): string {
  if (made.has(table)) return table.name;
  if (typeof table?.name !== "string") throw invalid(`Expected a table made by table(name), not ${inspect(table)}.`);
  return checkName("table", table.name);
}

export function checkText(what: string, text: string): string {
  if (typeof text !== "string") throw invalid(`The ${what} must be a string, not ${inspect(text)}.`);
  if (!text.isWellFormed()) throw invalid(`The ${what} ${quote(text)} has a lone surrogate, which UTF-8 cannot hold.`);
  return text;
}

export function checkedCell(table: Table<object>, row: string, column: string, maxKeyBytes: number): Cell {
  const cell = cellAt(tableName(table), checkText("row", row), checkText("column", column));
  // No UTF-16 unit takes more than three bytes, so short names need no counting.
  if (3 * (cell.table.length + row.length + column.length) > maxKeyBytes) {
    const bytes = Buffer.byteLength(cell.table) + Buffer.byteLength(row) + Buffer.byteLength(column);
    const fault = `The table, row and column of ${describeCell(cell)} take ${bytes} bytes`;
    if (bytes > maxKeyBytes) throw new PercolatorError("LIMIT_EXCEEDED", `${fault}; this store allows ${maxKeyBytes}.`);
  }
  return cell;
}

/** Validates and captures a value. */
export function checkedValue({ schemas }: Table<object>, cell: Cell, value: unknown): Uint8Array {
  return encodeValue(schemas ? validated(schemas, cell, value) : value, () => describeCell(cell));
}

function validated(schemas: Readonly<Record<string, StandardSchemaV1>>, cell: Cell, value: unknown): unknown {
  const schema = Object.hasOwn(schemas, cell.column) ? schemas[cell.column] : undefined;
  if (!schema) throw invalid(`Cannot write ${describeCell(cell)}: its table has no such column.`);
  const result = schema["~standard"].validate(value);
  if (result instanceof Promise) {
    result.catch(ignore);
    throw invalid(`The validator for ${describeCell(cell)} is asynchronous, but set is not. Use a synchronous one.`);
  }
  if (!result.issues) return result.value;
  const faults = result.issues.map(({ path = [], message }) => {
    const keys = Array.from(path, (part) => String(typeof part === "object" ? part.key : part));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  const message = `The value for ${describeCell(cell)} is not valid: ${faults.join("; ")}`;
  throw new PercolatorError("INVALID_ARGUMENT", message, { cause: result.issues });
}
