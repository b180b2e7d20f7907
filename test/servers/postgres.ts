import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { findProgram, freePort, hasProgram, scratchFolder, startProgram, waitUntil } from "./programs.js";

const install = "apt-get install postgresql pgbouncer";
const isRoot = process.getuid?.() === 0;

export const hasPostgres = () => hasProgram("postgres", install);
export const hasPgbouncer = () => hasProgram("pgbouncer", install);

export function postgresProgram(name: string): string {
  const path = findProgram(name);
  if (!path) throw new Error(`${name} is missing. Install it with: ${install}`);
  return path;
}

/** Neither PostgreSQL nor PgBouncer runs as root. */
function command(name: string, ...args: string[]): [string, string[]] {
  if (!isRoot) return [postgresProgram(name), args];
  return ["setpriv", ["--reuid=postgres", "--regid=postgres", "--clear-groups", postgresProgram(name), ...args]];
}

function ownFolder(): string {
  const folder = scratchFolder();
  if (isRoot) execFileSync("chown", ["postgres:", folder]);
  return folder;
}

/** Runs statements on a connection of their own, and gives the rows if there is one statement. */
export async function sql(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** A new cluster, with PostgreSQL's defaults but for `settings`. Its superuser is `admin`, and needs no password. */
export async function startPostgres(settings: string[] = []) {
  const [folder, port] = [ownFolder(), await freePort()];
  execFileSync(...command("initdb", "-D", folder, "-U", "admin", "-A", "trust", "--no-sync"), { cwd: folder });
  const urlOf = (database: string, user = "admin") => `postgres://${user}@127.0.0.1:${port}/${database}`;
  const url = urlOf("postgres");
  const options = ["listen_addresses=127.0.0.1", ...settings].flatMap((setting) => ["-c", setting]);
  async function start() {
    const started = await startProgram(
      ...command("postgres", "-D", folder, "-k", folder, "-p", `${port}`, ...options),
      port,
    );
    await waitUntil("PostgreSQL accepts clients", () => sql(url, "SELECT").then(Boolean, () => false));
    return started;
  }
  let server = await start();
  /** Every process ends at once and writes nothing more, so the next start recovers from the log. */
  const kill = () => server.kill("SIGQUIT");
  return {
    url,
    urlOf,
    socketUrl: `postgres://admin@/postgres?host=${encodeURIComponent(folder)}&port=${port}`,
    folder,
    port,
    kill,
    stop: kill,
    async restart() {
      await kill();
      server = await start();
    },
  };
}

/** PgBouncer in transaction mode, with fewer connections to the server than a client's pool has. */
export async function startPgbouncer(serverPort: number) {
  const [file, port] = [join(ownFolder(), "pgbouncer.ini"), await freePort()];
  const lines = [
    ...["[databases]", `postgres = host=127.0.0.1 port=${serverPort} user=admin`],
    ...["[pgbouncer]", "listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir =", "auth_type = any"],
    ...["pool_mode = transaction", "default_pool_size = 3", "server_round_robin = 1"],
    // No state of a session outlasts a transaction, even by luck.
    ...["server_reset_query = DISCARD ALL", "server_reset_query_always = 1"],
  ];
  writeFileSync(file, `${lines.join("\n")}\n`);
  const bouncer = await startProgram(...command("pgbouncer", file), port);
  return { url: `postgres://admin@127.0.0.1:${port}/postgres`, stop: () => bouncer.kill() };
}
