import fc from "fast-check";
import { type Database, type Reads, type Transaction, table } from "percolator-kv";
import { expect, test } from "vitest";
import { Model } from "./model.js";
import { firstOf, PassingTime } from "./passing-time.js";
import { type Program, program, type Step } from "./programs.js";
import { collect, type NewSite } from "./site.js";

const planned = new Error("planned");
const scanAll: Step[] = (["t", "t2"] as const).map((table) => ({ kind: "scan", table, range: {} }));

function unlessPlanned(error: unknown) {
  if (error !== planned) throw error;
}

async function perform(tx: Transaction, step: Step): Promise<unknown> {
  if (step.kind === "flush") return tx.flush();
  if (step.kind === "savepoint") {
    const results: unknown[] = [];
    const inside = async () => {
      for (const inner of step.steps) results.push(await perform(tx, inner));
      if (step.throws) throw planned;
    };
    await tx.savepoint(inside).catch(unlessPlanned);
    return results;
  }
  const target = table<Record<string, unknown>>(step.table);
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

async function agree(tx: Reads, model: Model, steps: Step[]) {
  for (const step of steps) expect(await perform(tx as Transaction, step), step.kind).toEqual(model.apply(step));
}

async function runProgram(clients: Database[], actions: Program["actions"], clock: PassingTime) {
  let model = new Model();
  const laterReads: (() => Promise<void>)[] = [];
  for (const { client, action } of actions) {
    const db = clients[client] as Database;
    if (action.kind === "gc") {
      await db.gc({ keepMs: 0 });
    } else if (action.kind === "hour") {
      model = model.after(clock.passHour());
    } else if (action.kind === "lone") {
      const { step } = action;
      const read = (reads: Reads | Database) => perform(reads as Transaction, step);
      const result = step.kind === "get" || step.kind === "getRow" ? read(db) : firstOf(db.watch(read));
      expect(await result, `lone ${step.kind}`).toEqual(model.apply(step));
    } else if (action.kind === "snapshot") {
      // Reading first settles any async commit, whose recovery behind a snapshot would make that restart.
      await db.transaction((tx) => agree(tx, model, scanAll));
      const [snapshot, then] = [await db.snapshot(), model];
      laterReads.push(() => agree(snapshot, then, [...action.steps, ...scanAll]));
    } else {
      const work = async (tx: Transaction) => {
        const draft = model.copy();
        await agree(tx, draft, action.steps);
        if (action.throws) throw planned;
        return draft;
      };
      model = (await db.transaction(work, action.options).catch(unlessPlanned)) ?? model;
    }
  }
  for (const read of laterReads) await read();
  await clients[0]?.transaction((tx) => agree(tx, model, scanAll));
}

export function testAgainstModel(newSite: NewSite, numRuns: number) {
  const seed = Number(process.env.SEED ?? 1);
  test(`random programs agree with a sorted map (SEED=${seed})`, async () => {
    const property = fc.asyncProperty(program, async ({ tuning, actions }) => {
      const site = newSite();
      const clock = new PassingTime();
      const client = () => site.client({ tuning, runtime: clock.runtime }, clock.of(site.store));
      const first = await client();
      // `gc` waits up to a second for other clients to renew their leases.
      const collects = actions.some(({ action }) => action.kind === "gc");
      const clients = [first, collects ? first : await client()];
      await runProgram(clients, actions, clock).finally(() => Promise.all(clients.map((db) => db.close())));
    });
    await fc.assert(property, { seed, numRuns: Number(process.env.RUNS ?? numRuns), includeErrorInReport: true });
  });
}
