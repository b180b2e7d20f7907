import { createClient } from "redis";
import {
  condaInstall,
  freePort,
  hasProgram,
  scratchFolder,
  startProgram,
  type TestServer,
  waitUntil,
} from "./programs.js";

/** Set VALKEY_SERVER=redis-server to run the same tests on Redis. */
export const valkeyProgram = process.env.VALKEY_SERVER ?? "valkey-server";
const slotCount = 16_384;

export function hasValkey() {
  return valkeyProgram.startsWith("/") || hasProgram(valkeyProgram, condaInstall(valkeyProgram));
}

export interface ValkeyServer extends TestServer {
  port: number;
  /** Sends one command on a connection of its own. */
  command(...args: (string | number)[]): Promise<unknown>;
  /** SIGKILL. The data stays on disk. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it on the same port and data. `extraArgs` last until the next restart. */
  restart(extraArgs?: string[]): Promise<void>;
  /** SIGSTOP: connections stay open, and nothing is answered until `resume`. */
  pause(): void;
  resume(): void;
}

/** One durable server. `extraArgs` override its settings, such as `["--appendonly", "no"]`. */
export async function startValkey(extraArgs: string[] = []): Promise<ValkeyServer> {
  const port = await freePort();
  const args = [
    ...["--port", `${port}`, "--bind", "127.0.0.1", "--dir", scratchFolder(), "--save", ""],
    ...["--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0", ...extraArgs],
  ];
  let running = await startProgram(valkeyProgram, args, port);
  const server: ValkeyServer = {
    url: `valkey://127.0.0.1:${port}`,
    port,
    async command(...command) {
      const client = createClient({ RESP: 2, socket: { host: "127.0.0.1", port, reconnectStrategy: false } });
      await client.on("error", () => {}).connect();
      return client.sendCommand(command.map(String)).finally(() => client.destroy());
    },
    kill: () => running.kill(),
    stop: () => running.kill(),
    async restart(moreArgs = []) {
      await running.kill();
      running = await startProgram(valkeyProgram, [...args, ...moreArgs], port);
    },
    pause: () => void running.child.kill("SIGSTOP"),
    resume: () => void running.child.kill("SIGCONT"),
  };
  await waitUntil("the server has loaded", async () => {
    return !String(await server.command("PING").catch(String)).includes("LOADING");
  });
  return server;
}

export interface ValkeyNode extends ValkeyServer {
  id: string;
  busPort: number;
}

export interface ValkeyCluster extends TestServer {
  nodes: ValkeyNode[];
  /** Starts one more node, which joins with no slots. */
  addNode(extraArgs?: string[]): Promise<ValkeyNode>;
  /** The slots that hold keys. Only these are worth migrating. */
  usedSlots(): Promise<number[]>;
  ownerOf(slot: number): Promise<ValkeyNode>;
  /** Moves a slot key by key, by default to the next node. `afterStep` runs at each stage in between. */
  migrateSlot(slot: number, target?: ValkeyNode, afterStep?: () => Promise<unknown>): Promise<void>;
  /** Waits until every node serves and knows all the others. */
  healthy(): Promise<void>;
}

/** Three durable shards with no replicas. */
export async function startValkeyCluster(extraArgs: string[] = []): Promise<ValkeyCluster> {
  const nodes = await Promise.all([0, 1, 2].map(() => startNode(extraArgs)));
  for (const [at, node] of nodes.entries()) {
    const [first, next] = [at, at + 1].map((edge) => Math.round((edge * slotCount) / nodes.length));
    await node.command("CLUSTER", "ADDSLOTSRANGE", first, next - 1);
    await node.command("CLUSTER", "SET-CONFIG-EPOCH", at + 1);
  }
  for (const [at, node] of nodes.entries()) await meet(node, nodes.slice(0, at));
  await healthy(nodes);
  return {
    url: nodes[0].url,
    nodes,
    async addNode(moreArgs = []) {
      const node = await startNode([...extraArgs, ...moreArgs]);
      await meet(node, nodes);
      nodes.push(node);
      await healthy(nodes);
      return node;
    },
    async usedSlots() {
      const keys = (await Promise.all(nodes.map((node) => node.command("KEYS", "*")))).flat() as string[];
      const slots = new Set<number>();
      for (const key of keys) slots.add((await nodes[0].command("CLUSTER", "KEYSLOT", key)) as number);
      return [...slots].sort((a, b) => a - b);
    },
    ownerOf: (slot) => ownerOf(nodes, slot),
    migrateSlot: (slot, target, afterStep) => migrateSlot(nodes, slot, target, afterStep),
    healthy: () => healthy(nodes),
    stop: async () => void (await Promise.all(nodes.map((node) => node.stop()))),
  };
}

async function startNode(extraArgs: string[]): Promise<ValkeyNode> {
  const busPort = await freePort();
  const server = await startValkey(["--cluster-enabled", "yes", "--cluster-port", `${busPort}`, ...extraArgs]);
  return { ...server, busPort, id: String(await server.command("CLUSTER", "MYID")) };
}

async function meet(node: ValkeyNode, others: ValkeyNode[]) {
  for (const other of others) await node.command("CLUSTER", "MEET", "127.0.0.1", other.port, other.busPort);
}

async function healthy(nodes: ValkeyNode[]) {
  for (const node of nodes) {
    await waitUntil("the cluster is healthy", async () => {
      const view = String(
        await Promise.all(["INFO", "NODES"].map((part) => node.command("CLUSTER", part))).catch(String),
      );
      return view.includes("cluster_state:ok") && nodes.every((other) => view.includes(other.id));
    });
  }
}

async function ownerOf(nodes: ValkeyNode[], slot: number) {
  const ranges = (await nodes[0].command("CLUSTER", "SLOTS")) as [number, number, [string, number]][];
  const port = ranges.find(([first, last]) => first <= slot && slot <= last)?.[2][1];
  const owner = nodes.find((node) => node.port === port);
  if (!owner) throw new Error(`No node owns slot ${slot}`);
  return owner;
}

async function migrateSlot(nodes: ValkeyNode[], slot: number, to?: ValkeyNode, afterStep?: () => Promise<unknown>) {
  const source = await ownerOf(nodes, slot);
  const target = to ?? nodes[(nodes.indexOf(source) + 1) % nodes.length];
  if (source === target) return;
  await target.command("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id);
  await source.command("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id);
  for (;;) {
    await afterStep?.();
    const [key] = (await source.command("CLUSTER", "GETKEYSINSLOT", slot, 1)) as string[];
    if (key === undefined) break;
    await source.command("MIGRATE", "127.0.0.1", target.port, key, 0, 60_000, "REPLACE");
  }
  for (const node of new Set([target, source, ...nodes])) {
    // A replica refuses this, and so does a source that became one by losing its last slot.
    await node.command("CLUSTER", "SETSLOT", slot, "NODE", target.id).catch((error) => {
      if (node === target) throw error;
    });
  }
}
