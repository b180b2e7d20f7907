// Test tools replace the global clock, timers and chance. A commit must not wait for a test to advance its clock, and
// two clients must not draw the same name, so the library takes its own from where those tools do not reach.
import timers from "node:timers";
import promisedTimers from "node:timers/promises";
import { runInNewContext, runInThisContext } from "node:vm";

export { performance } from "node:perf_hooks";

/** Taken once, since some tools patch the module too. */
export const { setTimeout, clearTimeout, setImmediate } = timers;
export const sleep = promisedTimers.setTimeout;

/** Jest gives its modules a copy of `process`, even as `node:process`. The main context has the real one. */
export const realProcess: NodeJS.Process = runInThisContext("process");
export const { nextTick } = realProcess;

export const { now, random }: { now(): number; random(): number } = runInNewContext(
  "({ now: Date.now, random: Math.random })",
);
