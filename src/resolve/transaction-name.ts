import { invalid, PercolatorError } from "../base/errors.js";
import { ByteWriter } from "../encoding/byte-writer.js";
import { type Cell, cellNamed, describeCell } from "../encoding/cell.js";
import { readCellName, writeCellName } from "../encoding/head-record.js";
import { recordReader } from "../encoding/record.js";
import { currentControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Outcome } from "./finish.js";
import { outcomeOf } from "./status.js";

/** All that anyone needs to find out how a transaction ended. */
export interface TransactionName {
  readonly startTs: Timestamp;
  readonly primary: Cell;
}

/** A transaction that may have committed. If it has, its commitTs is above `afterTs`. */
export interface Doubt extends TransactionName {
  readonly afterTs: Timestamp;
}

/** It carries a checksum and the database's identity, since a mistyped name, or another database, would give "aborted". */
export function formatName({ startTs, primary, afterTs }: Doubt, database: string): string {
  const writer = new ByteWriter();
  writer.uint(startTs);
  writeCellName(writer, primary);
  writer.uint(afterTs);
  writer.text(database);
  return Buffer.from(writer.finishRecord()).toString("base64url");
}

export function parseName(text: string): Doubt & { readonly database: string | undefined } {
  try {
    const reader = recordReader(Buffer.from(text, "base64url"), String);
    const name = { startTs: reader.uint(), primary: cellNamed(readCellName(reader)) };
    // The names of earlier releases end here, or after the next field.
    const afterTs = reader.done ? name.startTs : reader.uint();
    return { ...name, afterTs, database: reader.done ? undefined : reader.text() };
  } catch {
    throw invalid("That is not the name of a transaction. Pass the `transaction` of a COMMIT_UNKNOWN error, whole.");
  }
}

/** Ends a transaction that may have committed, and says how, or throws if that can no longer be known. */
export async function decide(session: Session, name: Doubt, intent: "force" | "abandon"): Promise<Outcome> {
  const outcome = await outcomeOf(session, { ...name, intent });
  if (outcome.kind === "committed" || name.afterTs >= (await currentControl(session)).pruneBelow) return outcome;
  const fault = `Whether transaction ${name.startTs} committed is no longer known`;
  throw new PercolatorError(
    "SNAPSHOT_TOO_OLD",
    `${fault}: the history of ${describeCell(name.primary)} was collected.`,
  );
}
