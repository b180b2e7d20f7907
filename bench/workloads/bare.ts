// The store calls that the protocol needs, through our adapter, with no library around them. There is no history,
// collector, checksum, lease, timeout or recovery, so it shows about how far tuning could take the library.
import assert from "node:assert/strict";
import type { Answer, Answers, Atomic, Key, Operation, Store, StoredRecord, Swap } from "../../src/store/contract.js";
import { storeFromTarget } from "../../src/store/from-target.js";
import { type Bank, type Cells, openingBalance } from "./accounts.js";
import { type Assignment, pagesOf, rowKey } from "./workload.js";

const namespace = "bare";
/** Less than any head of ours. */
const recordBytes = 24;

export async function bareAccounts({ url, rows }: Assignment): Promise<Bank & Cells> {
  const { store } = await storeFromTarget(url);
  const { ordered, optional } = await store.connect({ namespace, durability: "verify", create: true });
  const call = batching(store);
  const get = (id: number) => call({ kind: "get", ...keyOf(id) }) as Promise<StoredRecord>;
  const swap = async (operation: Swap): Promise<string> => (await call(operation)) ?? assert.fail("A swap missed.");
  /** Rivals queue here, which is cheaper than any conflict. */
  const busy = new Map<number, Promise<unknown>>();

  async function inOnePhase(ids: number[], change: Change): Promise<Rest> {
    const [, ...found] = await Promise.all([call(count), ...ids.map(get)]);
    const swaps = swapsOf(ids, found, change);
    const step: Atomic = { kind: "atomic", guards: [], ranges: [], counterAtLeast: 0, amount: 1, swaps, puts: [] };
    assert(await call(step));
    return {};
  }

  async function inTwoPhases(ids: number[], change: Change): Promise<Rest> {
    await call(count);
    const swaps = swapsOf(ids, await Promise.all(ids.map(get)), change);
    const locked = await Promise.all(swaps.map(async (each) => ({ ...each, expected: await swap(each) })));
    await call(increment);
    await swap(locked[0] as Swap);
    return { secondaries: Promise.all(locked.slice(1).map(swap)) };
  }

  async function update(ids: number[], change: Change): Promise<void> {
    while (ids.some((id) => busy.has(id))) await Promise.all(ids.map((id) => busy.get(id)));
    const committing = (ordered && optional?.includes("atomic") ? inOnePhase : inTwoPhases)(ids, change);
    const ending = committing.then(async ({ secondaries }) => {
      await secondaries;
      for (const id of ids) busy.delete(id);
    });
    for (const id of ids) busy.set(id, ending);
    await committing;
  }

  return {
    create: (ids) => Promise.all(ids.map((id) => call({ kind: "put", ...keyOf(id), value: encoded(openingBalance) }))),
    transfer: (from, to, amount) => update([from, to], (balance, at) => balance + (at === 0 ? -amount : amount)),
    write: (id, balance) => update([id], () => balance),
    read: (id) => get(id).then(decoded),
    async *balances() {
      for (const ids of pagesOf(rows)) {
        const found = await Promise.all(ids.map(get));
        yield* ids.map((id, at): [number, number] => [id, decoded(found[at] as StoredRecord)]);
      }
    },
    drain: async () => void (await Promise.all(busy.values())),
    close: () => store.close(),
  };
}

type Change = (balance: number, at: number) => number;
type Rest = { secondaries?: Promise<unknown> };

const count = { kind: "count" } as const;
const increment = { kind: "increment", amount: 1 } as const;

function keyOf(id: number): Key {
  return { row: `haccounts\x1f${rowKey(id)}`, column: "balance" };
}

function swapsOf(ids: number[], found: StoredRecord[], change: Change): Swap[] {
  return found.map((record, at) => {
    const { row, column } = keyOf(ids[at] as number);
    return { kind: "swap", row, column, expected: record.revision, value: encoded(change(decoded(record), at)) };
  });
}

function encoded(balance: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(recordBytes).fill(0);
  bytes.writeDoubleLE(balance);
  return bytes;
}

function decoded({ value }: StoredRecord): number {
  return Buffer.prototype.readDoubleLE.call(value, 0);
}

/** The calls of one tick make one batch, and share a call to the counter. Smaller batches were slower. */
function batching(store: Store): <O extends Operation>(operation: O) => Promise<Answers[O["kind"]]> {
  let operations: Operation[] = [];
  let listeners: ((answer: Answer) => void)[] = [];
  const shared = new Map<Operation, Promise<Answer>>();
  async function flush(): Promise<void> {
    const [running, waiting] = [store.run(namespace, operations), listeners];
    [operations, listeners] = [[], []];
    shared.clear();
    (await running).forEach((answer, at) => {
      if (answer instanceof Error) throw answer;
      waiting[at]?.(answer);
    });
  }
  function add(operation: Operation): Promise<Answer> {
    if (operations.push(operation) === 1) setImmediate(flush);
    return new Promise((resolve) => listeners.push(resolve));
  }
  return (operation) => {
    if (operation !== count && operation !== increment) return add(operation) as never;
    if (!shared.has(operation)) shared.set(operation, add(operation));
    return shared.get(operation) as never;
  };
}
