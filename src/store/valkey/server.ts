import { ignore } from "../../base/errors.js";
import { atMost, systemRuntime } from "../../base/runtime.js";
import { performance } from "../../base/unfaked.js";
import type { ConnectOptions } from "../contract.js";
import { settingsLastMs } from "../settings.js";
import { askIfAllowed } from "./ask.js";
import { type Command, Connection, type Dialer } from "./connection.js";
import type { Layouts } from "./failover.js";
import { fileUnwritten, replyCode, unsafe } from "./failure.js";
import { type Findings, inspect, refusal, withClusterFailover } from "./inspect.js";

export type Durability = ConnectOptions["durability"];

/** A batch is as slow as its slowest shard, so one that has gone silent is not waited for in full again. */
const suspectWaitMs = 100;

interface Inspected {
  readonly connection: Connection;
  readonly findings: Findings;
  untilMs: number;
}

/** One server. It is connected when needed, and no command reaches it before its settings have been inspected. */
export class Server {
  private connection: Connection | undefined;
  private inspected: Inspected | undefined;
  private inspecting: Promise<Inspected> | undefined;
  private suspect = false;

  constructor(
    readonly address: string,
    private readonly dialer: Dialer,
    private readonly layouts: Layouts,
  ) {}

  get idle(): boolean {
    return this.connection?.idle ?? true;
  }

  async send(command: Command, durability: Durability, asking: boolean, readKey?: string): Promise<unknown> {
    const { connection, findings } = this.current() ?? (await this.reinspect());
    if (findings.replica) {
      // A failover, which the caller can wait out. The next connection looks the server's name up again.
      connection.close();
      throw new Error("it has become a replica");
    }
    this.approve(findings, durability);
    if (asking) return connection.sendAsking(command);
    // A cluster's former primary redirects its clients.
    if (readKey === undefined || findings.clustered) return connection.send(command);
    return readAtPrimary(connection, command, readKey);
  }

  /** Refuses a server that cannot keep the promise. */
  async check(durability: Durability): Promise<void> {
    // An inspection that is under way may have passed over the namespace that is being opened.
    await this.inspecting?.catch(ignore);
    const { connection, findings } = await this.reinspect();
    // A cluster's failover is judged only here. Resharding turns an emptied shard into a replica, which must not stop
    // open clients.
    this.approve(durability === "verify" ? await withClusterFailover(connection, findings) : findings, durability);
  }

  /** The reply to CLUSTER SLOTS, or `undefined` from a single server. Any node may answer, whatever its settings. */
  async slots(): Promise<unknown> {
    const { connection, findings } = this.current() ?? (await this.reinspect());
    return findings.clustered ? connection.send(["CLUSTER", "SLOTS"]) : undefined;
  }

  async allows(command: Command): Promise<boolean> {
    const { connection } = this.current() ?? (await this.reinspect());
    return (await askIfAllowed(connection, command)) !== undefined;
  }

  close(reason?: Error): void {
    this.connection?.close(reason);
  }

  private current(): Inspected | undefined {
    const { inspected } = this;
    return inspected?.connection.usable && performance.now() < inspected.untilMs ? inspected : undefined;
  }

  private async reinspect(): Promise<Inspected> {
    this.inspecting ??= this.connectAndInspect().finally(() => {
      this.inspecting = undefined;
    });
    const { inspecting } = this;
    if (this.suspect) await atMost(systemRuntime, suspectWaitMs, inspecting);
    if (this.suspect) throw new Error("it has stopped answering");
    return inspecting;
  }

  private async connectAndInspect(): Promise<Inspected> {
    if (!this.connection?.usable) {
      this.connection?.close();
      this.connection = new Connection(this.dialer.dial(this.address), () => {
        this.suspect = true;
      });
    }
    const { connection } = this;
    await connection.opened;
    const before = this.inspected?.connection === connection ? this.inspected.findings : undefined;
    const findings = await inspect(connection, this.layouts, before);
    this.suspect = false;
    this.inspected = { connection, findings, untilMs: performance.now() + settingsLastMs };
    return this.inspected;
  }

  private approve(findings: Findings, durability: Durability): void {
    const reason = refusal(findings, durability);
    if (reason === undefined && (findings.wholeFile || durability === "trust")) return;
    // So that a fix counts at once.
    if (this.inspected) this.inspected.untilMs = 0;
    throw reason === undefined ? fileUnwritten(this.address) : unsafe(this.address, reason);
  }
}

/** `FAILOVER` leaves clients connected to a replica, whose reads lag. It refuses this write, which finds nothing to change. */
async function readAtPrimary(connection: Connection, read: Command, key: string): Promise<unknown> {
  try {
    return (await Promise.all([connection.send(read), connection.send(["HDEL", key, "none"])]))[0];
  } catch (error) {
    if (!/^(NOREPLICAS|MISCONF)$/.test(replyCode(error))) throw error;
  }
  // A primary that takes no writes can still be read. But a replica that cannot save gives the same answer as one.
  // It may have been promoted since, so the read is made again, with its role on both sides.
  const role: Command = ["INFO", "replication"];
  const [before, reply, after] = await Promise.all([role, read, role].map((command) => connection.send(command)));
  if ([before, after].every((info) => /^role:master/m.test(String(info)))) return reply;
  throw new Error("it has become a replica");
}
