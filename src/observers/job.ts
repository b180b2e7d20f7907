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
  /** Its handler has written its own cell through `db`. Each such write would be a new change, with a first run of its own. */
  hasNested?: boolean;
  /** One object, so that the runs that end together share it. */
  readonly markProgress: Put;
}
