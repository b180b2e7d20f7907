import fc from "fast-check";
import { ttlMs } from "./passing-time.js";

/** Few names, so that steps meet, and awkward ones. */
const name = fc.constantFrom("", "\0", "a", "a\x1f", "\uffff", "\u{10000}");
const table = fc.constantFrom("t", "t", "t", "t2");
const value = fc.oneof(
  fc.nat(9),
  fc.constantFrom(null, "", "long ".repeat(20), [1n, new Date(0)], Float32Array.of(0.5, -0)),
);
const range = fc.record(
  { prefix: name, start: name, end: name, reverse: fc.boolean(), limit: fc.nat(4) },
  { requiredKeys: [], noNullPrototype: true },
);

const cell = { table, row: name, column: name };
const kind = <Kind extends string>(...kinds: Kind[]) => fc.constantFrom(...kinds);

const read = fc.oneof(
  fc.record({ kind: kind("get"), ...cell }),
  fc.record({ kind: kind("getRow"), table, row: name }),
  fc.record({ kind: kind("scan"), table, range }),
  fc.record({ kind: kind("scanRow"), table, row: name, range }),
);

const plainStep = fc.oneof(
  { weight: 4, arbitrary: read },
  { weight: 3, arbitrary: fc.record({ kind: kind("set"), ...cell, value, ttlMs }) },
  {
    weight: 2,
    arbitrary: fc.record({ kind: kind("setRow"), table, row: name, columns: fc.dictionary(name, value), ttlMs }),
  },
  { weight: 2, arbitrary: fc.record({ kind: kind("delete"), ...cell }) },
  { weight: 1, arbitrary: fc.record({ kind: kind("deleteRow"), table, row: name }) },
  { weight: 1, arbitrary: fc.record({ kind: kind("getForUpdate"), ...cell }) },
);

const savepoint = fc.record({
  kind: kind("savepoint"),
  steps: fc.array(plainStep, { maxLength: 3 }),
  throws: fc.boolean(),
});

const step = fc.oneof({ weight: 8, arbitrary: plainStep }, savepoint, fc.record({ kind: kind("flush") }));

const transaction = fc.record({
  kind: kind("transaction"),
  options: fc.record({ isolation: kind("snapshot", "serializable"), commit: kind("two-phase", "async") }),
  steps: fc.array(step, { minLength: 1, maxLength: 8 }),
  throws: fc.nat(4).map((draw) => draw === 4),
});

const action = fc.oneof(
  { weight: 6, arbitrary: transaction },
  // Its reads run when the program has ended.
  { weight: 2, arbitrary: fc.record({ kind: kind("snapshot"), steps: fc.array(read, { maxLength: 3 }) }) },
  { weight: 1, arbitrary: fc.record({ kind: kind("gc") }) },
  { weight: 3, arbitrary: fc.record({ kind: kind("hour") }) },
  { weight: 1, arbitrary: fc.record({ kind: kind("lone"), step: read }) },
);

/** What two clients do in turn, with sizes so small that paging, history and long values are common. */
export const program = fc.record({
  tuning: fc.record({
    pageRecords: fc.constantFrom(512, 1, 3),
    inlineBytes: fc.constantFrom(2048, 16),
    chunkBytes: fc.constantFrom(64, 1024),
    headWrites: fc.constantFrom(6, 2),
  }),
  actions: fc.array(fc.record({ client: fc.nat(1), action }), { minLength: 1, maxLength: 12, size: "max" }),
});

type Drawn<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type Program = Drawn<typeof program>;
export type Step = Drawn<typeof step>;
export type Range = Drawn<typeof range>;
