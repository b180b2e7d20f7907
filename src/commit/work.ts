import type { Cell } from "../encoding/cell.js";
import type { Control } from "../encoding/control-record.js";
import type { Identity } from "../io/identity.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { View } from "../read/view.js";
import type { Locks } from "./locks.js";

/** When a put is to go: so long after it leaves for the store, or at a time by the store's clock. */
export type Expiry = { readonly ttlMs: number } | { readonly deadlineMs: number };

/** A put, or with no value a delete. */
export interface Mutation {
  readonly cell: Cell;
  readonly value: Uint8Array | undefined;
  readonly expiry?: Expiry | undefined;
  /** Takes the place of `expiry` as the put leaves for the store. */
  readonly deadlineMs?: number;
}

/** Throws unless the transaction may commit under this control record, which stands at its commit. */
export type Precondition = (control: Control) => void;

/** A transaction, as its locks are placed. */
export interface Writer {
  readonly session: Session;
  readonly identity: Identity;
  readonly view: View;
  readonly locks: Locks;
  /** It cannot afford a rerun. */
  readonly isPressed: boolean;
}

/** All that is to be committed. */
export interface Work extends Writer {
  /** Beside those that were flushed. */
  readonly mutations: readonly Mutation[];
  /** Cells to notify weakly. */
  readonly weak: readonly Cell[];
  /** What it read must still hold at its commit. */
  readonly isSerializable: boolean;
  readonly precondition: Precondition | undefined;
  /** Also a precondition, but one that whoever recovers an async commit can check from its cells. */
  readonly checkIndexes: Precondition;
  /** How long to keep asking for the outcome. */
  readonly timeoutMs: number;
}

/** A commit that may be acknowledged. */
export interface Committed {
  /** Not yet final after an async commit. */
  readonly commitTs: Timestamp | undefined;
  /** What is left to do, which others would do for us. */
  readonly finish?: (session: Session) => Promise<void>;
}
