import { type Catalogue, decodeControl } from "../../src/encoding/control-record.js";
import { catalogueRow, controlKey } from "../../src/encoding/keys.js";
import { decodeJson } from "../../src/encoding/record.js";
import type { Database, Reads } from "../../src/index.js";
import type { StoredRecord } from "../../src/store/contract.js";
import type { Client } from "./client.js";
import type { Action } from "./scenario.js";
import { collect } from "./tables.js";
import { addCounts, type World } from "./world.js";

const namespace = "places";

/** One transaction's two cells, which have its name as their row. */
interface Pair {
  name: string;
  tables: string[];
  fate: "open" | "committed" | "failed";
}

interface Opened {
  db: Database;
  /** The tables in its map. */
  tables: string[];
}

const storeOf = (table: string) => (table === "away" || /[02468]$/.test(table) ? "a" : "b");
const isRefusal = (error: unknown) => (error as { code?: string }).code === "INVALID_ARGUMENT";

/** A database of its own, whose tables are placed while its clients write and read pairs of cells across stores. */
export class Places {
  private readonly pairs: Pair[] = [];
  private readonly current = new Map<Client, Opened>();
  private readonly opened = new Map<Client, Database[]>();

  constructor(private readonly world: World) {}

  /** Opens with the map as it is now, and perhaps one more table. */
  async join(client: Client, added = "away"): Promise<Opened> {
    for (;;) {
      const tables = [...new Set([...this.placedTables(), "away", added])];
      try {
        const db = await client.connect(namespace, Object.fromEntries(tables.map((table) => [table, storeOf(table)])));
        this.opened.set(client, [...(this.opened.get(client) ?? []), db]);
        if (client.gone) await db.close();
        this.current.set(client, { db, tables });
        return { db, tables };
      } catch (error) {
        if (!isRefusal(error) || !this.lacksTable(tables)) throw error;
      }
    }
  }

  async leave(client: Client): Promise<void> {
    await Promise.all((this.opened.get(client) ?? []).map((db) => db.close()));
  }

  async place(client: Client, { table, wrong }: Action & { kind: "place" }): Promise<void> {
    if (wrong) return this.openWrongly(client, wrong);
    try {
      await this.join(client, table);
      addCounts(this.world.counts, { "tables placed": 1 });
    } catch (error) {
      const mayHoldData = this.pairs.some(({ tables }) => tables.includes(table));
      if (!isRefusal(error) || !mayHoldData) throw error;
      addCounts(this.world.counts, { "moves refused": 1 });
    }
  }

  write(name: string, client: Client, { tables, manner, reopens }: Action & { kind: "pair" }): Promise<void> {
    const commit = manner.async ? "async" : manner.twoPhase ? "two-phase" : "auto";
    return this.using(client, reopens, async (db) => {
      const pair: Pair = { name, tables, fate: "open" };
      this.pairs.push(pair);
      try {
        await db.transaction(
          (tx) => {
            for (const table of tables) tx.set(this.world.library.table(table), name, "", name);
          },
          { commit },
        );
        if (!client.link.cut) pair.fate = "committed";
      } catch (error) {
        if (!client.link.cut && (error as { code?: string }).code !== "COMMIT_UNKNOWN") pair.fate = "failed";
        throw error;
      }
    });
  }

  /** With `half`, it reads only the cells that every map can reach, and so goes on where the others are refused. */
  read(client: Client, { half, collects, reopens }: Action & { kind: "readPairs" }): Promise<void> {
    return this.using(client, reopens, async (db) => {
      if (collects) return db.gc({ keepMs: 0 });
      await this.judge(db, this.pairs.slice(-3), half);
    });
  }

  /** Once the faults have stopped. */
  async check(last: Client): Promise<void> {
    const { db } = await this.join(last);
    await this.judge(db, this.pairs, false);
    const { messages } = await this.world.library.check(db);
    for (const message of messages) this.world.violate("admin", message);
  }

  private async judge(db: Database, pairs: Pair[], half: boolean): Promise<void> {
    const { world } = this;
    const has = async (reads: Reads, name: string, row: string) => {
      const table = world.library.table(name);
      if (row.endsWith("0")) return (await collect(reads.scanRow(table, row))).length > 0;
      return (await reads.get(table, row, "")) !== undefined;
    };
    const fates = pairs.map(({ fate }) => fate);
    const reached = ({ tables }: Pair) => tables.filter((table) => !half || !table.startsWith("late"));
    const seen = await db.transaction((tx) =>
      Promise.all(pairs.map((pair) => Promise.all(reached(pair).map((table) => has(tx, table, pair.name))))),
    );
    for (const [at, pair] of pairs.entries()) {
      const [some, all] = [seen[at].includes(true), !seen[at].includes(false)];
      const isWrong = (some && !all) || (fates[at] === "committed" && !all) || (pair.fate === "failed" && some);
      if (isWrong) world.violate("placement", `${pair.name} is ${fates[at]}, and ${reached(pair)} show ${seen[at]}`);
      else if (some) pair.fate = "committed";
    }
  }

  /** A client is refused only if its map is out of date. */
  private async using(client: Client, reopens: boolean, work: (db: Database) => Promise<void>): Promise<void> {
    const known = this.current.get(client) as Opened;
    const { db, tables } = reopens && this.lacksTable(known.tables) ? await this.join(client) : known;
    try {
      await work(db);
    } catch (error) {
      if (!isRefusal(error) || !this.lacksTable(tables)) throw error;
      addCounts(this.world.counts, { "old maps refused": 1 });
    }
  }

  /** It may open while the store is down, but must never read. */
  private async openWrongly(client: Client, wrong: "missing" | "empty"): Promise<void> {
    const place = Object.fromEntries(this.placedTables().map((table) => [table, storeOf(table)]));
    if (wrong === "missing") delete place.away;
    else place.away = "empty";
    let db: Database | undefined;
    try {
      db = await client.connect(namespace, place);
      await db.transaction((tx) => tx.get(this.world.library.table("away"), "", ""));
      this.world.violate("placement", `${client.name} read a table whose store was ${wrong}`);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      addCounts(this.world.counts, { "wrong maps refused": 1 });
    } finally {
      await db?.close();
    }
  }

  private lacksTable(tables: string[]): boolean {
    return this.placedTables().some((table) => !tables.includes(table));
  }

  private placedTables(): string[] {
    const get = (key: typeof controlKey) =>
      this.world.storeOf(namespace).apply({ kind: "get", ...key }) as StoredRecord;
    const control = get(controlKey);
    const column = control && decodeControl(control).catalogueId;
    if (!column) return [];
    const { placements } = decodeJson<Catalogue>(get({ row: catalogueRow, column }).value, "catalogue");
    return placements.map(({ table }) => table);
  }
}
