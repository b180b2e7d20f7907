import assert from "node:assert/strict";
import type { Database } from "../../src/index.js";
import { upkeep } from "./accounts.js";
import { accounts, ourAccounts } from "./ours.js";
import { randomBelow, rowKey, type Workload } from "./workload.js";

const limit = 1000;

export function scans(db: Database, rows: number): Workload {
  let wrongScans = 0;
  return {
    ...upkeep(ourAccounts(db), rows),
    operate: () =>
      db.transaction(async (tx) => {
        let cells = 0;
        for await (const _ of tx.scan(accounts, { start: rowKey(randomBelow(rows - limit + 1)), limit })) cells++;
        if (cells !== limit) wrongScans++;
      }),
    check: async () => assert.equal(wrongScans, 0),
  };
}
