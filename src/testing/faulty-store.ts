import { inspect } from "node:util";
import { ignore, invalid, PercolatorError } from "../base/errors.js";
import type { Store } from "../store/contract.js";
import { type FaultOptions, FaultyNetwork } from "./faulty-network.js";

/** How much of the fatal batch reaches the store: none, a random part, or all. */
export type CrashMoment = "before" | "midway" | "after";

const fatalFaults = { before: "lost-request", midway: "partial", after: "lost-reply" } as const;

/** One client's view of a store. Other clients, on the store itself or on other wrappers, are not affected. */
export interface FaultyStore extends Store {
  /** How many batches the client has sent. */
  readonly calls: number;
  readonly crashed: boolean;
  /** Nothing more reaches the store. Calls fail with `CLOSED`, which is not retried, so the client's work ends soon. */
  crash(): void;
  /** Crashes at the `call`th batch from now, counting from 1. */
  crashAt(call: number, moment: CrashMoment): void;
  /** Holds every request and reply, as if the client were frozen. */
  pause(): void;
  resume(): void;
  /** Ends the random faults, and resolves once the late batches have landed. */
  heal(): Promise<void>;
}

/** Wraps a store so that the client on it meets faults, pauses or crashes. Closing it closes `store`. */
export function faultyStore(store: Store, options: FaultOptions = {}): FaultyStore {
  const network = new FaultyNetwork(options);
  let calls = 0;
  let crashed = false;
  let plan: { call: number; moment: CrashMoment } | undefined;
  let paused: { over: Promise<void>; end: () => void } | undefined;

  const death = (): Error => new PercolatorError("CLOSED", "The faulty store crashed this client.");
  const whileAlive = async <T>(call: () => Promise<T>): Promise<T> => {
    while (paused) await paused.over;
    if (crashed) throw death();
    const reply = call();
    await reply.catch(ignore);
    while (paused) await (paused as { over: Promise<void> }).over;
    if (crashed) throw death();
    return reply;
  };
  const resume = (): void => {
    paused?.end();
    paused = undefined;
  };
  const crash = (): void => {
    crashed = true;
    resume();
  };

  return {
    async connect(connectOptions) {
      const traits = await whileAlive(() => store.connect(connectOptions));
      if (!network.reorders) return traits;
      return { ...traits, ordered: false, optional: traits.optional?.filter((kind) => kind !== "atomic") };
    },
    run: (namespace, operations) =>
      whileAlive(() => {
        calls++;
        const fatal = plan?.call === calls ? fatalFaults[plan.moment] : undefined;
        if (fatal) crash();
        return network.carry((batch) => store.run(namespace, batch), operations, fatal);
      }),
    async close() {
      await network.heal();
      await store.close();
    },
    get calls() {
      return calls;
    },
    get crashed() {
      return crashed;
    },
    crash,
    crashAt(call, moment) {
      if (!Number.isInteger(call) || call < 1) throw invalid(`The call must be 1 or more, not ${inspect(call)}.`);
      if (!Object.hasOwn(fatalFaults, moment)) {
        throw invalid(`The moment must be "before", "midway" or "after", not ${inspect(moment)}.`);
      }
      plan = { call: calls + call, moment };
    },
    pause() {
      if (paused || crashed) return;
      let end: () => void = ignore;
      const over = new Promise<void>((resolve) => {
        end = resolve;
      });
      paused = { over, end };
    },
    resume,
    heal: () => network.heal(),
  };
}
