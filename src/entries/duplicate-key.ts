import { PercolatorError } from "../base/errors.js";
import { quote } from "../encoding/cell.js";

/** A unique key belongs to another row. Its code is `INVALID_ARGUMENT`. */
export class DuplicateKeyError extends PercolatorError {
  constructor(
    readonly index: string,
    /** A key of one string is that string. Any other is a description of its parts. */
    readonly key: string,
    /** The row that has the key. */
    readonly holder: string,
    claimant?: { readonly table: string; readonly row: string },
    advice?: string,
  ) {
    const fault = `The key ${quote(key)} of unique index ${quote(index)} belongs to row ${quote(holder)}`;
    const rest = claimant ? `, so row ${quote(claimant.row)} of table ${quote(claimant.table)} cannot have it too` : "";
    super("INVALID_ARGUMENT", `${fault}${rest}.${advice ? ` ${advice}` : ""}`);
  }
}
