export type { Database, Stats, WaitOptions } from "./api/database.js";
export { type OpenOptions, open } from "./api/open.js";
export { type ErrorCode, PercolatorError } from "./base/errors.js";
export { type Stage, type TelemetryEvent, telemetryChannel } from "./io/telemetry.js";
export {
  type CellChange,
  everyColumn,
  type Handler,
  type Observer,
  type ObserverOptions,
  observer,
} from "./observers/observer.js";
export type { ObserverFailure, ObserverStatus } from "./observers/progress.js";
export { RetryLater } from "./observers/retry-later.js";
export type { Worker, WorkerOptions } from "./observers/worker.js";
export type * from "./store/contract.js";
export { memoryStore } from "./store/memory/index.js";
export type { TransactionOptions } from "./transaction/options.js";
export type { ScanOptions } from "./transaction/range.js";
export type { Entry, Reads } from "./transaction/reads.js";
export type { Snapshot } from "./transaction/snapshot.js";
export { type ColumnOf, type Table, table } from "./transaction/table.js";
export type { ManualTransaction, Transaction } from "./transaction/transaction.js";
