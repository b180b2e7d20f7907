import { expect, test } from "vitest";
import { drawScenario } from "./draw.js";
import { loadLibrary } from "./library.js";
import { simulate } from "./simulate.js";

/** These make no call to a store. `exportBackup` and `restoreBackup` use the last two. */
const notCalls = [
  "PercolatorError",
  "WriteRefused",
  "DuplicateKeyError",
  "memoryStore",
  "valueToJson",
  "valueFromJson",
];

test("the random search makes every public call", async () => {
  const library = await loadLibrary();
  const made = new Set<string>();
  const unmade = new Set<string>();
  const spy = (owner, label: string, onResult = (_name: string, _result: unknown) => {}) => {
    for (const key of Reflect.ownKeys(owner)) {
      const { value: method } = Object.getOwnPropertyDescriptor(owner, key) as PropertyDescriptor;
      if (typeof method !== "function" || key === "constructor" || notCalls.includes(key as string)) continue;
      const name = `${label}.${String(key)}`;
      if (!made.has(name)) unmade.add(name);
      owner[key] = function (...args: unknown[]) {
        made.add(name);
        unmade.delete(name);
        const result = method.apply(this, args);
        onResult(String(key), result);
        return result;
      };
    }
  };

  const db = await library.open("memory:");
  const samples = [db, await db.begin(), await db.snapshot(), await db.startWorker([])];
  await db.close();
  const prototypes = new Set<object>();
  for (const sample of samples) {
    for (let each = Object.getPrototypeOf(sample); each !== Object.prototype; each = Object.getPrototypeOf(each))
      prototypes.add(each);
  }
  for (const prototype of prototypes) spy(prototype, prototype.constructor.name);
  spy(library, "library", (name, recipe) => ["counter", "outbox", "indexedColumn"].includes(name) && spy(recipe, name));
  expect([...unmade]).toEqual(expect.arrayContaining(["Database.removeObserver", "library.restoreBackup"]));

  // A few of each theme are enough.
  const seen = new Map<string, number>();
  for (let seed = 1; seed < 3000 && unmade.size > 0; seed++) {
    const scenario = drawScenario(seed);
    const themes = String(scenario.themes);
    seen.set(themes, (seen.get(themes) ?? 0) + 1);
    if ((seen.get(themes) as number) <= 25) expect((await simulate(library, scenario)).violation).toBeUndefined();
  }
  expect([...unmade]).toEqual([]);
}, 120_000);
