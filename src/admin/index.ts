export type { CellName } from "../protocol/head.js";
export { type CellCursor, type InspectOptions, inspectCells, type StoredCell } from "./inspect.js";
export { listLocks, resolveLocks, type StandingLock } from "./locks.js";
export { listTables } from "./tables.js";
export { type CellHistory, type CellVersion, cellHistory } from "./versions.js";
