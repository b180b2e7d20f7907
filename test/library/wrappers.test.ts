import { memoryStore, type Operation, open, type Store } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, balances, setBalances } from "../suite/site.js";

const released = ["get", "put", "swap", "remove", "scan", "scanRow", "increment"];
const flipped = (bytes: Uint8Array) => bytes.map((byte) => ~byte);

/** Wrappers that know only the operations that every store has. */
const wrappers: Record<string, (inner: Store) => Store["run"]> = {
  "refuses what it does not know": (inner) => async (namespace, operations) => {
    const unknown = operations.find(({ kind }) => !released.includes(kind));
    if (unknown) throw new Error(`unknown operation ${unknown.kind}`);
    return inner.run(namespace, operations);
  },
  "encrypts values": (inner) => async (namespace, operations) => {
    const sealed = operations.map((each) => ("value" in each ? { ...each, value: flipped(each.value) } : each));
    const opened = (found) => (found?.value ? { ...found, value: flipped(found.value) } : found);
    const answers = await inner.run(namespace, sealed);
    return answers.map((answer) =>
      answer?.records ? { ...answer, records: answer.records.map(opened) } : opened(answer),
    );
  },
  "renames columns": (inner) => (namespace, operations) => {
    const renamed = (each: Operation) => ("column" in each && each.column === "" ? { ...each, column: "-" } : each);
    return inner.run(namespace, operations.map(renamed));
  },
};

test.each(Object.keys(wrappers))("a wrapper that %s is told to hide the optional operations", async (name) => {
  const inner = memoryStore();
  const wrapper = { ...inner, run: wrappers[name](inner) };

  await expect(open(wrapper)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("{ ...traits, optional: [] }"),
  });

  const connect: Store["connect"] = async (options) => ({ ...(await inner.connect(options)), optional: [] });
  await using db = await open({ ...wrapper, connect });
  await setBalances(db, { wang: 1, li: 2 });
  expect([await balances(db), db.stats().onePhaseCommits]).toEqual([{ wang: 1, li: 2 }, 0]);
});

test("a wrapper that passes everything on commits in one phase, also on a link that keeps failing", async () => {
  const inner = memoryStore();
  let calls = 0;
  const run: Store["run"] = (...call) => (++calls % 3 === 0 ? Promise.reject(new Error("reset")) : inner.run(...call));
  await using db = await open({ ...inner, run });
  await setBalances(db, { wang: 1, li: 2 });
  expect(db.stats().onePhaseCommits).toBe(1);
});

test("an adapter may answer every read of a record with one object, whose fields it changes", async () => {
  const inner = memoryStore();
  const kept = {};
  const run: Store["run"] = async (namespace, operations) =>
    (await inner.run(namespace, operations)).map((answer, at) => {
      const { kind, row, column } = operations[at];
      if (kind !== "get" || !answer) return answer;
      kept[row + column] = Object.assign(kept[row + column] ?? {}, answer);
      return kept[row + column];
    });
  await using db = await open({ ...inner, run }, { timeoutMs: 2000 });
  for (const wang of [100, 70, 40]) {
    await setBalances(db, { wang });
    expect(await db.get(accounts, "wang", "balance")).toBe(wang);
  }
});
