/** A step of the procedure in schema.ts, and what it takes of each of its items. */
export type Step =
  /** Starts a transaction. No item. */
  | "begin"
  /** Locks the namespace, and reserves `number` revisions. */
  | "lock"
  /** Fails `op` unless `key` has the revision `number`. */
  | "guard"
  /** Fails `op` unless there are `number` records from `key` up to `payload`. */
  | "range"
  /** Passes `op` if it has not failed and the counter has reached `bound`, and then adds `number` to the counter. */
  | "decide"
  /** If `op` has passed, writes `payload` and `number` bytes of its stamp to `key`. */
  | "put"
  /** If `op` has passed, removes `key`. */
  | "remove"
  /** Stores the counter, syncs, and frees the lock. No item. */
  | "commit"
  | "get"
  /** Reads `number` records from `key` up to `payload`, with their values until those pass `bound` bytes. One item. */
  | "scan"
  | "reverse"
  | "count"
  | "time";

export interface Item {
  /** The place of its operation in the batch, from 1. */
  readonly op: number;
  readonly key?: Uint8Array;
  readonly payload?: Uint8Array;
  readonly number?: number;
  readonly bound?: number;
}

export type Program = [Step, Item[]][];

/** The procedure's arguments from `steps` to `bounds`. */
export function argumentsOf(program: Program): (string | Buffer)[] {
  const items = program.flatMap(([, itemsOfStep]) => itemsOfStep);
  let last = 0;
  const lasts = program.map(([, { length }]) => {
    last += length;
    return last;
  });
  return [
    plainArray(program.map(([step]) => step)),
    plainArray(lasts),
    plainArray(items.map(({ op }) => op)),
    byteaArray(items.map(({ key = noBytes }) => key)),
    byteaArray(items.map(({ payload = noBytes }) => payload)),
    plainArray(items.map(({ number = 0 }) => number)),
    plainArray(items.map(({ bound = 0 }) => bound)),
  ];
}

const noBytes = new Uint8Array();

function plainArray(elements: (Step | number)[]): string {
  return `{${elements.join()}}`;
}

const byteaOid = 17;

/** In PostgreSQL's binary form. The driver would send each element as hex. */
function byteaArray(elements: Uint8Array[]): Buffer {
  const [dimensions, hasNulls, lowerBound] = [1, 0, 1];
  const header = [dimensions, hasNulls, byteaOid, elements.length, lowerBound];
  const bytes = Buffer.allocUnsafe(elements.reduce((total, { length }) => total + 4 + length, 4 * header.length));
  let at = 0;
  for (const field of header) at = bytes.writeInt32BE(field, at);
  for (const element of elements) {
    at = bytes.writeInt32BE(element.length, at);
    bytes.set(element, at);
    at += element.length;
  }
  return bytes;
}
