import { ignore, invalid, messageOf } from "../../base/errors.js";
import { performance, sleep } from "../../base/unfaked.js";
import type { ConnectOptions } from "../contract.js";
import type { Command, Dialer } from "./connection.js";
import { closed, explain, replyCode } from "./failure.js";
import { withSource } from "./script.js";
import { type Durability, Server } from "./server.js";
import { fullAddress, parseSlots, type SlotMap } from "./slots.js";

const maxTries = 8;
const refreshGapMs = 100;

/** Takes a command to the primary of its slot. It sends again only what a server has said that it did not run. */
export class Router {
  private readonly servers = new Map<string, Server>();
  private readonly layouts = new Map<string, boolean>();
  /** Absent for a single server. */
  private map: SlotMap | undefined;
  readonly seed: string;
  private nextRefreshMs = 0;
  private refreshes = 0;
  private isClosed = false;

  constructor(readonly dialer: Dialer) {
    this.seed = dialer.seeds[0] ?? "";
  }

  /** Finds every primary and checks it. Gives their number, or `undefined` for a single server. */
  async survey(layoutKey: string, { durability, create }: ConnectOptions): Promise<number | undefined> {
    this.layouts.set(layoutKey, create || this.layouts.get(layoutKey) === true);
    const known = new Set([...(this.map?.nodes ?? []), ...this.dialer.seeds]);
    this.map = await Promise.any([...known].map((address) => this.askForMap(address))).catch((all: AggregateError) => {
      throw all.errors[0] ?? explain("it has no known node", "the cluster client");
    });
    if (this.map && !this.dialer.reachesCluster) {
      throw invalid(`${this.seed} is a node of a cluster. Pass its URL, or a client from createCluster.`);
    }
    const primaries = this.map?.primaries ?? [this.seed];
    await Promise.all(primaries.map((address) => this.at(address, (server) => server.check(durability))));
    this.dropUnused();
    return this.map?.primaries.length;
  }

  /** A command that only reads, which a replica would answer too, names its hash as `readKey`. */
  async send(slot: number, first: Command, durability: Durability, readKey?: string): Promise<unknown> {
    let command = first;
    let importer: string | undefined;
    for (let tries = 1; ; tries++) {
      const address = importer ?? this.map?.owners[slot] ?? this.seed;
      try {
        return await this.server(address).send(command, durability, importer !== undefined, readKey);
      } catch (error) {
        const code = tries < maxTries ? replyCode(error) : undefined;
        if (code === "NOSCRIPT") {
          command = withSource(command);
        } else if (code === "ASK") {
          importer = redirection(error, address);
        } else if (code === "MOVED" && this.map) {
          importer = undefined;
          this.map.owners[slot] = redirection(error, address);
        } else if (code === "TRYAGAIN") {
          // One of a bucket's two keys has moved, and the other is about to.
          importer = undefined;
          await sleep(2 * tries);
        } else {
          // A former primary. Its name may by now lead to the new one.
          if (code === "READONLY") this.servers.get(address)?.close();
          this.refreshWithout(address);
          throw explain(error, address);
        }
      }
    }
  }

  /** Whether the slot's primary runs this command, which names no key, for our user. */
  allows(slot: number, command: Command): Promise<boolean> {
    return this.at(this.map?.owners[slot] ?? this.seed, (server) => server.allows(command));
  }

  close(): void {
    this.isClosed = true;
    for (const server of this.servers.values()) server.close(closed());
    this.servers.clear();
  }

  private server(address: string): Server {
    let server = this.servers.get(address);
    if (server) return server;
    if (this.isClosed) throw closed();
    server = new Server(address, this.dialer, this.layouts);
    this.servers.set(address, server);
    return server;
  }

  private async at<T>(address: string, ask: (server: Server) => Promise<T>): Promise<T> {
    try {
      return await ask(this.server(address));
    } catch (error) {
      throw explain(error, address);
    }
  }

  private async askForMap(address: string): Promise<SlotMap | undefined> {
    const reply = await this.at(address, (server) => server.slots());
    return reply === undefined ? undefined : parseSlots(reply, address);
  }

  /** A primary that has failed cannot say who took over, so the other nodes are asked in turn, in the background. */
  private refreshWithout(failed: string): void {
    if (!this.map || performance.now() < this.nextRefreshMs) return;
    const others = [...new Set([...this.map.nodes, ...this.dialer.seeds])].filter((address) => address !== failed);
    this.nextRefreshMs = performance.now() + refreshGapMs;
    this.askForMap(others[this.refreshes++ % others.length] ?? failed).then((map) => {
      // A node that was reset or has left the cluster knows no slots.
      if (!map?.primaries.length) return;
      this.map = map;
      this.dropUnused();
    }, ignore);
  }

  private dropUnused(): void {
    for (const [address, server] of this.servers) {
      if (!this.map || this.map.primaries.includes(address) || !server.idle) continue;
      server.close();
      this.servers.delete(address);
    }
  }
}

function redirection(error: unknown, asked: string): string {
  return fullAddress(messageOf(error).split(" ")[2] ?? "", asked);
}
