import { PercolatorError } from "../base/errors.js";
import { controlKey } from "../encoding/keys.js";
import { corrupt, decodeJson } from "../encoding/record.js";
import type { CellName, Timestamp } from "../protocol/head.js";
import type { Get, StoredRecord } from "../store/contract.js";

export const formatVersion = 1;

export interface Registration {
  /** New for each registration, so that nothing left by a removed observer counts for its namesake. */
  readonly id: string;
  readonly name: string;
  readonly table: string;
  /** `null` for every column. */
  readonly column: string | null;
  readonly backfilled: boolean;
  /** The restore that made it and takes it back if it fails. Whoever else comes to rely on it erases this. */
  readonly madeBy?: Timestamp | undefined;
}

/** The record that all clients heed. */
export interface Control {
  readonly format: number;
  /** Rises with each change, so that a late reply cannot replace a newer one. */
  readonly version: number;
  /** No transaction or snapshot below this may go on. */
  readonly safePoint: Timestamp;
  /** Every lock below this has had its outcome, so history below it may go. Never above `safePoint`. */
  readonly pruneBelow: Timestamp;
  readonly observers: readonly Registration[];
}

export const firstControl: Control = {
  format: formatVersion,
  version: 0,
  safePoint: 0,
  pruneBelow: 0,
  observers: [],
};

export const getControl: Get = { kind: "get", ...controlKey };

export function decodeControl(record: StoredRecord | undefined): Control {
  if (!record) throw corrupt("The store's control record is gone: the store was emptied or has lost writes");
  const control = decodeJson<Control>(record.value, "control record");
  if (control.format === formatVersion) return control;
  const fault = `The store has format ${control.format}, and this release reads format ${formatVersion}`;
  throw new PercolatorError("FORMAT_UNSUPPORTED", `${fault}. Upgrade percolator-kv.`);
}

/** The newest control record that this client has seen. */
export class KnownControl {
  readonly operation = getControl;
  latest: Control = firstControl;
  private revision: string | undefined;

  accept(record: StoredRecord | undefined): Control {
    if (!record || record.revision !== this.revision) {
      const control = decodeControl(record);
      if (control.version >= this.latest.version) this.latest = control;
      this.revision = record?.revision;
    }
    return this.latest;
  }
}

export function isRegistered(control: Control, observerId: string): boolean {
  return control.observers.some((observer) => observer.id === observerId);
}

export function watches({ table, column }: Registration, cell: CellName): boolean {
  return cell.table === table && (column === null || cell.column === column);
}
