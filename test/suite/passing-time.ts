import fc from "fast-check";
import type { Store } from "percolator-kv";
import { systemRuntime } from "../../src/base/runtime.js";

const hourMs = 3_600_000;

/** Half an hour away from any moment at which a program looks, so that real time plays no part. */
export const ttlMs = fc.constantFrom(undefined, undefined, 0.5 * hourMs, 1.5 * hourMs);

/** Lets hours go by at once, on the clocks of a real store and of its clients. */
export class PassingTime {
  private passedMs = 0;
  readonly runtime = { ...systemRuntime, wallMs: () => systemRuntime.wallMs() + this.passedMs };

  passHour() {
    this.passedMs += hourMs;
    return hourMs;
  }

  of(store: Store): Store {
    const run: Store["run"] = async (namespace, operations) =>
      (await store.run(namespace, operations)).map((answer, at) =>
        operations[at].kind === "time" && typeof answer === "number" ? answer + this.passedMs : answer,
      );
    return { connect: (options) => store.connect(options), close: () => store.close(), run };
  }
}

export async function firstOf<T>(results: AsyncIterable<T>) {
  for await (const result of results) return result;
  throw new Error("There was no result");
}
