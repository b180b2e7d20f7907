import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { scratchFolder } from "../servers/programs.js";

export const root = join(import.meta.dirname, "../..");

/** Without the variables by which npm and the test runner would point a child back at this checkout. */
export function childEnv() {
  const own = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|NODE_PATH|NODE_OPTIONS|NODE_ENV|VITEST)/.test(name),
  );
  const quiet = { NEXT_TELEMETRY_DISABLED: "1", DO_NOT_TRACK: "1", DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1" };
  return { ...Object.fromEntries(own), ...quiet };
}

/** Gives the program's output. If it fails, the error holds all that it said. */
export async function runIn(cwd: string, program: string, args: string[]) {
  const running = promisify(execFile)(program, args, { cwd, env: childEnv(), timeout: 240_000, killSignal: "SIGKILL" });
  const { stdout } = await running.catch((error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)));
  return stdout;
}

let tarball: Promise<string> | undefined;

async function pack() {
  const folder = scratchFolder();
  await runIn(root, "npm", ["pack", "--pack-destination", folder]);
  return join(folder, readdirSync(folder)[0]);
}

/** A user's project outside the checkout, which holds the files of `programs/`. */
export class App {
  readonly folder = scratchFolder();

  constructor() {
    cpSync(join(import.meta.dirname, "programs"), this.folder, { recursive: true });
    this.write("package.json", JSON.stringify({ name: "app", type: "module" }));
  }

  /** Installs the packed package, and these beside it. */
  async install(...packages: string[]) {
    tarball ??= pack();
    await this.run("npm", [
      "install",
      "--prefer-offline",
      "--ignore-scripts",
      "--no-audit",
      await tarball,
      ...packages,
    ]);
    return this;
  }

  path(name: string) {
    return join(this.folder, name);
  }

  write(name: string, text: string) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
  }

  run(program: string, args: string[]) {
    return runIn(this.folder, program, args);
  }
}
