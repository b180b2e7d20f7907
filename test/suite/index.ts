import { conformanceChecks } from "percolator-kv/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Store } from "../../src/store/contract.js";
import { storeFromTarget } from "../../src/store/from-target.js";
import type { TestServer } from "../servers/programs.js";
import { testCells } from "./cells.js";
import { testCrashes } from "./crashes.js";
import { testHermitage } from "./hermitage.js";
import { testHistory } from "./history.js";
import { testIndexesAgainstModel } from "./index-property.js";
import { testModes } from "./modes.js";
import { testObservers } from "./observers.js";
import { testAgainstModel } from "./property.js";
import { balances, Site, setBalances } from "./site.js";

export interface SuiteOptions {
  /** Makes a new connection to the server. By default it is the store that `open` would make of the URL. */
  store?: (url: string) => Store;
  /** How many random programs the property test runs; 15 by default. The variables RUNS and SEED override it. */
  randomRuns?: number;
}

/** Runs everything that must hold on every store: the store contract, then the public API. */
export function describeStore(name: string, start: () => Promise<TestServer>, options: SuiteOptions = {}) {
  describe(name, () => {
    let server: TestServer;
    let store: Store;
    const newStore = async () => options.store?.(server.url) ?? (await storeFromTarget(server.url)).store;
    const newSite = () => new Site(store);
    beforeAll(async () => {
      server = await start();
      store = await newStore();
      await store.connect({ namespace: "suite", durability: "trust", create: true });
    });
    afterAll(async () => {
      await store?.close();
      await server?.stop();
    });

    describe("store contract", () => {
      for (const check of conformanceChecks) test(check.name, () => check.run(newStore));
    });
    if (!options.store) {
      test("`open` takes the URL, and a later `open` finds the data", async () => {
        const site = newSite();
        const db = await site.client({}, server.url);
        await setBalances(db, { wang: 1 });
        await db.close();
        expect(await balances(await site.client({ create: false }, server.url))).toEqual({ wang: 1 });
      });
    }
    describe("cells", () => testCells(newSite));
    describe("snapshot isolation", () => testHermitage(newSite, "snapshot"));
    describe("serializable", () => testHermitage(newSite, "serializable"));
    describe("modes", () => testModes(newSite));
    describe("crashes", () => testCrashes(newSite));
    describe("history", () => testHistory(newSite));
    describe("observers", () => testObservers(newSite));
    describe("model", () => testAgainstModel(newSite, options.randomRuns ?? 15));
    describe("indexes", () => testIndexesAgainstModel(newSite, Math.ceil((options.randomRuns ?? 15) / 4)));
  });
}
