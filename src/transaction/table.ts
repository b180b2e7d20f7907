import { inspect } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { ignore, invalid, PercolatorError } from "../base/errors.js";
import { type Cell, cellAt, describeCell, quote } from "../encoding/cell.js";
import { encodeValue } from "../encoding/value.js";

declare const columnTypes: unique symbol;

/** A table's name and the types of its columns. It needs no database. */
export interface Table<Columns extends object = Record<string, unknown>> {
  readonly name: string;
  readonly schemas: Readonly<Record<string, StandardSchemaV1>> | undefined;
  readonly [columnTypes]?: Columns;
}

/** Tables whose names have been checked. */
const made = new WeakSet<Table<object>>();

export type ColumnOf<Columns> = keyof Columns & string;

/** Names a table. `Record<string, T>` types a wide row. */
export function table<Columns extends object = Record<string, unknown>>(name: string): Table<Columns>;
/** Names a table whose writes are checked by Standard Schema validators. What is stored is the validator's output. */
export function table<Schemas extends Record<string, StandardSchemaV1>>(
  name: string,
  schemas: Schemas,
): Table<{ [Column in keyof Schemas]: StandardSchemaV1.InferOutput<Schemas[Column]> }>;
export function table(name: string, schemas?: Record<string, StandardSchemaV1>): Table<object> {
  checkName("table", name);
  for (const [column, schema] of Object.entries(schemas ?? {})) {
    if (typeof schema?.["~standard"]?.validate === "function") continue;
    throw invalid(`The validator for column ${quote(column)} of table ${quote(name)} is not a Standard Schema.`);
  }
  const defined = Object.freeze({ name, schemas: schemas && { ...schemas } });
  made.add(defined);
  return defined;
}

/** For the name of a table or an observer. */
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
