export { type ConformanceCheck, conformanceChecks } from "./conformance/index.js";
export type { Fault, FaultOptions } from "./faulty-network.js";
export { type CrashMoment, type FaultyStore, faultyStore } from "./faulty-store.js";
