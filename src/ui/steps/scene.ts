import type { Database } from "../../api/database.js";
import { open } from "../../api/open.js";
import { ignore } from "../../base/errors.js";
import { cellAt } from "../../encoding/cell.js";
import { demoNamespace } from "../../io/telemetry.js";
import { memoryStore } from "../../store/memory/index.js";
import { table } from "../../transaction/table.js";
import type { ActorView, LogEntry, PaperCell, Role, Walkthrough } from "../wire.js";
import { Actor } from "./actor.js";
import { StoppedClock } from "./clock.js";
import { paperCell } from "./paper-cell.js";

const accounts = table<{ balance: number }>("accounts");
const lockTtlMs = 600_000;
/** Long enough that a reader asks the primary at once, instead of waiting for a fresh lock to go. */
const stepMs = 100;
/** Enough for any client that is not waiting for a lock. */
const maxRunSteps = 24;
const keptEntries = 200;

async function pay(db: Database, from: string, to: string, amount: number): Promise<string> {
  const tx = await db.begin();
  const [payer = 0, payee = 0] = await Promise.all([from, to].map((row) => tx.get(accounts, row, "balance")));
  tx.set(accounts, from, "balance", payer - amount);
  tx.set(accounts, to, "balance", payee + amount);
  return `Tells its caller: committed at ${(await tx.commit()).commitTs}.`;
}

async function read(db: Database): Promise<string> {
  const snapshot = await db.snapshot();
  // The secondary comes first, so that the reader has to follow its lock to the primary.
  const li = (await snapshot.get(accounts, "li", "balance")) ?? 0;
  const wang = (await snapshot.get(accounts, "wang", "balance")) ?? 0;
  await snapshot.close();
  return `Sees wang ${wang} and li ${li}: ${wang + li} in all.`;
}

const scripts: Record<Role, (db: Database) => Promise<string>> = {
  transfer: (db) => pay(db, "wang", "li", 30),
  reader: read,
  rival: (db) => pay(db, "li", "wang", 5),
};

/** Two accounts on scratch data, and up to three clients that move only when they are told to. */
export class Scene {
  private readonly store = memoryStore();
  private readonly clock = new StoppedClock();
  private readonly options = {
    namespace: `${demoNamespace}steps`,
    runtime: this.clock,
    lockTtlMs,
    timeoutMs: Infinity,
    commit: "two-phase",
    isolation: "snapshot",
  } as const;
  private readonly actors: Partial<Record<Role, Actor>> = {};
  private readonly log: LogEntry[] = [];
  private readonly db = open(this.store, this.options);
  private turn: Promise<unknown> = Promise.resolve();

  static async open(): Promise<Scene> {
    const scene = new Scene();
    await (await scene.db).transaction((tx) => {
      tx.set(accounts, "wang", "balance", 100);
      tx.set(accounts, "li", "balance", 50);
    });
    await scene.clock.settle();
    await scene.act("transfer", "start");
    return scene;
  }

  view(): Promise<Walkthrough> {
    return this.inTurn(ignore);
  }

  /** An action that makes no sense in the client's state does nothing. */
  act(role: Role, action: "start" | "step" | "run" | "crash"): Promise<Walkthrough> {
    return this.inTurn(() => {
      const actor = this.actors[role];
      if (!actor?.isRunning) return action === "start" ? this.start(role) : undefined;
      if (action === "crash") return actor.crash();
      return action === "start" ? undefined : this.advance(actor, action === "run" ? maxRunSteps : 1);
    });
  }

  expire(): Promise<Walkthrough> {
    return this.inTurn(() => {
      this.clock.nowMs += lockTtlMs;
      this.note({ who: "clock", text: "A lock's time to live passes with no heartbeat. Standing locks have expired." });
    });
  }

  private start(role: Role): Promise<void> {
    const actor = new Actor(this.store, this.options, (note) => this.note({ who: role, ...note }));
    this.actors[role] = actor;
    return actor.start(scripts[role]);
  }

  private async advance(actor: Actor, steps: number): Promise<void> {
    for (let taken = 0; taken < steps && actor.isRunning; taken++) {
      this.clock.nowMs += stepMs;
      await actor.step();
    }
  }

  private note(entry: LogEntry): void {
    const last = this.log.at(-1);
    if (entry.looks && last?.looks && last.who === entry.who)
      this.log[this.log.length - 1] = { ...last, looks: last.looks + 1 };
    else if (this.log.push(entry) > keptEntries) this.log.shift();
  }

  private inTurn(action: () => Promise<void> | void): Promise<Walkthrough> {
    const done = this.turn.then(action).then(() => this.describe());
    this.turn = done.catch(ignore);
    return done;
  }

  private async describe(): Promise<Walkthrough> {
    await this.clock.settle();
    const db = await this.db;
    const cells: PaperCell[] = await Promise.all(
      ["wang", "li"].map((row) => paperCell(db, cellAt(accounts.name, row, "balance"))),
    );
    const viewOf = async (role: Role): Promise<ActorView> =>
      this.actors[role]?.view() ?? { state: "idle", status: "Not started." };
    const actors = { transfer: await viewOf("transfer"), reader: await viewOf("reader"), rival: await viewOf("rival") };
    return { cells, actors, log: [...this.log] };
  }
}
