import type { Database, ListOptions, Reads, Table, Transaction } from "../../src/index.js";
import { hasDuplicate, hitsOf, indexes } from "../suite/index-model.js";
import type { Listing } from "../suite/index-programs.js";
import type { Client } from "./client.js";
import type { IndexedAction, RowChange } from "./indexed-actions.js";
import { checkListing } from "./inspections.js";
import { type Fate, runInManner } from "./runs.js";
import type { Manner, Settings } from "./scenario.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

type Action = IndexedAction<Manner>;

export function declared({ indexes: names }: Settings): Partial<typeof indexes> {
  return Object.fromEntries(Object.entries(indexes).filter(([name]) => names?.includes(name) ?? true));
}

/** Declared indexes. Each that can be read agrees with the rows, and a build loses no acknowledged commit. */
export class IndexedRows {
  /** Of each run that wrote, by the row of its receipt. */
  private readonly fates: Fate[] = [];
  private readonly used = new Set<string>();
  private readonly built = new Set<string>();
  private readonly dropped = new Set<string>();

  private readonly indexes: Partial<typeof indexes>;

  constructor(private readonly world: World) {
    this.indexes = declared(world.settings);
  }

  async act(client: Client, action: Action, signal?: AbortSignal): Promise<unknown> {
    const { db } = client;
    const table = this.world.library.table(action.table, { indexes: this.indexes });
    this.used.add(table.name);
    switch (action.kind) {
      case "writeRows":
        return this.write(client, table, action, signal);
      case "buildIndexes":
        return this.build(db, table, signal);
      case "drop":
        this.dropped.add(table.name);
        return action.index ? db.dropIndex(table, action.index, { signal }) : db.dropTable(table, { signal });
      case "readPages": {
        if (action.lists) await checkListing(this.world, db, "indexes");
        if (!action.old) return db.transaction((tx) => this.compare(tx, table));
        const snapshot = await db.snapshot();
        return client.process
          .sleep(action.waitMs)
          .then(() => this.compare(snapshot, table))
          .finally(() => snapshot.close());
      }
    }
  }

  /** Once the faults have stopped. */
  async check(db: Database): Promise<void> {
    const { world } = this;
    const { library } = world;
    if (this.used.size === 0) return;
    // A build cannot fail on it.
    const plain = Object.keys(this.indexes).find((name) => name !== "byU");
    for (const name of this.used) {
      const table = library.table(name, { indexes: this.indexes });
      const ready = (await library.listIndexes(db, name)).filter(({ state }) => state === "ready");
      if (this.built.has(name) && !this.dropped.has(name) && ready.length < Object.keys(this.indexes).length)
        world.violate("index", `${name} lost an index that was built`);
      // Reading completes what a crash has left, so that the rows stay as they are from here on.
      const rows = await db.transaction((tx) => rowsOf(tx, table));
      if ((await this.build(db, table)) === ("byU" in this.indexes && hasDuplicate(rows)))
        world.violate("index", `the build of ${name} misjudged its rows`);
      await db.transaction((tx) => this.compare(tx, table));
      if (!plain) continue;
      const [{ rows: first }, found] = [
        await db.list(table, { index: plain, prefix: [1] }),
        await db.find(table, plain, [1]),
      ];
      if (first[0]?.row !== found?.row) world.violate("index", `find and list differ on ${name}`);
    }
    const receipts = await db.transaction((tx) => rowsOf(tx, this.receipts));
    for (const [at, { acknowledged, failed }] of this.fates.entries()) {
      const isThere = receipts.has(library.key(at));
      if (isThere ? failed : acknowledged < Infinity) world.violate("index", `write ${at} is not as it was reported`);
    }
    for (const row of receipts.keys())
      if (!this.fates[library.parseKey(row)[0] as number]) world.violate("index", "a stray receipt");
    for (const { table, state } of await library.listIndexes(db))
      if (state === "building") world.violate("index", `an index of ${table} is half built`);
    for (const message of (await library.check(db)).messages) world.violate("index", message);
    const last = library.table([...this.used].at(-1) as string);
    const hadIndex = !plain || (await db.dropIndex(last, plain));
    await db.dropTable(last);
    const left = [...(await db.list(last)).rows, ...(await library.listIndexes(db, last.name))];
    if (!hadIndex || left.length > 0) world.violate("index", `the drop of ${last.name} left ${JSON.stringify(left)}`);
  }

  private get receipts(): Table {
    return this.world.library.table("members");
  }

  private async write(client: Client, table: Table, action: Action & { kind: "writeRows" }, signal?: AbortSignal) {
    const { world } = this;
    let { waitMs } = action;
    const body = async (tx: Transaction, fate: Fate) => {
      // Its snapshot grows old, while its client hears the news.
      if (waitMs > 0) {
        await tx.get(this.receipts, "", "before");
        await client.process.sleep(waitMs);
        waitMs = 0;
        await tx.get(this.receipts, "", "after");
      }
      for (const change of action.changes) await apply(tx, table, change);
      tx.set(this.receipts, world.library.key(this.fates.push(fate) - 1), "done", true);
      if (action.reads) await this.compare(tx, table);
    };
    await runInManner(world, client, action.manner, signal, body).catch((error) => {
      if (!(error instanceof world.library.DuplicateKeyError)) throw error;
    });
  }

  /** False if the rows broke the unique index, or it was dropped meanwhile. */
  private async build(db: Database, table: Table, signal?: AbortSignal): Promise<boolean> {
    try {
      await db.ensureIndexes(table, { signal });
      this.built.add(table.name);
      return true;
    } catch (error) {
      if (error instanceof this.world.library.DuplicateKeyError || /was dropped while/.test(String(error)))
        return false;
      throw error;
    }
  }

  private async compare(reads: Reads, table: Table): Promise<void> {
    const wasBuilt = this.built.has(table.name);
    let rows: Awaited<ReturnType<typeof rowsOf>> | undefined;
    // An index comes first, when the client may have missed the news of it.
    for (const index of [...Object.keys(this.indexes), undefined]) {
      const listing = {
        index,
        limit: this.world.random.pick([1, 2, 2]),
        reverse: this.world.random.chance(0.5),
        ...(this.world.random.chance(0.25) && {
          [this.world.random.pick(["prefix", "start", "end"])]: index ? [this.world.random.integer(1, 3)] : "y",
        }),
      } as Listing;
      const hits = await allPages(reads, table, listing as ListOptions).catch((error) => {
        if (!/is not built/.test(String(error)) || (wasBuilt && !this.dropped.has(table.name))) throw error;
      });
      rows ??= await rowsOf(reads, table);
      const [found, wanted] = [hits, hitsOf(rows, listing)].map((each) => JSON.stringify(each));
      if (hits && found !== wanted)
        this.world.violate("index", `${index} of ${table.name} gave ${found}, not ${wanted}`);
    }
  }
}

async function apply(tx: Transaction, table: Table, { row, columns, flush }: RowChange): Promise<void> {
  if (!columns) await tx.deleteRow(table, row);
  for (const [column, value] of Object.entries(columns ?? {})) {
    if (value === undefined) tx.delete(table, row, column);
    else tx.set(table, row, column, value);
  }
  if (flush) await tx.flush();
}

async function rowsOf(reads: Reads, table: Table) {
  const rows = new Map<string, Record<string, unknown>>();
  for (const { row, column, value } of await collect(reads.scan(table)))
    rows.set(row, { ...rows.get(row), [column]: value });
  return rows;
}

async function allPages(reads: Reads, table: Table, options: ListOptions): Promise<unknown[]> {
  const { rows, cursor } = await reads.list(table, options);
  return cursor ? [...rows, ...(await allPages(reads, table, { ...options, cursor }))] : rows;
}
