import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { freePort, scratchFolder } from "../servers/programs.js";

const root = join(import.meta.dirname, "../..");
const node = process.env.PACKAGE_TEST_NODE ?? process.execPath;
const app = scratchFolder();
const command = join(app, "node_modules/.bin/percolator");
// Without the variables by which npm and the test runner would point a child back at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_PATH|NODE_OPTIONS)/.test(name)),
);
const run = async (program, args, cwd = app) => (await promisify(execFile)(program, args, { cwd, env })).stdout;
const script = (code) => run(node, ["--input-type=module", "--eval", code]);
const quickStart = /```ts\n(.*?)```/s.exec(readFileSync(join(root, "README.md"), "utf8"))?.[1] ?? "";

beforeAll(async () => {
  await run("npm", ["pack", "--pack-destination", app], root);
  const [tarball] = readdirSync(app);
  writeFileSync(join(app, "package.json"), JSON.stringify({ name: "app", type: "module" }));
  await run("npm", ["install", "--prefer-offline", "--ignore-scripts", "--no-audit", `./${tarball}`]);
}, 180_000);

test("the README's first program compiles against the shipped types, runs and exits", async () => {
  writeFileSync(join(app, "main.ts"), quickStart);
  const everyType = ["", "/embedded", "/admin", "/recipes", "/testing", "/ui"];
  writeFileSync(
    join(app, "types.ts"),
    everyType.map((path, n) => `export * as m${n} from "percolator-kv${path}";`).join("\n"),
  );
  const types = ["--types", "node", "--typeRoots", join(root, "node_modules/@types")];
  await run(join(root, "node_modules/.bin/tsc"), [
    "main.ts",
    "types.ts",
    "--strict",
    "--module",
    "nodenext",
    ...types,
  ]).catch((error) => expect.fail(error.stdout));
  expect(await run(node, ["main.js"])).toBe("70 80\n");
  expect(await run(node, [command, "get", "accounts", "li", "balance", "--store", "./data"])).toBe("80\n");
});

test("every subpath but the one for OpenTelemetry loads with no optional package installed", async () => {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const paths = Object.keys(exports).filter((path) => !["./otel", "./package.json"].includes(path));
  const names = JSON.stringify(paths.map((path) => path.replace(".", "percolator-kv")));
  const loaded = await script(`for (const name of ${names}) console.log(Object.keys(await import(name)).length > 0)`);
  expect(loaded).toBe("true\n".repeat(paths.length));
});

test.each([
  ["valkey://127.0.0.1:1", "redis"],
  ["mongodb://127.0.0.1:1/db", "mongodb"],
  ["bigtable://project/instance/table", "@google-cloud/bigtable"],
  ["dynamodb://table", "@aws-sdk/client-dynamodb"],
])("%s names the package that is missing", async (url, name) => {
  const said = await script(
    `import { open } from "percolator-kv"; await open("${url}").catch((e) => console.log(e.message))`,
  );
  expect(said).toContain(`npm install ${name}`);
});

test("the dashboard ships built", async () => {
  const port = await freePort();
  const ui = spawn(node, [command, "ui", "--port", String(port)], { cwd: app, env });
  onTestFinished(() => void ui.kill());
  await Promise.race([once(ui.stdout, "data"), once(ui.stderr, "data")]);
  const page = await (await fetch(`http://127.0.0.1:${port}/`)).text();
  const source = /<script[^>]* src="([^"]+)"/.exec(page)?.[1];
  const bundle = await fetch(new URL(source ?? "missing", `http://127.0.0.1:${port}/`));
  expect(bundle.status).toBe(200);
  expect((await bundle.text()).length).toBeGreaterThan(10_000);
});
