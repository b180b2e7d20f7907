import fc from "fast-check";

const row = fc.constantFrom("", "\0", "a", "ab", "\uffff", "\u{10000}");
const part = fc.constantFrom<unknown>(null, true, -1.5, 0, 7, -300n, 2n, new Date(5), "", "a", "a\x01", "ab");
const value = fc.oneof({ weight: 3, arbitrary: part }, fc.array(part, { maxLength: 3 }));
const column = fc.constantFrom("a", "b", "u", "other");
const kind = <Kind extends string>(...kinds: Kind[]) => fc.constantFrom(...kinds);

const bounded = <Index>(index: Index, bound: fc.Arbitrary<unknown>) => {
  const rarely = fc.oneof({ weight: 2, arbitrary: fc.constant(undefined) }, bound);
  const limit = fc.integer({ min: 1, max: 4 });
  return fc.record({
    index: fc.constant(index),
    prefix: rarely,
    start: rarely,
    end: rarely,
    reverse: fc.boolean(),
    limit,
  });
};

const listing = fc.oneof(
  bounded(undefined, row),
  bounded("byA" as const, fc.array(part, { maxLength: 1 })),
  bounded("byBA" as const, fc.array(part, { maxLength: 2 })),
  bounded("byU" as const, fc.array(part, { maxLength: 1 })),
);

const plainStep = fc.oneof(
  { weight: 4, arbitrary: fc.record({ kind: kind("list"), listing }) },
  { weight: 2, arbitrary: fc.record({ kind: kind("find"), index: kind("byA", "byBA", "byU"), part }) },
  {
    weight: 6,
    arbitrary: fc.record({ kind: kind("setRow"), row, columns: fc.dictionary(column, value, { minKeys: 1 }) }),
  },
  fc.record({ kind: kind("delete"), row, column }),
  fc.record({ kind: kind("deleteRow"), row }),
);

const step = fc.oneof(
  { weight: 8, arbitrary: plainStep },
  fc.record({ kind: kind("savepoint"), steps: fc.array(plainStep, { maxLength: 3 }), throws: fc.boolean() }),
  fc.record({ kind: kind("flush") }),
);

const transaction = fc.record({
  kind: kind("transaction"),
  options: fc.record({ isolation: kind("snapshot", "serializable"), commit: kind("auto", "two-phase", "async") }),
  steps: fc.array(step, { minLength: 1, maxLength: 8, size: "max" }),
});

const action = fc.oneof(
  { weight: 8, arbitrary: transaction },
  { weight: 2, arbitrary: fc.record({ kind: kind("build") }) },
  fc.record({ kind: kind("drop") }),
);

/** What two clients do in turn to one table, whose indexes come and go. */
export const indexProgram = fc.record({
  pageRecords: fc.constantFrom(512, 1, 3),
  startsBuilt: fc.boolean(),
  actions: fc.array(fc.record({ client: fc.nat(1), action }), { minLength: 1, maxLength: 8, size: "max" }),
});

type Drawn<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type IndexProgram = Drawn<typeof indexProgram>;
export type IndexStep = Drawn<typeof step>;
export type Listing = Drawn<typeof listing>;
