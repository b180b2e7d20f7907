import fc from "fast-check";
import { expect, test } from "vitest";
import { type Cell, cellAt } from "../../src/encoding/cell.js";
import { CellMap } from "../../src/encoding/cell-map.js";

const seed = 1;
const name = fc.constantFrom("", "a", "a\0", "b");
const step = fc.tuple(fc.integer({ min: 0, max: 99 }), name, name, name);

test(`a map of cells does as a Map of their ids does, with few entries and with many (seed ${seed})`, () => {
  let mostEntries = 0;
  const agrees = fc.property(fc.array(step, { size: "max", maxLength: 120 }), (steps) => {
    const [map, model] = [new CellMap<{ cell: Cell; at: number }>(), new Map()];
    for (const [at, [luck, table, row, column]] of steps.entries()) {
      const cell = cellAt(table, row, column);
      expect([map.get(cell), map.withId(cell.id)]).toEqual([model.get(cell.id), model.get(cell.id)]);
      if (luck === 0) {
        map.clear();
        model.clear();
      } else if (luck < 25) {
        map.delete(cell);
        model.delete(cell.id);
      } else {
        map.set({ cell, at });
        model.set(cell.id, { cell, at });
      }
      expect([map.size, map.values()]).toEqual([model.size, [...model.values()]]);
      mostEntries = Math.max(mostEntries, map.size);
    }
  });
  fc.assert(agrees, { seed, numRuns: 50 });
  expect(mostEntries).toBeGreaterThan(25);
});
