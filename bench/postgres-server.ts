import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import {
  findProgram,
  freePort,
  scratchFolder,
  startProgram,
  type TestServer,
  waitUntil,
} from "../test/servers/programs.js";

const debianFolder = "/usr/lib/postgresql";

/** Debian keeps the server's programs off the path. */
export function postgresProgram(name: string): string {
  const versions = existsSync(debianFolder) ? readdirSync(debianFolder) : [];
  const path =
    findProgram(name) ?? versions.map((version) => join(debianFolder, version, "bin", name)).findLast(existsSync);
  if (!path) throw new Error(`${name} is missing. Install it with: apt-get install postgresql`);
  return path;
}

/** A new cluster that syncs every commit, reached over its Unix socket. */
export async function startPostgres(): Promise<TestServer> {
  const [folder, port] = [scratchFolder(), await freePort()];
  const isRoot = process.getuid?.() === 0;
  if (isRoot) execFileSync("chown", ["postgres:", folder]);
  // PostgreSQL refuses to run as root.
  const command = (name: string, ...args: string[]): [string, string[]] =>
    isRoot
      ? ["setpriv", ["--reuid=postgres", "--regid=postgres", "--clear-groups", postgresProgram(name), ...args]]
      : [postgresProgram(name), args];

  execFileSync(...command("initdb", "-D", folder, "-U", "bench", "-A", "trust", "--no-sync"), { cwd: folder });
  const settings = [
    ...["listen_addresses=127.0.0.1", "fsync=on", "synchronous_commit=on"],
    // The defaults would stall a deadlock for a second, and log every conflict.
    ...["deadlock_timeout=50ms", "log_min_messages=fatal"],
  ].flatMap((setting) => ["-c", setting]);
  const server = await startProgram(
    ...command("postgres", "-D", folder, "-k", folder, "-p", `${port}`, ...settings),
    port,
  );
  const url = `postgres://bench@/postgres?host=${encodeURIComponent(folder)}&port=${port}`;
  await waitUntil("PostgreSQL accepts clients", () => {
    const client = new pg.Client(url);
    return client.connect().then(
      () => client.end().then(() => true),
      () => false,
    );
  });
  return { url, stop: () => server.kill("SIGQUIT") };
}
