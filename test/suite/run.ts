import assert from "node:assert/strict";
import type { Database, Reads, Table, Transaction } from "../../src/index.js";
import { collect } from "./collect.js";
import { Model } from "./model.js";
import { firstOf } from "./passing-time.js";
import type { Program, Step } from "./programs.js";

/** The simulator runs these programs too, on its own copy of the library. */
type TableNamed = (name: string) => Table;

const planned = new Error("planned");
const scanAll: Step[] = (["t", "t2"] as const).map((table) => ({ kind: "scan", table, range: {} }));

function unlessPlanned(error: unknown) {
  if (error !== planned) throw error;
}

async function perform(table: TableNamed, tx: Transaction, step: Step): Promise<unknown> {
  if (step.kind === "flush") return tx.flush();
  if (step.kind === "savepoint") {
    const results: unknown[] = [];
    const inside = async () => {
      for (const inner of step.steps) results.push(await perform(table, tx, inner));
      if (step.throws) throw planned;
    };
    await tx.savepoint(inside).catch(unlessPlanned);
    return results;
  }
  const target = table(step.table);
  switch (step.kind) {
    case "get":
    case "getForUpdate":
    case "delete":
      return tx[step.kind](target, step.row, step.column);
    case "getRow":
    case "deleteRow":
      return tx[step.kind](target, step.row);
    case "scan":
      return collect(tx.scan(target, step.range));
    case "scanRow":
      return collect(tx.scanRow(target, step.row, step.range));
    case "set":
      return tx.set(target, step.row, step.column, step.value, { ttlMs: step.ttlMs });
    case "setRow":
      return tx.setRow(target, step.row, step.columns, { ttlMs: step.ttlMs });
  }
}

async function agree(table: TableNamed, tx: Reads, model: Model, steps: Step[]) {
  for (const step of steps) assert.deepEqual(await perform(table, tx as Transaction, step), model.apply(step));
}

/** `passHour` gives the milliseconds that it let pass. */
export async function runProgram(
  table: TableNamed,
  clients: Database[],
  actions: Program["actions"],
  passHour: () => number,
) {
  let model = new Model();
  const laterReads: (() => Promise<void>)[] = [];
  for (const { client, action } of actions) {
    const db = clients[client] as Database;
    if (action.kind === "gc") {
      await db.gc({ keepMs: 0 });
    } else if (action.kind === "hour") {
      model = model.after(passHour());
    } else if (action.kind === "lone") {
      const { step } = action;
      const read = (reads: Reads | Database) => perform(table, reads as Transaction, step);
      const result = step.kind === "get" || step.kind === "getRow" ? read(db) : firstOf(db.watch(read));
      assert.deepEqual(await result, model.apply(step));
    } else if (action.kind === "snapshot") {
      // Reading first settles any async commit, whose recovery behind a snapshot would make that restart.
      await db.transaction((tx) => agree(table, tx, model, scanAll));
      const [snapshot, then] = [await db.snapshot(), model];
      laterReads.push(() => agree(table, snapshot, then, [...action.steps, ...scanAll]));
    } else {
      const work = async (tx: Transaction) => {
        const draft = model.copy();
        await agree(table, tx, draft, action.steps);
        if (action.throws) throw planned;
        return draft;
      };
      model = (await db.transaction(work, action.options).catch(unlessPlanned)) ?? model;
    }
  }
  for (const read of laterReads) await read();
  await clients[0]?.transaction((tx) => agree(table, tx, model, scanAll));
}
