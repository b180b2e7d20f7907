export { DuplicateKeyError } from "../entries/duplicate-key.js";
export { type Counter, counter } from "./counter.js";
export { type IndexDefinition, type IndexedColumn, indexedColumn } from "./indexed-column.js";
export { type Delivery, type Outbox, outbox } from "./outbox.js";
