import { spawn } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { freePort, scratchFolder, waitUntil } from "../../servers/programs.js";
import { hasValkey, startValkey } from "../../servers/valkey.js";
import { App, childEnv, runIn } from "../app.js";

const app = new App();
const next = app.path("node_modules/next/dist/bin/next");
const route = `import { sum } from "../sum.mjs";
export const POST = async (request) => new Response(await sum(await request.text()).catch((error) => error.message));`;

// With one driver installed, and three missing.
beforeAll(async () => {
  app.write("app/route.js", route);
  await app.install("next@16.5.3", "react@19.3.1", "react-dom@19.3.1", "redis@6");
});

async function build(config: object, ...flags: string[]) {
  app.write("next.config.mjs", `export default ${JSON.stringify(config)};`);
  expect(await app.run(process.execPath, [next, "build", ...flags])).toContain("Compiled successfully");
}

/** Gives a way to ask the server for the sum on a target. */
async function serve(cwd: string, ...args: string[]) {
  const port = await freePort();
  const env = { ...childEnv(), HOSTNAME: "127.0.0.1", PORT: String(port) };
  const server = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "ignore", "inherit"] });
  onTestFinished(() => void server.kill("SIGKILL"));
  const ask = async (body: string) => (await fetch(`http://127.0.0.1:${port}/`, { method: "POST", body })).text();
  await waitUntil("Next.js answers", () => ask("memory:").then(Boolean, () => false));
  return ask;
}

async function expectValkeyToRun(ask: (target: string) => Promise<string>) {
  if (!hasValkey()) return;
  const valkey = await startValkey();
  onTestFinished(valkey.stop);
  expect(await ask(valkey.url)).toBe("55");
}

test.each(["--turbopack", "--webpack"])("a route that was built with %s and no settings runs", async (bundler) => {
  await build({}, bundler);
  const ask = await serve(app.folder, next, "start", "--hostname", "127.0.0.1");
  expect(await ask(scratchFolder())).toBe("55");
  await expectValkeyToRun(ask);
  expect(await ask("mongodb://127.0.0.1:1/db")).toContain("npm install mongodb");
});

test("standalone output runs elsewhere, and on a folder once LMDB is installed above it", async () => {
  await build({ output: "standalone" });
  const above = scratchFolder();
  cpSync(app.path(".next/standalone"), join(above, "server"), { recursive: true, verbatimSymlinks: true });
  const ask = await serve(join(above, "server"), "server.js");
  await expectValkeyToRun(ask);
  expect(await ask(scratchFolder())).toContain("npm install lmdb@3");
  await runIn(above, "npm", [
    "install",
    "--prefix",
    above,
    "--prefer-offline",
    "--ignore-scripts",
    "--no-audit",
    "lmdb@3",
  ]);
  expect(await (await serve(join(above, "server"), "server.js"))(scratchFolder())).toBe("55");
});
