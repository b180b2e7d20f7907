import { type Cell, cellOfKey, space } from "../../../src/encoding/cell.js";
import { decodeHead } from "../../../src/encoding/head-record.js";
import type { Database, OpenOptions } from "../../../src/index.js";
import type { Operation, Page, Store } from "../../../src/store/contract.js";
import { Link } from "../link.js";
import type { SimulatedStore } from "../store.js";
import { VirtualProcess } from "../virtual-time.js";
import type { World } from "../world.js";

/** A database of its own, which meets only the faults and rivals that its visitor gives it. No referee watches it. */
export class Island {
  readonly store: SimulatedStore;
  /** What `onError` has heard. */
  readonly heard: (Error & { code?: string })[] = [];
  /** One for each client. */
  readonly links: Link[] = [];
  private readonly stores: SimulatedStore[];
  private readonly process: VirtualProcess;
  private readonly opened: Database[] = [];

  constructor(
    readonly world: World,
    private readonly name: string,
  ) {
    this.store = world.unrefereedStore(name);
    this.stores = [this.store];
    this.process = new VirtualProcess(world.time, world.random.integer(0, 2 ** 30));
  }

  /** `before` runs ahead of each of its batches, and may delay or fail it. */
  async open(options: OpenOptions = {}, before?: (batch: readonly Operation[]) => Promise<unknown>): Promise<Database> {
    const { world, name, process } = this;
    const link = new Link(world, name, process, () => {});
    this.links.push(link);
    const run: Store["run"] = (namespace, batch) =>
      Promise.resolve(before?.(batch)).then(() => link.run(namespace, batch));
    const db = await world.library.open(
      { connect: () => link.connect(), close: link.close, run },
      {
        runtime: process,
        namespace: name,
        tuning: world.settings.tuning,
        retentionMs: Infinity,
        onError: (error) => void this.heard.push(error),
        ...options,
      },
    );
    this.opened.push(db);
    return db;
  }

  /** A store to place tables on. */
  another(name: string): Store {
    this.stores.push(this.world.storeOf(`${this.name} ${name}`));
    return this.links[0].to(name);
  }

  /** Delays one call of a client, and lets the rest of its batch go on. */
  hold(client: number, ms: number, skip: number): void {
    this.links[client].arm([{ kind: "slow-request", ms, skip, site: /./, partial: true }], { leave() {}, cancel() {} });
  }

  /** Sets all its clocks forward. */
  pass(ms: number): number {
    this.process.skewMs += ms;
    for (const store of this.stores) store.aheadMs += ms;
    return ms;
  }

  records(): Page["records"] {
    const ends = { start: { row: "", column: "" }, end: { row: "~", column: "" } };
    return (this.store.apply({ kind: "scan", ...ends, reverse: false, limit: Infinity, keysOnly: false }) as Page)
      .records;
  }

  lockedCells(): Cell[] {
    const heads = this.records().filter(({ row }) => row[0] === space.heads);
    return heads.flatMap((record) => (decodeHead(record.value, cellOfKey(record)).lock ? cellOfKey(record) : []));
  }

  async close(): Promise<void> {
    await Promise.all(this.opened.map((db) => db.close()));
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
