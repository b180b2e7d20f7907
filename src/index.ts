export type { BuildOptions, Database, Stats, WaitOptions } from "./api/database.js";
export { type OpenOptions, open } from "./api/open.js";
export { type ErrorCode, PercolatorError, WriteRefused } from "./base/errors.js";
export { type KeyPart, key, parseKey } from "./encoding/ordered-key.js";
export { DuplicateKeyError } from "./entries/duplicate-key.js";
export type { IndexProgress } from "./indexes/build.js";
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
export type { IndexDeclaration, IndexDeclarations, IndexKey } from "./transaction/declarations.js";
export type { TransactionOptions, WriteOptions } from "./transaction/options.js";
export type { Hit } from "./transaction/page-reads.js";
export type { ListOptions } from "./transaction/query.js";
export type { ScanOptions } from "./transaction/range.js";
export type { Entry, Reads, RowPage } from "./transaction/reads.js";
export type { Snapshot } from "./transaction/snapshot.js";
export { type ColumnOf, type Table, type TableOptions, table } from "./transaction/table.js";
export type { ManualTransaction, Transaction } from "./transaction/transaction.js";
