import { SortedSet } from "../../base/sorted-set.js";
import { successor } from "../../base/text-order.js";
import type { Answer, Key, Operation, Page, Revision, Scan, ScanRow, Store, StoredRecord } from "../contract.js";
import { keyId, keyRange } from "../key-range.js";

/** A store that lives as long as the object does. Several `open` calls may share it, each as a separate client. */
export function memoryStore(): Store {
  const namespaces = new Map<string, Records>();
  return {
    connect: async () => ({ maxKeyBytes: 16_384, ordered: true }),
    async run(namespace, operations) {
      const records = namespaces.get(namespace) ?? new Records();
      namespaces.set(namespace, records);
      return operations.map((operation) => records.apply(operation));
    },
    close: async () => {},
  };
}

class Records {
  private readonly byId = new Map<string, Key & StoredRecord>();
  private readonly order = new SortedSet();
  private writes = 0;
  private counter = 0;

  apply(operation: Operation): Answer {
    switch (operation.kind) {
      case "get": {
        const record = this.byId.get(keyId(operation));
        return record && { value: record.value, revision: record.revision };
      }
      case "put":
        return this.write(keyId(operation), operation, operation.value);
      case "swap": {
        const id = keyId(operation);
        if (this.byId.get(id)?.revision !== operation.expected) return undefined;
        return this.write(id, operation, operation.value);
      }
      case "remove": {
        const id = keyId(operation);
        if (this.byId.get(id)?.revision !== operation.expected) return false;
        this.order.delete(id);
        return this.byId.delete(id);
      }
      case "scan":
      case "scanRow":
        return this.scan(operation);
      case "increment":
        this.counter += operation.amount;
        return this.counter;
    }
  }

  private write(id: string, { row, column }: Key, value: Uint8Array): Revision {
    const revision = String(++this.writes);
    if (!this.byId.has(id)) this.order.add(id);
    // A copy, since a slice of a pooled buffer would keep the whole pool alive.
    this.byId.set(id, { row, column, value: new Uint8Array(value), revision });
    return revision;
  }

  private scan(scan: Scan | ScanRow): Page {
    const range = keyRange(scan);
    const start = keyId(range.start);
    const end = keyId(range.end);
    const records: Page["records"] = [];
    let id = scan.reverse ? this.order.below(end) : this.order.atOrAbove(start);
    while (id !== undefined && id >= start && id < end) {
      if (records.length === scan.limit) return { records, more: true };
      records.push(this.byId.get(id) as Key & StoredRecord);
      id = scan.reverse ? this.order.below(id) : this.order.atOrAbove(successor(id));
    }
    return { records, more: false };
  }
}
