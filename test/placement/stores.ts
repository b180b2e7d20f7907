import { type Database, type OpenOptions, open, type Reads, type Transaction, table } from "percolator-kv";
import { expect } from "vitest";
import { Process } from "../hazards/process.js";
import { Actor, type Stage } from "../hazards/stage.js";
import { Wire } from "../hazards/wire.js";
import { accounts } from "../suite/site.js";

export const orders = table<Record<string, number>>("orders");

const started = new WeakMap<Stage["time"], number>();

/** A client of `home` that has begun to open. `wireTo` gives its own way to each store. */
export function starting(home: Stage, stages: Record<string, Stage>, options: OpenOptions = {}) {
  started.set(home.time, (started.get(home.time) ?? 100) + 1);
  const process = new Process(home.time, started.get(home.time) as number);
  const wires = new Map<Stage, Wire>();
  const wireTo = (stage: Stage) => {
    const { store, time, traps, ordered, optional } = stage;
    if (!wires.has(stage))
      wires.set(stage, new Wire({ store, time, process, traps, ordered, optional, roundTripMs: 1 }));
    return wires.get(stage) as Wire;
  };
  const place = Object.fromEntries(Object.entries(stages).map(([name, stage]) => [name, wireTo(stage)]));
  const onError = (error: Error) => home.errors.push(error);
  const opening = open(wireTo(home), { retentionMs: Infinity, onError, ...options, place, runtime: process });
  opening.catch(() => {});
  return { opening, wireTo, process };
}

export async function placed(home: Stage, stages: Record<string, Stage>, options?: OpenOptions) {
  const { opening, wireTo, process } = starting(home, stages, options);
  const db = await opening;
  return { db, wireTo, process, at: (stage: Stage) => new Actor(db, wireTo(stage), process) };
}

/** The order is the primary, unless it is told otherwise. */
export function buy(tx: Transaction, amount: number, primary: "order" | "account" = "order") {
  if (primary === "account") tx.set(accounts, "wang", "balance", 100 - amount);
  tx.set(orders, "o1", "amount", amount);
  tx.set(accounts, "wang", "balance", 100 - amount);
}

export const amount = (reads: Reads) => reads.get(orders, "o1", "amount");

export const both = (db: Database) =>
  db.transaction((tx) => Promise.all([tx.get(accounts, "wang", "balance"), amount(tx)]));

/** Matches a refusal that names the table. */
export const naming = (name: string, code = "INVALID_ARGUMENT") => ({
  code,
  message: expect.stringContaining(`"${name}"`),
});
