import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** A running server, or set of servers, that a test started. */
export interface TestServer {
  /** What to pass to `open`. */
  url: string;
  /** What a child process needs to reach it. */
  env?: Record<string, string>;
  stop(): Promise<void>;
}

/** Where `.ci/run` and the install commands put programs. */
export const serversFolder = join(import.meta.dirname, "../../.servers");

/** Debian keeps PostgreSQL's programs off the path, and PgBouncer off that of an ordinary user. */
function debianFolders() {
  const versions = existsSync("/usr/lib/postgresql") ? readdirSync("/usr/lib/postgresql") : [];
  return [...versions.reverse().map((version) => `/usr/lib/postgresql/${version}/bin`), "/usr/sbin"];
}

export function findProgram(name: string) {
  const folders = [join(serversFolder, "bin"), ...(process.env.PATH ?? "").split(delimiter), ...debianFolders()];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** Whether a suite can run. A missing program is said aloud, and is a failure with CI=true. */
export function hasProgram(name: string, installCommand: string) {
  if (findProgram(name)) return true;
  const message = `${name} is missing. Install it with: ${installCommand}`;
  if (process.env.CI === "true") throw new Error(message);
  process.stderr.write(`SKIPPED: ${message}\n`);
  return false;
}

export function condaInstall(name: string) {
  return `micromamba ${existsSync(serversFolder) ? "install" : "create"} -y -p ./.servers -c conda-forge ${name}`;
}

/** A free loopback port below the range that the system hands to outgoing connections, so it stays free. */
export async function freePort(): Promise<number> {
  const port = 10_000 + Math.floor(Math.random() * 22_000);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch {
    return freePort();
  }
  await new Promise((resolve) => server.close(resolve));
  return port;
}

const cleanUps: (() => void)[] = [];
process.on("exit", () => {
  for (const cleanUp of cleanUps.reverse()) cleanUp();
});

/** A new folder, removed when this process exits. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "percolator-"));
  cleanUps.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** Starts a program that ends when this process exits, at the latest, and waits until it listens on `port`. */
export async function startProgram(name: string, args: string[], port: number) {
  const child = spawn(findProgram(name) ?? name, args, { stdio: ["ignore", "pipe", "pipe"] });
  cleanUps.push(() => child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      output = (output + text).slice(-4000);
    });
  }
  const exited = once(child, "exit");
  await waitUntil(`${name} listens`, async () => {
    if (child.exitCode !== null) throw new Error(`${name} exited:\n${output}`);
    return listens(port);
  });
  return {
    child,
    async kill(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      await exited;
    },
  };
}

async function listens(port: number) {
  const socket = connect(port, "127.0.0.1");
  const connected = await once(socket, "connect").catch(() => undefined);
  socket.destroy();
  return connected !== undefined;
}

export async function waitUntil(what: string, holds: () => boolean | Promise<boolean>, timeoutMs = 90_000) {
  const deadline = Date.now() + timeoutMs;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Timed out waiting until ${what}`);
    await sleep(25);
  }
}
