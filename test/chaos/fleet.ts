import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { waitUntil } from "../servers/programs.js";
import { bundle } from "./bundle.js";
import type { Orders } from "./client.js";
import type { Tally } from "./workload.js";

export interface ClientProcess {
  readonly name: string;
  readonly child: ChildProcess;
  readonly ended: Promise<void>;
  /** As last reported. */
  tally: Partial<Tally>;
  fate: "working" | "killed" | "dismissed";
}

const size = 3;
const stuckMs = 60_000;
let script: string | undefined;

/** The client processes of one run. */
export class Fleet {
  /** Those that have not been killed, oldest first. */
  clients: ClientProcess[] = [];
  /** One message for each client that ended unasked. */
  readonly crashes: string[] = [];
  private readonly everyone: ClientProcess[] = [];

  constructor(
    readonly orders: Omit<Orders, "number">,
    private readonly env: Record<string, string> | undefined,
  ) {
    process.on("exit", this.killAll);
  }

  /** Starts clients until the fleet is whole. */
  fill(): void {
    while (this.clients.length < size) this.clients.push(this.start());
  }

  /** The sum over all clients, dead or alive. */
  count(what: keyof Tally): number {
    return this.everyone.reduce((sum, { tally }) => sum + (tally[what] ?? 0), 0);
  }

  /** Kills clients, and waits until new ones work in their place. */
  async replace(victims: ClientProcess[]): Promise<void> {
    await this.kill(victims);
    this.fill();
    await this.awaitEveryone();
  }

  awaitEveryone(): Promise<void> {
    return this.until("every client has committed", () => this.clients.every(({ tally }) => tally.commits));
  }

  /** Slow is allowed. Only a standstill fails. */
  async awaitCommits(more: number, what: keyof Tally = "commits"): Promise<void> {
    const goal = this.count(what) + more;
    for (let seen = goal - more; seen < goal; seen = this.count(what)) {
      await this.until(`any client adds to the ${what}`, () => this.count(what) > seen);
    }
  }

  /** Once the faults are over, every client must commit again. One is then killed, and the rest must close and exit. */
  async retire(): Promise<void> {
    // Two reports' worth, since the first may tell of commits from before.
    for (let round = 0; round < 2; round++) {
      const waits = this.clients.map((client) => {
        const before = client.tally.commits;
        return this.until(`${client.name} commits again`, () => client.tally.commits !== before);
      });
      await Promise.all(waits);
    }
    await this.kill(this.clients.slice(-1));
    for (const client of this.clients) {
      client.fate = "dismissed";
      if (client.child.connected) client.child.disconnect();
    }
    await this.until("the clients exit", () => this.clients.every(({ child }) => child.exitCode === 0));
  }

  async close(): Promise<void> {
    await this.kill(this.clients);
    process.off("exit", this.killAll);
  }

  private async kill(victims: ClientProcess[]): Promise<void> {
    this.clients = this.clients.filter((client) => !victims.includes(client));
    for (const client of victims) {
      client.fate = "killed";
      client.child.kill("SIGKILL");
    }
    await Promise.all(victims.map(({ ended }) => ended));
  }

  private readonly killAll = () => void this.kill(this.clients);

  private async until(what: string, holds: () => boolean): Promise<void> {
    await waitUntil(what, () => this.crashes.length > 0 || holds(), stuckMs);
    if (this.crashes.length > 0) throw new Error("the run was cut short by a client's crash");
  }

  private start(): ClientProcess {
    script ??= bundle("client.ts");
    const number = this.everyone.length;
    // Not an argument, since any user of the machine can list those, and the URL may hold a password.
    const env = { ...process.env, ...this.env, CHAOS_ORDERS: JSON.stringify({ ...this.orders, number }) };
    const child = spawn(process.execPath, [script], { env, stdio: ["ignore", "ignore", "pipe", "ipc"] });
    const ending = Promise.all([once(child, "exit"), text(child.stderr as NodeJS.ReadableStream)]);
    const ended = ending.then(([[code, signal], stderr]) => {
      const isExpected = code === 0 ? client.fate !== "working" : client.fate === "killed" && signal === "SIGKILL";
      if (!isExpected) this.crashes.push(`${client.name} ended with ${signal ?? `status ${code}`}:\n${stderr.trim()}`);
    });
    const client: ClientProcess = { name: `client-${number}`, child, ended, tally: {}, fate: "working" };
    child.on("message", (tally: Partial<Tally>) => {
      client.tally = tally;
    });
    this.everyone.push(client);
    return client;
  }
}
