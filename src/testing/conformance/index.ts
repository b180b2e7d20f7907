import { randomBytes } from "node:crypto";
import type { Store } from "../../store/contract.js";
import { atomicRaceChecks } from "./atomic-races.js";
import { atomicChecks } from "./atomics.js";
import { batchChecks } from "./batches.js";
import { connectionChecks } from "./connections.js";
import { keyChecks } from "./keys.js";
import { Probe } from "./probe.js";
import { raceChecks } from "./races.js";
import { readingChecks } from "./readings.js";
import { recordChecks } from "./records.js";
import { scanChecks } from "./scans.js";

/** One test of the store contract, for any test runner. */
export interface ConformanceCheck {
  readonly name: string;
  /**
   * Rejects if the store breaks the contract. Each call of `newStore` must give a new connection to the same data.
   * The check closes them all, and leaves its records behind, in namespaces that start with `check-` or `CHECK-`.
   */
  run(newStore: () => Store | Promise<Store>): Promise<void>;
}

const checks = {
  ...recordChecks,
  ...keyChecks,
  ...scanChecks,
  ...batchChecks,
  ...raceChecks,
  ...connectionChecks,
  ...readingChecks,
  ...atomicChecks,
  ...atomicRaceChecks,
};

/** What an adapter must pass. The checks are independent, and skip an optional operation that it does not declare. */
export const conformanceChecks: readonly ConformanceCheck[] = Object.entries(checks).map(([name, check]) => ({
  name,
  async run(newStore) {
    const open = new Set<Store>();
    async function connect(namespace: string): Promise<Probe> {
      const inner = await newStore();
      // The contract does not say that a store may be closed twice.
      const store: Store = {
        connect: (options) => inner.connect(options),
        run: (namespace, operations) => inner.run(namespace, operations),
        close: async () => (open.delete(store) ? inner.close() : undefined),
      };
      open.add(store);
      const traits = await store.connect({ namespace, durability: "trust", create: true });
      return new Probe(store, namespace, traits, connect);
    }
    try {
      await check(await connect(`check-${randomBytes(6).toString("hex")}`));
    } finally {
      await Promise.all([...open].map((store) => store.close()));
    }
  },
}));
