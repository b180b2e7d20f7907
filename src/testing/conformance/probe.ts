import assert from "node:assert/strict";
import type {
  Answers,
  Atomic,
  Key,
  Operation,
  OptionalOperation,
  Page,
  Put,
  Scan,
  ScanRow,
  Store,
  StoreTraits,
  Swap,
} from "../../store/contract.js";
import { compareKeys, scanAfter } from "../../store/key-range.js";

/** Checks by name. Each gets a probe on an empty namespace. */
export type Checks = Record<string, (probe: Probe) => Promise<void>>;

/** The same checks, passed over on a store that does not declare the operation. */
export function ifDeclared(kind: OptionalOperation["kind"], checks: Checks): Checks {
  return Object.fromEntries(
    Object.entries(checks).map(([name, check]) => [
      `with \`${kind}\`, ${name}`,
      async (probe: Probe) => (probe.traits.optional?.includes(kind) ? check(probe) : undefined),
    ]),
  );
}

/** One connection to one namespace, which holds every answer to the shape that the contract gives it. */
export class Probe {
  constructor(
    readonly store: Store,
    readonly namespace: string,
    readonly traits: StoreTraits,
    /** Makes another connection to the same server. */
    readonly connect: (namespace: string) => Promise<Probe>,
  ) {}

  /** The same connection, on another namespace. */
  on(namespace: string): Probe {
    return new Probe(this.store, namespace, this.traits, this.connect);
  }

  async all<O extends Operation>(operations: O[]): Promise<Answers[O["kind"]][]> {
    const answers = await this.store.run(this.namespace, operations);
    assert.equal(answers.length, operations.length, "a batch gives one answer for each operation");
    for (const answer of answers) if (answer instanceof Error) throw answer;
    return answers as Answers[O["kind"]][];
  }

  async one<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return (await this.all([operation]))[0] as Answers[O["kind"]];
  }

  /** The record as text, or `undefined`. */
  async read(key: Key): Promise<{ text: string; revision: string } | undefined> {
    const record = await this.one({ kind: "get", ...key });
    return record && { text: textOf(record.value), revision: record.revision };
  }

  put(key: Key, text: string): Promise<string> {
    return this.one(putOf(key, text));
  }

  swap(key: Key, expected: string | undefined, text: string): Promise<string | undefined> {
    return this.one(swapOf(key, expected, text));
  }

  remove(key: Key, expected: string): Promise<boolean> {
    return this.one({ kind: "remove", ...key, expected });
  }

  increment(amount = 1): Promise<number> {
    return this.one({ kind: "increment", amount });
  }

  /** Gives each key its own `label` as its value. */
  fill(keys: Key[]): Promise<string[]> {
    return this.all(keys.map((key) => ({ kind: "put" as const, ...key, value: Buffer.from(label(key)) })));
  }

  /** Follows a scan to its end. */
  async scan(first: Scan | ScanRow): Promise<Page["records"]> {
    const records: Page["records"] = [];
    for (let scan = first; ; ) {
      const page = await this.one(scan);
      assert.ok(page.records.length <= scan.limit, "a page is no longer than its limit");
      for (const record of page.records) {
        const last = records.at(-1);
        const step = last ? compareKeys(last, record) * (scan.reverse ? -1 : 1) : -1;
        assert.ok(step < 0, `a scan is in the order of UTF-8 bytes, but ${label(record)} came too late`);
        records.push(record);
      }
      if (!page.more) return records;
      const last = page.records.at(-1);
      assert.ok(last, "a page with `more` has a record");
      scan = scanAfter(scan, last);
    }
  }
}

export function key(row: string, column = "c"): Key {
  return { row, column };
}

export function putOf(key: Key, text: string): Put {
  return { kind: "put", ...key, value: Buffer.from(text) };
}

export function swapOf(key: Key, expected: string | undefined, text: string): Swap {
  return { kind: "swap", ...key, expected, value: Buffer.from(text) };
}

export function atomic(parts: Partial<Atomic>): Atomic {
  return { kind: "atomic", guards: [], ranges: [], counterAtLeast: 0, amount: 1, swaps: [], puts: [], ...parts };
}

export function label({ row, column }: Key): string {
  return JSON.stringify([row, column]);
}

export function textOf(value: Uint8Array): string {
  return Buffer.from(value).toString();
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** Keys in as many rows, in order. */
export function numberedKeys(count: number): Key[] {
  return times(count, (index) => key(`r${String(index).padStart(4, "0")}`));
}

/** A forward scan of every key that the checks write. */
export const everything: Scan = {
  kind: "scan",
  start: key("", ""),
  end: key("\u{10ffff}\u{10ffff}", ""),
  reverse: false,
  limit: 1024,
  keysOnly: false,
};

export function wholeRow(row: string): ScanRow {
  return { kind: "scanRow", row, start: "", end: undefined, reverse: false, limit: 1024, keysOnly: false };
}
