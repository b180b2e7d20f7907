import type { Random } from "../checker/random.js";

/** A column with no value is deleted, and so is a row with no columns. */
export type RowChange = { row: string; columns?: Record<string, unknown>; flush: boolean };

/** What is done to tables with declared indexes. Each scene has a table of its own, and so its own build. */
export type IndexedAction<Manner> = { table: string } & (
  | { kind: "writeRows"; changes: RowChange[]; reads: boolean; waitMs: number; manner: Manner }
  | { kind: "buildIndexes" }
  | { kind: "readPages"; old: boolean; lists: boolean; waitMs: number }
  | { kind: "drop"; index: string | undefined }
);

const columnsOf: Record<string, string[]> = { byA: ["a"], byBA: ["a", "b"], byU: ["u"] };

export function drawIndexedAction<Manner>(
  random: Random,
  kind: IndexedAction<Manner>["kind"],
  { scene, isPlain, isLead, indexes }: { scene: number; isPlain: boolean; isLead: boolean; indexes: string[] },
  manner: Manner,
  waitMs: number,
): IndexedAction<Manner> {
  const table = `members${scene}`;
  if (kind === "buildIndexes") return { kind, table };
  if (kind === "readPages") return { kind, table, old: random.chance(0.5), lists: random.chance(0.2), waitMs };
  if (kind === "drop") return { kind, table, index: random.pick([...indexes, ...indexes, undefined]) };
  if (isPlain) {
    // The columns of one key in one row or, for a unique key, in either of two rows or both.
    const index = random.pick(indexes);
    const value = random.chance(isLead || index === "byU" ? 0.2 : 0.5) ? undefined : random.integer(1, isLead ? 9 : 2);
    const one = { [random.pick(columnsOf[index])]: value };
    const columns = index === "byBA" && !isLead && random.chance(0.25) ? { a: 3, b: 4 } : one;
    const rows = index !== "byU" ? ["x"] : random.chance(isLead ? 0.1 : 0.6) ? ["x", "y"] : [random.pick(["x", "y"])];
    const flush = random.chance(0.1);
    if (index === "byU" && random.chance(0.35)) {
      // Each takes the key that the other may have.
      const changes = random
        .pick([
          ["x", "y"],
          ["y", "x"],
        ])
        .map((row, at) => ({ row, columns: { u: at + 1 }, flush: false }));
      return { kind, table, changes, reads: flush, waitMs, manner };
    }
    return { kind, table, changes: rows.map((row) => ({ row, columns, flush })), reads: flush, waitMs, manner };
  }
  const value = () => random.pick([1, 2, 3, 4, [1, 5], undefined, undefined]);
  const change = (): RowChange => {
    const names = random.pick(["a", "a", "b", "b", "u", "ab", "ab", "abu"]);
    const columns = Object.fromEntries([...names].map((name) => [name, value()]));
    return {
      row: random.pick(["x", "x", "x", "y"]),
      columns: random.chance(0.9) ? columns : undefined,
      flush: random.chance(0.25),
    };
  };
  return {
    kind,
    table,
    changes: Array.from({ length: random.pick([1, 2]) }, change),
    reads: random.chance(0.2),
    waitMs,
    manner,
  };
}
