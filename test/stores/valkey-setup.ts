import { expect, onTestFinished } from "vitest";
import type { ConnectOptions, Operation, Page, StoredRecord } from "../../src/store/contract.js";
import { scanAfter } from "../../src/store/key-range.js";
import { type ValkeyClient, type ValkeyOptions, valkeyStore } from "../../src/store/valkey/index.js";
import { waitUntil } from "../servers/programs.js";
import { startValkey } from "../servers/valkey.js";

let namespaces = 0;

/** A server that ends with the test. */
export async function ownServer(args: string[] = []) {
  const server = await startValkey(args);
  onTestFinished(server.stop);
  return server;
}

export const rowsOf = (count: number) => Array.from({ length: count }, (_, n) => `row${String(n).padStart(4, "0")}`);
export const get = (row: string): Operation => ({ kind: "get", row, column: "c" });
export const put = (row: string, text = row): Operation => ({
  kind: "put",
  row,
  column: "c",
  value: Buffer.from(text),
});
export const increment: Operation = { kind: "increment", amount: 1 };

/** A store that is connected, by default to a new namespace, and that closes with the test. */
export async function connected(target: string | ValkeyClient, options: Partial<ConnectOptions> & ValkeyOptions = {}) {
  const { namespace = `ns${++namespaces}`, durability = "verify", create = true } = options;
  const store = valkeyStore(target, options);
  onTestFinished(store.close);
  const traits = await store.connect({ namespace, durability, create });

  /** Throws the first error among the answers. */
  async function run(...operations: Operation[]) {
    const answers = await store.run(namespace, operations);
    for (const answer of answers) if (answer instanceof Error) throw answer;
    return answers;
  }

  /** Tries again as the library would. */
  async function eventually(...operations: Operation[]) {
    let answers: unknown[] | undefined;
    await waitUntil("the store answers", async () => {
      answers = await run(...operations).catch((error) => {
        if (error.code !== "STORE_UNAVAILABLE") throw error;
        return undefined;
      });
      return answers !== undefined;
    });
    return answers as unknown[];
  }

  async function scanRows() {
    const bounds = { start: { row: "", column: "" }, end: { row: "~", column: "" } };
    let scan = { kind: "scan" as const, ...bounds, reverse: false, limit: 100, keysOnly: false };
    const rows = [];
    for (;;) {
      const [page] = (await eventually(scan)) as Page[];
      rows.push(...page.records.map((record) => record.row));
      if (!page.more) return rows;
      scan = scanAfter(scan, page.records[page.records.length - 1]);
    }
  }

  return { store, namespace, traits, run, eventually, scanRows };
}

export function texts(answers: unknown[]) {
  return (answers as (StoredRecord | undefined)[]).map((record) => record && Buffer.from(record.value).toString());
}

export const failure = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });
