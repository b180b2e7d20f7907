import assert from "node:assert/strict";
import type { Database } from "../../src/index.js";
import { Session } from "../../src/io/session.js";
import type { Workload } from "./workload.js";

export function timestamps(db: Database): Workload {
  const session = new Session(db.client);
  let latest = 0;
  let staleTimestamps = 0;
  return {
    load: async () => {},
    async operate() {
      const floor = latest;
      const ts = await session.timestamp();
      if (ts <= floor) staleTimestamps++;
      latest = Math.max(latest, ts);
    },
    check: async () => assert.equal(staleTimestamps, 0),
    close: () => db.close(),
  };
}
