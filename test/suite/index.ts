import { conformanceChecks } from "percolator-kv/testing";
import { afterAll, beforeAll, describe, test } from "vitest";
import type { Store } from "../../src/store/contract.js";
import type { TestServer } from "../servers/programs.js";

export interface SuiteOptions {
  /** Makes a new connection to the server. By default it is the store that `open` would make of the URL. */
  store?: (url: string) => Store;
  /** How many random programs the property test runs. Lower it for a slow server. */
  randomRuns?: number;
}

async function storeAt(target: string): Promise<Store> {
  const scheme = /^([a-z]+)[a-z+]*:\/\//.exec(target)?.[1] ?? "embedded";
  const name = /^(redis|valkey)/.test(scheme) ? "valkey" : scheme;
  const adapter = await import(`../../src/store/${name}/index.ts`);
  return adapter[`${name}Store`](target.replace(/[?&]durability=\w+$/, "").replace(/durability=\w+&/, ""));
}

/** Runs everything that must hold on every store. */
export function describeStore(name: string, start: () => Promise<TestServer>, options: SuiteOptions = {}) {
  describe(name, () => {
    let server: TestServer;
    beforeAll(async () => {
      server = await start();
    });
    afterAll(() => server?.stop());
    const newStore = async () => (options.store ?? storeAt)(server.url);

    describe("store contract", () => {
      for (const check of conformanceChecks) test(check.name, () => check.run(newStore));
    });
  });
}
