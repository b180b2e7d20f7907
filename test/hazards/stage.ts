import { type Database, memoryStore, type OpenOptions, open, type Store, type StoreTraits } from "percolator-kv";
import { test } from "vitest";
import { cellOfKey, type space } from "../../src/encoding/cell.js";
import type { Catalogue } from "../../src/encoding/control-record.js";
import { decodeControl } from "../../src/encoding/control-record.js";
import { decodeHead } from "../../src/encoding/head-record.js";
import { catalogueRow } from "../../src/encoding/keys.js";
import { decodeJson } from "../../src/encoding/record.js";
import { getControl } from "../../src/io/known-control.js";
import type { Get, StoredRecord } from "../../src/store/contract.js";
import { recordsIn } from "../scale/contents.js";
import { Stuck, VirtualTime } from "../simulator/virtual-time.js";
import { collect } from "../suite/site.js";
import type { Match } from "./calls.js";
import { Process } from "./process.js";
import { Traps } from "./traps.js";
import { Wire } from "./wire.js";

/** The default. */
export const lockTtlMs = 3000;
/** A client that has been silent for this long no longer holds back the collector. */
export const deadAfterMs = 3 * lockTtlMs + 100;

const namespace = "percolator";

type Optional = StoreTraits["optional"];

/** A test in virtual time, once on an ordered store and once on an unordered one. Neither has an optional operation. */
export function scene(name: string, body: (stage: Stage) => Promise<void>) {
  for (const ordered of [true, false]) {
    test(`${name} [${ordered ? "ordered" : "unordered"}]`, () => play(ordered, body));
  }
}

/** A test in virtual time, on a store that commits in one phase. */
export function atomicScene(name: string, body: (stage: Stage) => Promise<void>) {
  test(`${name} [atomic]`, () => play(true, body, ["count", "time", "atomic"]));
}

/** On each kind of store. */
export function everyScene(name: string, body: (stage: Stage) => Promise<void>) {
  scene(name, body);
  atomicScene(name, body);
}

/** Runs `body` on a new stage. It fails if a trap that it set never fired. */
export async function play(ordered: boolean, body: (stage: Stage) => Promise<void>, optional: Optional = []) {
  const [time, traps] = [new VirtualTime(), new Traps()];
  await time.run(body(new Stage(ordered, time, traps, optional))).catch((error) => {
    // A scene that hangs is most often waiting for such a trap.
    if (error instanceof Stuck) traps.demandAllFired(error);
    throw error;
  });
  traps.demandAllFired();
}

/** A client, with the means to disturb it. */
export class Actor {
  constructor(
    readonly db: Database,
    readonly wire: Wire,
    readonly process: Process,
  ) {}

  /** Kills the client at the operation that matches. The writes that travel with it land. */
  async die(moment: "before" | "after", match: Match) {
    const call = this.wire.intercept(match);
    await (moment === "after" ? call.land() : call.arrived);
    this.process.kill();
  }

  /** The operations that the client sends while `work` runs. */
  async sends(work: () => Promise<unknown>) {
    const before = this.wire.batches.length;
    await work();
    return this.wire.batches.slice(before).flat();
  }
}

/** One store, its clients, and a view of its records that no client notices. */
export class Stage {
  /** How far the counter has gone back. */
  lostTimestamps = 0;
  /** What its clients have reported from the background. */
  readonly errors: Error[] = [];
  private readonly memory = memoryStore();
  private clients = 0;

  readonly store: Store = {
    ...this.memory,
    run: async (name, operations) =>
      (await this.memory.run(name, operations)).map((answer, at) => {
        if (operations[at].kind === "time") return this.wallMs();
        return typeof answer === "number" ? answer - this.lostTimestamps : answer;
      }),
  };

  constructor(
    readonly ordered: boolean,
    readonly time: VirtualTime,
    readonly traps: Traps,
    readonly optional: Optional,
  ) {}

  /** The store's clock, with which a process agrees unless it is set wrong. */
  wallMs() {
    return new Process(this.time, 0).wallMs();
  }

  /** An empty store of the same kind, on the same clock. Its clients draw the same names as ours, unless it has a `seed`. */
  another(seed = 0) {
    const stage = new Stage(this.ordered, this.time, this.traps, this.optional);
    stage.clients = seed;
    return stage;
  }

  /** It collects only when asked to, unless it is given a retention. */
  async actor({
    roundTripMs = 1,
    optional = this.optional,
    skewMs = 0,
    ...options
  }: OpenOptions & { roundTripMs?: number; optional?: Optional; skewMs?: number } = {}) {
    const { store, time, traps, ordered } = this;
    const process = new Process(time, ++this.clients);
    process.skewMs = skewMs;
    const wire = new Wire({ store, time, process, traps, ordered, roundTripMs, optional });
    return new Actor(
      await open(wire, {
        retentionMs: Infinity,
        onError: (error) => this.errors.push(error),
        ...options,
        runtime: process,
      }),
      wire,
      process,
    );
  }

  async client(options?: Parameters<Stage["actor"]>[0]) {
    return (await this.actor(options)).db;
  }

  sleep(delayMs: number) {
    return this.time.sleep(delayMs);
  }

  /** All that a client sends when it has nothing to do. */
  get idleCalls() {
    return new Set(this.optional?.includes("count") ? [getControl, { kind: "count" }] : [getControl]);
  }

  /** Lets background work finish. */
  rest() {
    return this.sleep(50);
  }

  async msTaken(work: () => Promise<unknown>) {
    const startedMs = this.time.nowMs;
    await work();
    return this.time.nowMs - startedMs;
  }

  records(...spaces: (keyof typeof space)[]) {
    return collect(recordsIn(this.store, spaces));
  }

  copy() {
    return this.records("data", "heads", "meta", "notifications", "history");
  }

  /** The counter stays as it is. */
  async putBack(copy: Awaited<ReturnType<Stage["copy"]>>) {
    const removals = (await this.copy()).map((record) => ({ kind: "remove", ...record, expected: record.revision }));
    await this.store.run(namespace, [...removals, ...copy.map((record) => ({ kind: "put", ...record }))]);
  }

  async heads() {
    return (await this.records("heads")).map((record) => {
      const cell = cellOfKey(record);
      return { ...decodeHead(record.value, cell), cell };
    });
  }

  async head(row: string) {
    return (await this.heads()).find(({ cell }) => cell.row === row);
  }

  async lockedRows() {
    return (await this.heads()).filter(({ lock }) => lock).map(({ cell }) => cell.row);
  }

  async control() {
    const get = async (key: Get) => (await this.store.run(namespace, [key]))[0] as StoredRecord;
    const control = decodeControl(await get(getControl));
    if (!control.catalogueId) return control;
    const { value } = await get({ kind: "get", row: catalogueRow, column: control.catalogueId });
    return { ...control, ...decodeJson<Catalogue>(value, "catalogue") };
  }
}
