import type { Cell } from "../encoding/cell.js";
import type { Control } from "../io/control.js";
import type { View } from "../read/view.js";
import type { WriteBuffer } from "../transaction/buffer.js";
import type { TransactionSettings } from "../transaction/options.js";
import type { Locks, Mutation } from "./locks.js";

/** The primary of an async commit lists the other cells. */
const asyncKeyLength = 16_384;

/** Throws unless the transaction may commit under this control record, which was read with all its locks in place. */
export type Precondition = (control: Control) => void;

export interface CommitPlan {
  readonly mutations: readonly Mutation[];
  /** Cells to notify weakly. */
  readonly weak: readonly Cell[] | undefined;
  readonly mode: "two-phase" | "async";
  /** The view of a serializable transaction, whose reads must still hold at its commit. */
  readonly validated: View | undefined;
  readonly precondition: Precondition | undefined;
  /** How long to keep asking for the outcome. */
  readonly timeoutMs: number;
}

interface Parts {
  readonly view: View;
  readonly buffer: WriteBuffer;
  readonly locks: Locks;
  readonly precondition: Precondition | undefined;
}

export function planCommit(
  { view, buffer, locks, precondition }: Parts,
  settings: TransactionSettings,
  weak: Map<string, Cell> | undefined,
  isRerun: boolean,
): CommitPlan {
  const mutations = buffer.all();
  const isSerializable = settings.isolation === "serializable";
  const mayBeAsync =
    settings.commit === "async" &&
    !(isSerializable || locks.primary || weak || isRerun) &&
    mutations.length <= view.session.client.tuning.asyncCells &&
    mutations.reduce((length, { cell }) => length + cell.id.length, 0) <= asyncKeyLength;
  return {
    mutations,
    weak: weak && [...weak.values()],
    mode: mayBeAsync ? "async" : "two-phase",
    validated: isSerializable ? view : undefined,
    precondition,
    timeoutMs: settings.timeoutMs,
  };
}
