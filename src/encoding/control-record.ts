import { invalid, PercolatorError } from "../base/errors.js";
import type { CellName, Timestamp } from "../protocol/head.js";
import type { Revision, StoredRecord } from "../store/contract.js";
import type { StoredIndex } from "./index-cells.js";
import type { Announcement, Placement } from "./placement.js";
import { corrupt, decodeJson, encodeJson } from "./record.js";

export const formatVersion = 2;

export interface Registration {
  /** New for each registration, so that nothing left by a removed observer counts for its namesake. */
  readonly id: string;
  readonly name: string;
  readonly table: string;
  /** `null` for every column. */
  readonly column: string | null;
  /** None stands for 1. */
  readonly version?: number | undefined;
  /** The tables that it alone writes. */
  readonly outputs?: readonly string[] | undefined;
  /** Set until the runs of its earlier versions have ended and these tables are empty. No handler runs before then. */
  readonly clearing?: readonly string[] | undefined;
  /** The ids of earlier versions, whose weak notifications are now its own. */
  readonly predecessors?: readonly string[] | undefined;
  readonly backfilled: boolean;
  /** The restore that made it and takes it back if it fails. Whoever else comes to rely on it erases this. */
  readonly madeBy?: Timestamp | undefined;
}

/** An observer that was removed, and that only a higher version may bring back. */
export interface Removal {
  readonly name: string;
  readonly version: number;
  /** They keep what it wrote. */
  readonly outputs?: readonly string[] | undefined;
}

/** What belongs to the store and not to any one client. It has a record of its own, which never changes. */
export interface Catalogue {
  readonly observers: readonly Registration[];
  readonly removedObservers: readonly Removal[];
  readonly indexes: readonly StoredIndex[];
  /** It only grows. */
  readonly placements: readonly Placement[];
  readonly announced: Announcement | null;
}

export const emptyCatalogue: Catalogue = {
  observers: [],
  removedObservers: [],
  indexes: [],
  placements: [],
  announced: null,
};

/** The record that all clients heed. It stays small, since it travels with every batch. */
export interface ControlRecord {
  readonly format: number;
  /** Rises with each change, so that a late reply cannot replace a newer one. */
  readonly version: number;
  /** Drawn once, so that a client notices a store that was emptied and begun again. Format 1 has none. */
  readonly identity?: string | undefined;
  /** No transaction or snapshot below this may go on. */
  readonly safePoint: Timestamp;
  /** Every lock below this has had its outcome, so history below it may go. Never above `safePoint`. */
  readonly pruneBelow: Timestamp;
  /** Transactions below `pruneBelow` that damage has kept from their outcome. Their commit records are spared. */
  readonly unresolved?: readonly Timestamp[] | undefined;
  /** Dead heads below this may have moved to their graves. */
  readonly buryBelow: Timestamp;
  /** Every lock that a client of format 1 can read is below this. Unknown in a store that has just been raised. */
  readonly oldLocksBelow?: Timestamp | undefined;
  /** How long history is kept. */
  readonly retentionMs: number;
  /** Set for good before the first deadline is written. Until then nobody looks for overdue cells. */
  readonly hasDeadlines?: true | undefined;
  /** Names the catalogue's record. With none, the catalogue is empty or, in format 1, lies in this record. */
  readonly catalogueId?: string | undefined;
  /** A client that cannot read the counter without moving it listens for changes. */
  readonly wantsBeacon?: true | undefined;
}

/** The control record and the catalogue that it names. */
export interface Control extends ControlRecord, Catalogue {
  readonly revision: Revision;
}

/** A store's retention until a client sets one. */
export const firstRetentionMs = 600_000;
/** What format 1 does not record. */
const defaults = { buryBelow: 0, retentionMs: firstRetentionMs };

export function firstControl(identity: string): ControlRecord {
  return { format: formatVersion, version: 0, identity, safePoint: 0, pruneBelow: 0, oldLocksBelow: 0, ...defaults };
}

/** Its catalogue is the empty one if it has a `catalogueId`. */
export function decodeControl(record: StoredRecord | undefined): Control {
  if (!record) throw corrupt("The store's control record is gone: the store was emptied or has lost writes");
  const control = decodeJson<ControlRecord>(record.value, "control record");
  if ("placedIn" in control)
    throw invalid("This store keeps tables of a database whose home is another. Open that, with this one in `place`.");
  if (control.format === 1 || control.format === formatVersion)
    return { ...emptyCatalogue, ...defaults, ...control, revision: record.revision };
  const fault = `The store has format ${control.format}, and this release reads formats up to ${formatVersion}`;
  throw new PercolatorError("FORMAT_UNSUPPORTED", `${fault}. Upgrade percolator-kv.`);
}

export function encodeControl({ revision, ...control }: Control): Uint8Array {
  const record = Object.entries(control).filter(([name]) => !isOfCatalogue(name));
  return encodeJson({ ...Object.fromEntries(record), ...(control.format === 1 && { observers: control.observers }) });
}

export function isOfCatalogue(field: string): boolean {
  return Object.hasOwn(emptyCatalogue, field);
}

export function catalogueOf(control: Catalogue): Catalogue {
  return { ...emptyCatalogue, ...Object.fromEntries(Object.entries(control).filter(([name]) => isOfCatalogue(name))) };
}

interface Lookup {
  readonly byId: Map<string, Registration>;
  readonly byTable: Map<string, Registration[]>;
}

/** Made once for each catalogue, so that no commit or run pays for the observers that it has nothing to do with. */
const lookups = new WeakMap<readonly Registration[], Lookup>();

function lookupOf(observers: readonly Registration[]): Lookup {
  let lookup = lookups.get(observers);
  if (lookup) return lookup;
  lookup = { byId: new Map(), byTable: new Map() };
  for (const observer of observers) {
    lookup.byId.set(observer.id, observer);
    if (!lookup.byTable.get(observer.table)?.push(observer)) lookup.byTable.set(observer.table, [observer]);
  }
  lookups.set(observers, lookup);
  return lookup;
}

export function registrationOf(control: Catalogue, observerId: string): Registration | undefined {
  return lookupOf(control.observers).byId.get(observerId);
}

export function isRegistered(control: Catalogue, observerId: string): boolean {
  return registrationOf(control, observerId) !== undefined;
}

/** Those that watch some column of the table. */
export function observersOfTable(observers: readonly Registration[], table: string): readonly Registration[] {
  return lookupOf(observers).byTable.get(table) ?? emptyCatalogue.observers;
}

export function versionOf({ version = 1 }: Pick<Registration, "version">): number {
  return version;
}

export function watches({ table, column }: Registration, cell: CellName): boolean {
  return cell.table === table && (column === null || cell.column === column);
}
