import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { percolator, scratch } from "./command.js";

const { folder, file } = scratch();
const store = join(folder, "percolator-data");
const root = join(import.meta.dirname, "../..");
const rows = `id,v\n${Array.from({ length: 600 }, (_, n) => `${n},${"x".repeat(1000)}\n`).join("")}`;

function start(...args: string[]) {
  const loader = ["--import", join(root, "node_modules/tsx/dist/loader.mjs")];
  const env = { ...process.env, PERCOLATOR_STORE: undefined };
  const child = spawn(process.execPath, [...loader, join(root, "src/cli/main.ts"), ...args], { cwd: folder, env });
  let err = "";
  child.stderr.on("data", (text) => (err += text));
  return { child, ended: once(child, "close").then(([code]) => ({ code, err })) };
}

test("as a process, it uses ./percolator-data, and ends quietly when its reader goes", async () => {
  expect((await start("import", "t", file(rows), "--key", "id").ended).code).toBe(0);
  expect(existsSync(store)).toBe(true);
  const { child, ended } = start("scan", "t");
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await ended).toEqual({ code: 0, err: "" });
});

test("as a process, it rolls an import back on SIGINT", async () => {
  const { child, ended } = start("import", "u", "-", "--key", "id");
  child.stdin.on("error", () => {}).write(rows);
  const locks = () => percolator(["locks", "--json", "--store", store]);
  await expect.poll(async () => (await locks()).out, { timeout: 30_000, interval: 300 }).not.toBe("");
  child.kill("SIGINT");
  expect(await ended).toEqual({ code: 130, err: expect.stringContaining("Interrupted. Nothing was changed.") });
  expect(await locks()).toMatchObject({ code: 0, out: "" });
});
