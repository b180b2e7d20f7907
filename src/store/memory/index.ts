import { systemRuntime } from "../../base/runtime.js";
import type { Store } from "../contract.js";
import { Records } from "./records.js";

/** A store that lives as long as the object does. Several `open` calls may share it, each as a separate client. */
export function memoryStore(): Store {
  const namespaces = new Map<string, Records>();
  return {
    connect: async () => ({ maxKeyBytes: 16_384, ordered: true, optional: ["count", "time", "atomic"] }),
    async run(namespace, operations) {
      // Values are copied, since a slice of a shared buffer would keep all of that alive.
      const records = namespaces.get(namespace) ?? new Records((value) => new Uint8Array(value), systemRuntime.wallMs);
      namespaces.set(namespace, records);
      return operations.map((operation) => records.apply(operation));
    },
    close: async () => {},
  };
}
