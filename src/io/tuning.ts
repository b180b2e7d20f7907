/** Sizes that users need not know. Tests shrink them so that rare paths become common. Clients may differ in them. */
export interface Tuning {
  /** Records in a page of a scan. */
  readonly pageRecords: number;
  /** Long values that a scan loads at once. */
  readonly pageBytes: number;
  /** A longer value goes in data records. A head also spills once its values pass this together. */
  readonly inlineBytes: number;
  /** Bytes in a data record. On a slow link, a heartbeat waits behind one. */
  readonly chunkBytes: number;
  /** A head with this many writes spills before it takes another. */
  readonly headWrites: number;
  /** Cells that are prewritten or finished at once. */
  readonly groupCells: number;
  /** Heads that a transaction keeps, of those it read and of those it locked. */
  readonly keptHeads: number;
  /** Cells and ranges that a transaction remembers singly, of those it read. */
  readonly keptReads: number;
  /** A larger transaction commits in two phases. */
  readonly asyncCells: number;
  /** The most that a transaction buffers. */
  readonly bufferBytes: number;
  /** Pages in one step of automatic collection. */
  readonly collectionPages: number;
  /** Deleted cells that a client must know of before it buries them. */
  readonly deadCells: number;
  /** How long it waits before it does, so that few transactions are below the line. */
  readonly burialDelayMs: number;
}

export const defaultTuning: Tuning = {
  pageRecords: 512,
  pageBytes: 4 * 1024 * 1024,
  inlineBytes: 2048,
  chunkBytes: 64 * 1024,
  headWrites: 6,
  groupCells: 500,
  keptHeads: 2048,
  keptReads: 50_000,
  asyncCells: 64,
  bufferBytes: 128 * 1024 * 1024,
  collectionPages: 8,
  deadCells: 32,
  burialDelayMs: 500,
};
