import { setImmediate as tick } from "node:timers/promises";
import { conformanceChecks, faultyStore } from "percolator-kv/testing";
import { expect, test } from "vitest";
import type { Answer, Operation, Page, Store } from "../../src/store/contract.js";
import { memoryStore } from "../../src/store/memory/index.js";

// biome-ignore lint/suspicious/noExplicitAny: each flaw knows the kinds that it meets.
type Loose = any;
type Apply = (operation: Operation) => Promise<Loose>;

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
