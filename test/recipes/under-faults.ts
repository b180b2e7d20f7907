import { type Database, memoryStore, open, PercolatorError } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { expect, onTestFinished } from "vitest";
import { seededRandom } from "../../src/testing/seeded-random.js";

export const seeds = process.env.SEED ? [Number(process.env.SEED)] : [1, 2];
const lockTtlMs = 100;
const maxExtraLives = 500;

export async function openForTest(store = memoryStore()) {
  const db = await open(store);
  onTestFinished(() => db.close());
  return db;
}

export async function all<T>(items: AsyncIterable<T>) {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

/** One store, a sound client `db` to judge by, and clients that meet faults and then crash. */
export async function faultySite(seed: number) {
  const store = memoryStore();
  const random = seededRandom(seed);
  const below = (limit: number) => Math.floor(random() * limit);
  let retriedCalls = 0;
  onTestFinished(() => expect(retriedCalls, "calls that met a fault and were sent again").toBeGreaterThan(0));

  /**
   * Runs `step` again and again on a new client until that crashes, `lives` times over. How far a client gets depends
   * on real timers, so more follow until twice that many steps have ended, and `isEnough` agrees.
   */
  async function crashing(
    lives: number,
    step: (db: Database, first: boolean) => Promise<unknown>,
    isEnough = () => true,
  ) {
    let steps = 0;
    for (let life = 0; life < lives || steps < 2 * lives || !isEnough(); life++) {
      expect(life - lives, "further clients that crashed before enough was done").toBeLessThan(maxExtraLives);
      const faulty = faultyStore(store, { seed: below(1e9), faultRate: 0.08, maxDelayMs: 5, reorder: below(2) === 0 });
      const db = await open(faulty, { lockTtlMs });
      faulty.crashAt(5 + below(50), (["before", "midway", "after"] as const)[below(3)]);
      for (let first = true; !faulty.crashed; first = false) {
        try {
          await step(db, first);
          steps++;
        } catch (error) {
          if (!(faulty.crashed && error instanceof PercolatorError)) throw error;
        }
      }
      await faulty.heal();
      await db.close();
      retriedCalls += db.stats().storeRetries;
    }
  }

  /** Workers that crash, one after another. */
  const crashingWorkers = (lives: number, start: (db: Database) => Promise<unknown>) =>
    crashing(lives, (db, first) =>
      first ? start(db) : new Promise((wake) => setTimeout(wake, 10)).then(() => db.observers()),
    );

  return { db: await openForTest(store), below, crashing, crashingWorkers };
}
