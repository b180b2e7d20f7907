import { ignore, invalid } from "../base/errors.js";
import type { Places } from "../placement/place.js";
import { aboutStoreOf, type Target } from "../placement/placed-store.js";
import type { Store } from "../store/contract.js";
import { storeFromTarget, type UrlOptions } from "../store/from-target.js";
import { oneOf } from "../transaction/options.js";
import { checkName } from "../transaction/table.js";

type Settings = Pick<Target, "namespace" | "durability">;

/** Turns what the user names into stores, and closes those that it has made. */
export class Targets {
  private readonly made: Store[] = [];

  async storeOf(target: string | Store): Promise<{ store: Store; options: UrlOptions }> {
    if (typeof target !== "string") {
      if (typeof target?.run === "function") return { store: target, options: {} };
      throw invalid('A store is given as a folder, "memory:", a URL, or a Store.');
    }
    const found = await storeFromTarget(target);
    this.made.push(found.store);
    return found;
  }

  /** A placed store has the home's settings, unless its URL gives its own. */
  async placesOf(place: Readonly<Record<string, string | Store>>, home: Settings): Promise<Places> {
    if (typeof place !== "object" || place === null || Symbol.iterator in place)
      throw invalid('place must be an object that gives a store for each table, as in { orders: "postgres://…" }.');
    const targets = new Map<string | Store, Target>();
    const places = new Map<string, Target>();
    for (const [table, given] of Object.entries(place)) {
      checkName("table", table);
      try {
        if (!targets.has(given)) {
          const { store, options } = await this.storeOf(given);
          targets.set(given, { table, store, ...checkedSettings({ ...home, ...options }) });
        }
      } catch (error) {
        throw aboutStoreOf(table, error);
      }
      places.set(table, targets.get(given) as Target);
    }
    return places;
  }

  /** One that fails to close does not keep the others open. */
  async close(): Promise<void> {
    const closing = this.made.map((store) => store.close());
    await Promise.all(closing.map((closed) => closed.catch(ignore)));
    await Promise.all(closing);
  }
}

export function checkedSettings({ namespace = "percolator", durability = "verify" }: UrlOptions): Settings {
  if (typeof namespace !== "string" || !/^[\w.:/@-]{1,64}$/.test(namespace))
    throw invalid(`namespace must be 1 to 64 letters, digits and _ . : / @ -, not ${JSON.stringify(namespace)}.`);
  return { namespace, durability: oneOf("durability", durability, ["verify", "trust"]) };
}
