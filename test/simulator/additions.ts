import type { Database, Worker } from "../../src/index.js";
import type { Counter } from "../../src/recipes/index.js";
import type { Client } from "./client.js";
import { type Fate, runInManner } from "./runs.js";
import type { Manner } from "./scenario.js";
import type { World } from "./world.js";

function amountOf(index: number): bigint {
  return (index % 3 === 1 ? -1n : 1n) * 16n ** BigInt(index);
}

/** The counter recipe. The nth addition is of ±16ⁿ, so each digit of a total says how often one was counted. */
export class Additions {
  private readonly counter: Counter;
  private readonly additions: { key: string; fate: Fate }[] = [];
  private readonly totals: { key: string; began: number; total: bigint }[] = [];

  constructor(private readonly world: World) {
    this.counter = world.library.counter("counter");
  }

  start({ db }: Client, concurrency: number): Promise<Worker> {
    return this.counter.startWorker(db, { concurrency });
  }

  add(client: Client, { keys, manner }: { keys: string[]; manner: Manner }, signal?: AbortSignal): Promise<void> {
    return runInManner(this.world, client, manner, signal, (tx, fate) => {
      for (const key of keys) this.counter.add(tx, key, amountOf(this.additions.push({ key, fate }) - 1));
    });
  }

  /** Gives whether all of it was folded. */
  async read(db: Database, key: string): Promise<boolean> {
    const { counter, totals } = this;
    const began = this.world.now();
    const [total, folded] = await db.transaction((tx) =>
      Promise.all([counter.get(tx, key), counter.getFolded(tx, key)]),
    );
    totals.push({ key, began, total }, { key, began: 0, total: folded });
    return total === folded;
  }

  /** After `settled`. Each total held every acknowledged addition once, and none that failed. */
  async check(db: Database): Promise<void> {
    const { world, additions } = this;
    for (const key of new Set(additions.map((addition) => addition.key))) {
      if (!(await this.read(db, key))) world.violate("recipe", `counter ${key} was not folded`);
    }
    for (const { key, began, total } of this.totals) {
      let rest = total;
      const isWrong = additions.some(({ key: added, fate }, index) => {
        const times = (rest / amountOf(index)) & 15n;
        rest -= times * amountOf(index);
        return added !== key || fate.failed ? times > 0 : times > 1 || (times < 1 && fate.acknowledged < began);
      });
      if (isWrong || rest !== 0n) world.violate("recipe", `counter ${key} stood at 0x${total.toString(16)}`);
    }
  }
}
