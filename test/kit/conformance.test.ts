import { setImmediate as tick } from "node:timers/promises";
import { conformanceChecks, faultyStore } from "percolator-kv/testing";
import { expect, test } from "vitest";
import type { Answer, Operation, Page, Store } from "../../src/store/contract.js";
import { memoryStore } from "../../src/store/memory/index.js";
import { withStamp } from "../../src/store/stamp.js";

// biome-ignore lint/suspicious/noExplicitAny: each flaw knows the kinds that it meets.
type Loose = any;
type Apply = (operation: Operation) => Promise<Loose>;

const startMs = Date.now();

/** Connections to one memory store, each of which sends its operations through a flaw of its own. */
function flawed(flaw: (apply: Apply) => (operation: Loose) => Promise<Answer>) {
  const inner = memoryStore();
  return (): Store => {
    const perNamespace = new Map<string, Apply>();
    return {
      ...inner,
      async run(namespace, operations) {
        const apply = perNamespace.get(namespace) ?? flaw(async (one) => (await inner.run(namespace, [one]))[0]);
        perNamespace.set(namespace, apply);
        const answers = [];
        for (const operation of operations) answers.push(await apply(operation));
        return answers;
      },
    };
  };
}

function flawedPages(change: (page: Page, scan: Loose) => Page) {
  return flawed((apply) => async (op) => (op.kind.startsWith("scan") ? change(await apply(op), op) : apply(op)));
}

function flawedBatches(run: (inner: Store, namespace: string, operations: Operation[]) => ReturnType<Store["run"]>) {
  const inner = memoryStore();
  return (): Store => ({ ...inner, run: (namespace, operations) => run(inner, namespace, [...operations]) });
}

function flawedAtomics(flaw: (op: Loose, apply: Apply) => Promise<Answer>) {
  return flawed((apply) => (op) => (op.kind === "atomic" ? flaw(op, apply) : apply(op)));
}

function flawedClock(read: () => number) {
  return flawed((apply) => async (op) => (op.kind === "time" ? read() : apply(op)));
}

/** Runs the operations of one kind before the rest of their batch. */
function hasty(kind: string) {
  return flawedBatches(async (inner, namespace, operations) => {
    const first = await inner.run(
      namespace,
      operations.filter((op) => op.kind === kind),
    );
    const rest = await inner.run(
      namespace,
      operations.filter((op) => op.kind !== kind),
    );
    return operations.map((op) => (op.kind === kind ? first : rest).shift());
  });
}

/** Checks one part of an atomic operation in a step of its own. */
function checksEarly(part: "guards" | "ranges") {
  return flawedAtomics(
    async (op, apply) => (await apply({ ...op, swaps: [], puts: [] })) && apply({ ...op, [part]: [] }),
  );
}

/** Judges each range by `holds`. */
function flawedRanges(holds: (now: Loose[], guarded: Loose[]) => boolean) {
  return flawedAtomics(async (op, apply) => {
    for (const { start, end, records } of op.ranges) {
      const page = await apply({ kind: "scan", start, end, limit: 1024, reverse: false, keysOnly: true });
      if (!holds(page.records, records)) return undefined;
    }
    return apply({ ...op, ranges: [] });
  });
}

const within = (some: Loose[], all: Loose[]) =>
  some.every((one) => all.some(({ revision }) => revision === one.revision));

const wrongStores: [flaw: string, caughtBy: string, newStore: () => Store][] = [
  [
    "caches reads until it writes",
    "sees every acknowledged write",
    flawed((apply) => {
      const cache = new Map();
      return async (op) => {
        const id = JSON.stringify(op);
        if (op.kind !== "get") {
          if (!op.kind.startsWith("scan")) cache.clear();
          return apply(op);
        }
        if (!cache.has(id)) cache.set(id, await apply(op));
        return cache.get(id);
      };
    }),
  ],
  [
    "compares, and then sets",
    "exactly one succeeds",
    flawed((apply) => async (op) => {
      if (op.kind !== "swap") return apply(op);
      const found = await apply({ ...op, kind: "get" });
      return found?.revision === op.expected ? apply({ ...op, kind: "put" }) : undefined;
    }),
  ],
  [
    "numbers revisions anew after a removal",
    "never comes back",
    flawed((apply) => {
      let writes = 0;
      return async (op) => {
        const expected = op.expected && (await apply({ ...op, kind: "get" }))?.revision;
        const answer = await apply({ ...op, expected });
        if (op.kind === "remove") writes = 0;
        return typeof answer === "string" ? String(++writes) : answer;
      };
    }),
  ],
  [
    "orders by UTF-16",
    "order by their UTF-8 bytes",
    flawedPages((page, { reverse }) => {
      const records = page.records.toSorted(
        (a, b) => (a.row < b.row ? -1 : a.row > b.row ? 1 : 0) * (reverse ? -1 : 1),
      );
      return { ...page, records };
    }),
  ],
  [
    "skips a record in a full page",
    "includes its start",
    flawedPages((page) =>
      page.more && page.records.length > 2 ? { ...page, records: page.records.toSpliced(1, 1) } : page,
    ),
  ],
  [
    "takes a page cut short by its size for the last",
    "longest records",
    flawedPages((page) =>
      (page.records[0]?.value.length ?? 0) > 100_000 ? { records: page.records.slice(0, 3), more: false } : page,
    ),
  ],
  [
    "includes the end of a reverse scan",
    "includes its start",
    flawed(
      (apply) => (op) => apply(op.kind === "scanRow" && op.reverse && op.end === "d" ? { ...op, end: "d\0" } : op),
    ),
  ],
  [
    "takes an empty value for none",
    "any bytes",
    flawed((apply) => async (op) => {
      const answer = await apply(op);
      return answer?.value?.length === 0 ? undefined : answer;
    }),
  ],
  [
    "ends a row's name at NUL",
    "odd rows",
    flawed((apply) => (op) => apply(op.row ? { ...op, row: op.row.split("\0")[0] } : op)),
  ],
  [
    "has shorter keys than it declares",
    "maxKeyBytes",
    flawed((apply) => (op) => apply(op.column ? { ...op, column: op.column.slice(0, 16_000) } : op)),
  ],
  [
    "counts in 32 bits",
    "exact when large",
    flawed((apply) => async (op) => (op.kind === "increment" ? (await apply(op)) >>> 0 : apply(op))),
  ],
  [
    "ignores the case of namespaces",
    "namespaces",
    flawedBatches((inner, namespace, operations) => inner.run(namespace.toLowerCase(), operations)),
  ],
  [
    "declares `ordered`, and shuffles",
    "sees those before it",
    flawedBatches((inner, namespace, operations) => faultyStore(inner, { reorder: true }).run(namespace, operations)),
  ],
  [
    "declares `ordered`, and lets reads overtake writes",
    "every earlier increment",
    flawedBatches((inner, namespace, operations) =>
      Promise.all(
        operations.map(async (operation) => {
          if (operation.kind === "put") await tick();
          return (await inner.run(namespace, [operation]))[0];
        }),
      ),
    ),
  ],
  [
    "increments to count",
    "count is exact",
    flawed((apply) => (op) => apply(op.kind === "count" ? { kind: "increment", amount: 1 } : op)),
  ],
  [
    "answers a count with its own last increment",
    "count is never below",
    flawed((apply) => {
      let last = 0;
      return async (op) => {
        if (op.kind === "increment") last = await apply(op);
        return last;
      };
    }),
  ],
  ["declares `ordered`, and counts first", "sees the increments before it", hasty("count")],
  ["tells the time in seconds", "the clock gives", flawedClock(() => Date.now() / 1000)],
  ["has a clock that does not run", "the clock gives", flawedClock(() => startMs)],
  [
    "stamps puts too",
    "puts do not",
    flawedAtomics((op, apply) =>
      apply({ ...op, puts: op.puts.map((put: Loose) => ({ ...put, value: withStamp(put.value, 3) })) }),
    ),
  ],
  ["always adds 1 for a stamp", "puts do not", flawedAtomics((op, apply) => apply({ ...op, amount: 1 }))],
  [
    "ignores the guard on the counter",
    "nothing changes",
    flawedAtomics((op, apply) => apply({ ...op, counterAtLeast: 0 })),
  ],
  [
    "ignores guards on absent records",
    "nothing changes",
    flawedAtomics((op, apply) => apply({ ...op, guards: op.guards.filter((guard: Loose) => guard.expected) })),
  ],
  [
    "makes the puts of a mismatch",
    "nothing changes",
    flawedAtomics(async (op, apply) => (await apply(op)) ?? void (await apply(op.puts[0]))),
  ],
  [
    "counts a mismatch",
    "nothing changes",
    flawedAtomics(
      async (op, apply) =>
        (await apply(op)) ?? void (op.counterAtLeast === 6 && (await apply({ kind: "increment", amount: 1 }))),
    ),
  ],
  ["misses an insert into a range", "a range guard sees", flawedRanges((now, guarded) => within(guarded, now))],
  ["misses a removal from a range", "a range guard sees", flawedRanges((now, guarded) => within(now, guarded))],
  [
    "only counts the records of a range",
    "a range guard sees",
    flawedRanges((now, guarded) => now.length === guarded.length),
  ],
  ["declares `ordered`, and runs atomic operations first", "sees what came before it", hasty("atomic")],
  [
    "checks only 1,000 guards",
    "one may hold the most records",
    flawedAtomics((op, apply) => apply({ ...op, guards: op.guards.slice(0, 1000) })),
  ],
  [
    "writes only the first MiB",
    "one may hold the most bytes",
    flawedAtomics((op, apply) => apply({ ...op, swaps: op.swaps.slice(0, 3) })),
  ],
  [
    "answers with the count before its addition",
    "above every earlier reading",
    flawedAtomics(async (op, apply) => (await apply(op)) - op.amount),
  ],
  ["checks guards, and then writes", "each other's writes", checksEarly("guards")],
  ["checks ranges, and then writes", "insert into a range", checksEarly("ranges")],
  [
    "takes the stamp, and then writes",
    "sees every write",
    flawedAtomics(async (op, apply) => {
      const stamp = await apply({ kind: "increment", amount: op.amount });
      await tick();
      for (const swap of op.swaps) await apply({ ...swap, value: withStamp(swap.value, stamp) });
      return stamp;
    }),
  ],
];

test.each(wrongStores)("the suite rejects a store that %s", async (_, caughtBy, newStore) => {
  const check = conformanceChecks.find(({ name }) => name.includes(caughtBy));
  await expect(check?.run(newStore)).rejects.toMatchObject({ code: "ERR_ASSERTION" });
});

test("the suite accepts a store whose pages hold one record and always promise more", async () => {
  const newStore = flawed((apply) => async (op) => {
    if (!op.kind.startsWith("scan")) return apply(op);
    const { records } = await apply({ ...op, limit: 1 });
    return { records, more: records.length > 0 };
  });
  for (const check of conformanceChecks) await expect(check.run(newStore), check.name).resolves.toBeUndefined();
});

test("the suite sends no optional operation to a store that declares none", async () => {
  const kinds = new Set<string>();
  const newStore = flawed((apply) => (op) => {
    kinds.add(op.kind);
    return apply(op);
  });
  const plain = () => ({ ...newStore(), connect: async () => ({ maxKeyBytes: 1000, ordered: true }) });
  for (const check of conformanceChecks) await check.run(plain);
  expect([...kinds].sort()).toEqual(["get", "increment", "put", "remove", "scan", "scanRow", "swap"]);
});

test("a check that fails closes its connections", async () => {
  let open = 0;
  const newStore = () => {
    open++;
    return { ...memoryStore(), close: async () => void open-- };
  };
  const check = conformanceChecks.find(({ name }) => name.includes("another connection"));
  await expect(check?.run(newStore)).rejects.toThrow("stale");
  expect(open).toBe(0);
});
