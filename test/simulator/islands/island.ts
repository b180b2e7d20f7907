import assert from "node:assert/strict";
import { type Cell, cellOfKey, headRow, space } from "../../../src/encoding/cell.js";
import { decodeHead } from "../../../src/encoding/head-record.js";
import { catalogueRow, clientsRow, reservationKey, workersRow } from "../../../src/encoding/keys.js";
import type { Database, OpenOptions, Table, Transaction } from "../../../src/index.js";
import type { Key, Operation, Page, Store, StoredRecord, StoreTraits } from "../../../src/store/contract.js";
import { Link } from "../link.js";
import { SimulatedStore } from "../store.js";
import type { VirtualProcess } from "../virtual-time.js";
import type { World } from "../world.js";
import { Wire } from "./wire.js";

/** A database of its own, which meets only the faults and rivals that its visitor gives it. No referee watches it. */
export class Island {
  readonly store: SimulatedStore;
  /** What `onError` has heard. */
  readonly heard: (Error & { code?: string })[] = [];
  /** One for each client. */
  readonly links: Link[] = [];
  private readonly stores: SimulatedStore[];
  private readonly opened = new Map<Database, VirtualProcess>();
  private aheadMs = 0;
  private isExcused = false;

  constructor(
    readonly world: World,
    private readonly name: string,
  ) {
    this.store = world.unrefereedStore(name);
    this.stores = [this.store];
  }

  /** `before` runs ahead of each of its batches, and may delay or fail it. */
  async open(options: OpenOptions = {}, before?: (batch: readonly Operation[]) => Promise<unknown>): Promise<Database> {
    const process = this.newProcess();
    const link = new Link(this.world, this.name, process, () => {});
    this.links.push(link);
    const run: Store["run"] = (namespace, batch) =>
      Promise.resolve(before?.(batch)).then(() => link.run(namespace, batch));
    return this.openOn({ connect: () => link.connect(), close: link.close, run }, options, process);
  }

  /** With the library's own sizes, unless the options differ. */
  openPlainly(options: OpenOptions = {}, wire = this.wire()): Promise<Database> {
    return this.openOn(wire, { tuning: {}, ...options }, this.newProcess());
  }

  wire(traits: Partial<StoreTraits> = {}, store = this.store): Wire {
    return new Wire(this.world, store, traits);
  }

  /** To an empty store that is not the home. */
  wireAway(traits: Partial<StoreTraits> = {}): Wire {
    const store = new SimulatedStore(this.world, false, undefined);
    this.stores.push(store);
    return this.wire(traits, store);
  }

  processOf(db: Database): VirtualProcess {
    return this.opened.get(db) as VirtualProcess;
  }

  /** It leaves traces, and is never closed. */
  kill(db: Database): void {
    const process = this.processOf(db);
    process.kill();
    this.world.processes.splice(this.world.processes.indexOf(process), 1);
    this.opened.delete(db);
    this.excuse();
  }

  /** How long the work takes. */
  async took(work: () => unknown): Promise<number> {
    const startedMs = this.world.time.nowMs;
    await work();
    return this.world.time.nowMs - startedMs;
  }

  /** The codes of what `onError` has heard since this was last called, each once. */
  hear(): string[] {
    return [...new Set(this.heard.splice(0).map(({ code }) => String(code)))].sort();
  }

  /** A store to place tables on. */
  another(name: string): Store {
    this.stores.push(this.world.storeOf(`${this.name} ${name}`));
    return this.links[0].to(name);
  }

  /** Sets all its clocks forward. */
  pass(ms: number): number {
    this.aheadMs += ms;
    for (const process of this.opened.values()) process.skewMs += ms;
    for (const store of this.stores) store.aheadMs += ms;
    return ms;
  }

  /** Those whose row starts with `prefix`. */
  records(prefix = "", store = this.store): Page["records"] {
    const ends = { start: { row: prefix, column: "" }, end: { row: `${prefix}\u{10ffff}`, column: "" } };
    return (store.apply({ kind: "scan", ...ends, reverse: false, limit: Infinity, keysOnly: false }) as Page).records;
  }

  /** The rows of the table that have a head, dead or alive. */
  rowsWithHeads(table: string, store = this.store): string[] {
    return this.records(headRow(table, ""), store).map((record) => cellOfKey(record).row);
  }

  /** Makes a record unreadable. */
  garble({ row, column }: Key): void {
    const value = Uint8Array.from((this.store.peek({ row, column }) as StoredRecord).value);
    value[value.length - 1] ^= 1;
    this.store.apply({ kind: "put", row, column, value });
  }

  remove(records: Page["records"], store = this.store): void {
    for (const { row, column, revision } of records) store.apply({ kind: "remove", row, column, expected: revision });
  }

  lockedCells(): Cell[] {
    const heads = this.records(space.heads);
    return heads.flatMap((record) => (decodeHead(record.value, cellOfKey(record)).lock ? cellOfKey(record) : []));
  }

  async close(): Promise<void> {
    await Promise.all([...this.opened.keys()].map((db) => db.close()));
  }

  /** For an error that the library would take for the store's. */
  readonly fail = (error: Error): never => {
    this.world.violate("model", `${this.name}: ${error.stack}`);
    throw error;
  };

  /** The visit has had faults that leave traces. */
  excuse(): void {
    this.isExcused = true;
  }

  /** Once all have closed, nothing of them is left, and nothing has failed in the background. */
  async closeTidily(): Promise<void> {
    if (this.isExcused) return;
    for (let looks = 0; [...this.opened.keys()].some((db) => db.stats().open > 0); await this.world.time.sleep(300))
      assert(looks++ < 20, "a snapshot or a transaction stayed open");
    await this.close();
    assert.deepEqual(this.heard.map(String), []);
    assert.deepEqual(this.lockedCells(), []);
    // A worker that closes waits only a third of its lock TTL for its record to go, and slow trips may take longer.
    const { latencyMs, roughness } = this.world.settings;
    const isHasty = [...this.opened.keys()].some(({ client }) => client.lockTtlMs < 1000);
    const mayStay = isHasty && latencyMs > 1.5 && roughness > 0;
    for (const row of [clientsRow, reservationKey.row, ...(mayStay ? [] : [workersRow])])
      assert.equal(this.records(row).length, 0, `${row} stayed`);
    assert(this.records(catalogueRow).length <= 1, "an old catalogue stayed");
    await this.world.time.sleep(500);
    for (const { timers } of this.opened.values())
      assert.equal(timers.foreground, 0, "a timer keeps the process alive");
  }

  private newProcess(): VirtualProcess {
    const process = this.world.newProcess(this.world.random.integer(0, 2 ** 30));
    process.skewMs = this.aheadMs;
    return process;
  }

  private async openOn(store: Store, options: OpenOptions, runtime: VirtualProcess): Promise<Database> {
    const db = await this.world.library.open(store, {
      runtime,
      namespace: this.name,
      tuning: this.world.settings.tuning,
      retentionMs: Infinity,
      onError: (error) => void this.heard.push(error),
      ...options,
    });
    this.opened.set(db, runtime);
    return db;
  }
}

/** "ok" if it does not throw. */
export async function codeOf(work: () => unknown): Promise<string> {
  try {
    await work();
    return "ok";
  } catch (error) {
    return (error as Error).name === "AssertionError"
      ? Promise.reject(error)
      : String((error as { code?: string }).code);
  }
}

/** "r0", "r1" and so on. */
export function rowNames(count: number): string[] {
  return Array.from({ length: count }, (_, at) => `r${at}`);
}

/** Counts up in the row's one cell. */
export async function add(tx: Transaction, table: Table, row: string, read: "get" | "getForUpdate" = "get") {
  tx.set(table, row, "", Number((await tx[read](table, row, "")) ?? 0) + 1);
}
