import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { freePort, scratchFolder } from "../servers/programs.js";
import { App, childEnv, root, runIn } from "./app.js";

const node = process.env.PACKAGE_TEST_NODE ?? process.execPath;
const app = new App();
const command = app.path("node_modules/.bin/percolator");
const script = (code, where = app) => where.run(node, ["--input-type=module", "--eval", code]);
const quickStart = /```ts\n(.*?)```/s.exec(readFileSync(join(root, "README.md"), "utf8"))?.[1] ?? "";
const drivers = [
  ["valkey://127.0.0.1:1", "redis"],
  ["mongodb://127.0.0.1:1/db", "mongodb"],
  ["postgres://127.0.0.1:1/db", "pg"],
  ["bigtable://project/instance/table", "@google-cloud/bigtable"],
  ["dynamodb://table", "@aws-sdk/client-dynamodb"],
];

beforeAll(() => app.install().then(() => {}), 180_000);

test("the README's first program compiles against the shipped types, runs and exits", async () => {
  app.write("main.ts", quickStart);
  const everyType = ["", "/embedded", "/admin", "/recipes", "/testing", "/ui"];
  app.write("types.ts", everyType.map((path, n) => `export * as m${n} from "percolator-kv${path}";`).join("\n"));
  const types = ["--types", "node", "--typeRoots", join(root, "node_modules/@types")];
  await app.run(join(root, "node_modules/.bin/tsc"), [
    "main.ts",
    "types.ts",
    "--strict",
    "--module",
    "nodenext",
    ...types,
  ]);
  expect(await app.run(node, ["main.js"])).toBe("70 80\n");
  expect(await app.run(node, [command, "get", "accounts", "li", "balance", "--store", "./data"])).toBe("80\n");
});

test("every subpath but the one for OpenTelemetry loads with no optional package installed", async () => {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const paths = Object.keys(exports).filter((path) => !["./otel", "./package.json"].includes(path));
  const names = JSON.stringify(paths.map((path) => path.replace(".", "percolator-kv")));
  const loaded = await script(`for (const name of ${names}) console.log(Object.keys(await import(name)).length > 0)`);
  expect(loaded).toBe("true\n".repeat(paths.length));
});

test.each(drivers)("%s names the package that is missing", async (url, name) => {
  expect(await app.run(node, ["print-sum.mjs", url])).toContain(`npm install ${name}`);
});

describe("beside drivers that it cannot use", () => {
  const beside = new App();
  const versions = {
    redis: "5.12.0",
    mongodb: "99.0.0-beta.1",
    pg: "8.10.0",
    "@google-cloud/bigtable": "6.4.1",
    "@aws-sdk/client-dynamodb": "3.99.0",
    "@opentelemetry/api": "1.4.0",
  };

  // Stand-ins with no code, which would throw something else if they were loaded.
  beforeAll(async () => {
    for (const [name, version] of Object.entries(versions))
      beside.write(`others/${name}/package.json`, JSON.stringify({ name, version }));
    await beside.install(...Object.keys(versions).map((name) => `./others/${name}`));
  }, 180_000);

  test("it installs and runs", async () => {
    expect(await beside.run(node, ["print-sum.mjs", "memory:"])).toBe("55\n");
  });

  test.each(drivers)("%s names the driver and its version", async (url, name) => {
    const said = await beside.run(node, ["print-sum.mjs", url]);
    expect(said).toMatch(`INVALID_ARGUMENT: This store cannot use version ${versions[name]} of the package "${name}"`);
    expect(said).toMatch(`npm install ${name}@`);
  });

  test.each(["valkey", "mongodb", "postgres"])("so does a client that the user gives to %s", async (adapter) => {
    const code = `import { open } from "percolator-kv"; import { ${adapter}Store } from "percolator-kv/${adapter}";
      await open(${adapter}Store({})).catch((error) => console.log(error.message))`;
    expect(await script(code, beside)).toMatch("cannot use version");
  });
});

describe.each(["esm", "cjs"] as const)("in a minified %s bundle with nothing marked as external", (format) => {
  async function printSum(folder: string, target: string) {
    const outfile = join(folder, format === "esm" ? "bundle.mjs" : "bundle.cjs");
    const options = { bundle: true, minify: true, platform: "node", format, outfile, logLevel: "silent" } as const;
    expect((await build({ entryPoints: [app.path("print-sum.mjs")], ...options })).warnings).toEqual([]);
    return runIn(folder, node, [outfile, target]);
  }

  test("the embedded store runs", async () => {
    expect(await printSum(app.folder, scratchFolder())).toBe("55\n");
  });

  test("away from node_modules, memory runs and a folder names what it lacks", async () => {
    expect(await printSum(scratchFolder(), "memory:")).toBe("55\n");
    expect(await printSum(scratchFolder(), "./data")).toMatch(/^INVALID_ARGUMENT.*bundle.*npm install lmdb/);
  });
});

test("the dashboard ships built", async () => {
  const port = await freePort();
  const ui = spawn(node, [command, "ui", "--port", String(port)], { cwd: app.folder, env: childEnv() });
  onTestFinished(() => void ui.kill());
  await Promise.race([once(ui.stdout, "data"), once(ui.stderr, "data")]);
  const page = await (await fetch(`http://127.0.0.1:${port}/`)).text();
  const source = /<script[^>]* src="([^"]+)"/.exec(page)?.[1];
  const bundle = await fetch(new URL(source ?? "missing", `http://127.0.0.1:${port}/`));
  expect(bundle.status).toBe(200);
  expect((await bundle.text()).length).toBeGreaterThan(10_000);
});
