import type { Cell } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import type { Put } from "../store/contract.js";
import type { TransactionSettings } from "../transaction/options.js";
import type { Blame } from "./blame.js";
import type { Observer } from "./observer.js";
import type { Pace } from "./pace.js";
import type { Streaks } from "./streaks.js";

/** An observer as one worker runs it. */
export interface Job {
  readonly registration: Registration;
  readonly handler: Observer["handler"];
  /** Its signal aborts once this worker has given up the observer. */
  readonly settings: TransactionSettings & { readonly signal: AbortSignal };
  /** As the user gave it. */
  readonly maxAttempts: number | undefined;
  /** For one call of the handler. */
  readonly timeoutMs: number | undefined;
  readonly pace: Pace;
  readonly blame: Blame;
  readonly streaks: Streaks;
  /**
   * Set once its handler has written a cell of its own through `db`: that cell, by the change that it was run for.
   * Each retry and each change has a first run, which would repeat such a write.
   */
  nested?: Map<string, Cell>;
  /** One object, so that the runs that end together share it. */
  readonly markProgress: Put;
}
