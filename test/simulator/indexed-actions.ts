import type { Random } from "../checker/random.js";

/** A column with no value is deleted, and so is a row with no columns. */
export type RowChange = { row: string; columns?: Record<string, unknown>; flush: boolean };

/** What is done to tables with declared indexes. Each scene has a table of its own, and so its own build. */
export type IndexedAction<Manner> = { table: string } & (
  | { kind: "writeRows"; changes: RowChange[]; reads: boolean; waitMs: number; manner: Manner }
  | { kind: "buildIndexes" }
  | { kind: "readPages"; old: boolean }
  | { kind: "drop"; index: string | undefined }
);

export function drawIndexedAction<Manner>(
  random: Random,
  kind: IndexedAction<Manner>["kind"],
  { scene, isPlain }: { scene: number; isPlain: boolean },
  manner: Manner,
  waitMs: number,
): IndexedAction<Manner> {
  const table = `members${scene}`;
  if (kind === "buildIndexes") return { kind, table };
  if (kind === "readPages") return { kind, table, old: random.chance(0.5) };
  if (kind === "drop") return { kind, table, index: random.pick(["byA", "byBA", "byU", undefined]) };
  if (isPlain) {
    // One row, and the two columns of one key: both are set, or one is set or deleted.
    const one = { [random.pick(["a", "b"])]: random.pick([1, 2, undefined]) };
    const columns = random.chance(0.3) ? { a: 3, b: 4 } : one;
    return { kind, table, changes: [{ row: "x", columns, flush: false }], reads: false, waitMs, manner };
  }
  const value = () => random.pick([1, 2, 3, 4, [1, 5], undefined, undefined]);
  const change = (): RowChange => {
    const names = random.pick(["a", "a", "b", "b", "u", "ab", "ab", "abu"]);
    const columns = Object.fromEntries([...names].map((name) => [name, value()]));
    return {
      row: random.pick(["x", "x", "x", "y"]),
      columns: random.chance(0.9) ? columns : undefined,
      flush: random.chance(0.1),
    };
  };
  return {
    kind,
    table,
    changes: Array.from({ length: random.pick([1, 1, 2]) }, change),
    reads: random.chance(0.2),
    waitMs,
    manner,
  };
}
