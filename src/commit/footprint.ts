import { andThen, whenAll } from "../base/listener.js";
import type { Cell } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import { readHead, readHeads, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { maxBatchOperations, type Scan, type ScanRow } from "../store/contract.js";
import type { Mutation, Work } from "./work.js";

/** The heads on which a commit in one phase depends. */
export interface Footprint {
  /** In the order of the mutations. */
  readonly written: readonly StoredHead[];
  /** The other cells that a serializable transaction read, and its ranges. */
  readonly read: readonly StoredHead[];
  readonly ranges: readonly { readonly scan: Scan | ScanRow; readonly heads: readonly StoredHead[] }[];
  /** False if a range has come to hold more than one page. */
  readonly isWhole: boolean;
}

export function headsOf({ written, read, ranges }: Footprint): readonly StoredHead[] {
  return read.length + ranges.length === 0 ? written : [...written, ...read, ...ranges.flatMap(({ heads }) => heads)];
}

/** As the transaction saw them. Only the cells that it has not read are read now. */
export function remembered(work: Work): Footprint | Promise<Footprint> | undefined {
  const { session, view, mutations, isSerializable } = work;
  const reads = isSerializable ? view.reads : undefined;
  const ranges = [...(reads?.ranges ?? [])];
  if (!ranges.every(({ heads }) => heads)) return undefined;
  const isWritten = new CellMap<Mutation>();
  for (const mutation of mutations) isWritten.set(mutation);
  const cells = mutations.map(({ cell }) => cell);
  for (const cell of reads?.cells ?? []) if (!isWritten.get(cell)) cells.push(cell);
  return andThen(whenAll(cells.map((cell) => view.knownHead(cell) ?? readHead(session, cell))), (heads) => {
    const read = heads.splice(mutations.length);
    return { written: heads, read, ranges: ranges as Footprint["ranges"], isWhole: true };
  });
}

export async function readAgain(session: Session, before: Footprint): Promise<Footprint> {
  const again = (heads: readonly { cell: Cell }[]) => Promise.all(heads.map(({ cell }) => readHead(session, cell)));
  const scanAgain = async ({ scan }: Footprint["ranges"][number]) => {
    return { scan, ...(await readHeads(session, { ...scan, limit: maxBatchOperations })) };
  };
  const [written, read, ranges] = await Promise.all([
    again(before.written),
    again(before.read),
    Promise.all(before.ranges.map(scanAgain)),
  ]);
  return { written, read, ranges, isWhole: ranges.every(({ edge }) => !edge) };
}
