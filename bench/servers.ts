import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { postgresProgram, startPostgres } from "../test/servers/postgres.js";
import { condaInstall, findProgram, scratchFolder, type TestServer, waitUntil } from "../test/servers/programs.js";
import { cpuUsOf, ownChildren } from "./process-tree.js";

export type ServerKind = "valkey" | "cluster" | "mongodb" | "postgres" | "embedded" | "several";

interface Started extends TestServer {
  /** The program's name and version. */
  readonly version?: string;
  /** The tables that are on other stores. */
  readonly place?: Record<string, string>;
  /** Waits for the end of work that would otherwise run on into the other side's round. */
  quiet?(): Promise<void>;
  storedBytes?(): Promise<number>;
}

export interface Server extends Started {
  cpuUs(): number | undefined;
}

interface ValkeyNode extends TestServer {
  command(...args: string[]): Promise<unknown>;
}

interface TestStarters {
  valkey: {
    valkeyProgram: string;
    startValkey(): Promise<ValkeyNode>;
    startValkeyCluster(): Promise<TestServer & { nodes: ValkeyNode[] }>;
  };
  mongodb: { startMongoSharded(): Promise<TestServer> };
}

/** The name is computed so that tsc does not follow it: tests are not type-checked. */
function testStarters<Name extends keyof TestStarters>(name: Name): Promise<TestStarters[Name]> {
  return import(`../test/servers/${name}.js`);
}

/** Start one at a time: a server's processes are known as those that appeared meanwhile. */
export async function startServer(kind: ServerKind): Promise<Server> {
  // Loading TypeScript may start a process of its own.
  await Promise.all([testStarters("valkey"), testStarters("mongodb")]);
  const before = ownChildren();
  const server = await starters[kind]();
  const pids = ownChildren().filter((pid) => !before.includes(pid));
  return { ...server, cpuUs: () => cpuUsOf(pids) };
}

const starters: Record<ServerKind, () => Promise<Started>> = {
  async valkey() {
    const { startValkey, valkeyProgram } = await testStarters("valkey");
    const version = versionOf("Valkey", installed(valkeyProgram));
    const node = await startValkey();
    return { ...node, version, quiet: () => rewritesEnded([node]), storedBytes: () => info(node, "used_memory") };
  },
  async cluster() {
    const { startValkeyCluster, valkeyProgram } = await testStarters("valkey");
    const version = versionOf("Valkey", installed(valkeyProgram));
    const cluster = await startValkeyCluster();
    return { ...cluster, version, quiet: () => rewritesEnded(cluster.nodes) };
  },
  async mongodb() {
    const version = versionOf("MongoDB", installed("mongod", "mongodb"));
    return { version, ...(await (await testStarters("mongodb")).startMongoSharded()) };
  },
  async postgres() {
    const version = versionOf("PostgreSQL", postgresProgram("postgres"));
    // The defaults would stall a deadlock for a second, and log every conflict.
    const { socketUrl, stop } = await startPostgres(["deadlock_timeout=50ms", "log_min_messages=fatal"]);
    return { version, url: socketUrl, stop };
  },
  async several() {
    const [home, other] = [await starters.valkey(), await starters.postgres()];
    const stop = async (): Promise<void> => void (await Promise.all([home.stop(), other.stop()]));
    return { ...home, place: { savings: other.url }, stop };
  },
  async embedded() {
    const url = scratchFolder();
    const storedBytes = async (): Promise<number> =>
      readdirSync(url).reduce((total, name) => total + statSync(join(url, name)).blocks * 512, 0);
    return { url, storedBytes, stop: async () => {} };
  },
};

function installed(program: string, condaPackage = program): string {
  const path = findProgram(program);
  if (!path) throw new Error(`${program} is missing. Install it with: ${condaInstall(condaPackage)}`);
  return path;
}

function versionOf(name: string, path: string): string {
  return `${name} ${/\d+(\.\d+)+/.exec(execFileSync(path, ["--version"], { encoding: "utf8" }))?.[0]}`;
}

async function info(node: ValkeyNode, field: string): Promise<number> {
  return Number(new RegExp(`^${field}:(\\d+)`, "m").exec(String(await node.command("INFO")))?.[1]);
}

async function rewritesEnded(nodes: ValkeyNode[]): Promise<void> {
  for (const node of nodes) {
    await waitUntil(
      "the append-only file is rewritten",
      async () => (await info(node, "aof_rewrite_in_progress")) === 0,
    );
  }
}
