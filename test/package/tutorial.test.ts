import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const [tutorial, deploying] = ["tutorial", "deploying"].map((page) =>
  readFileSync(join(root, `docs/${page}.md`), "utf8"),
);
let folder: string;

beforeAll(() => {
  // Inside the checkout, so that the package's name leads to the sources.
  mkdirSync(join(root, ".scratch"), { recursive: true });
  folder = mkdtempSync(join(root, ".scratch/tutorial-"));
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: "../../tsconfig.json", include: ["."] }));
  for (const [, text, name] of (tutorial + deploying).matchAll(/^```ts\n(\/\/ (\S+\.ts)\n.*?)^```/gms)) {
    writeFileSync(join(folder, name), text);
  }
});
afterAll(() => rmSync(folder, { recursive: true }));

function npx(command: string): string {
  const [program, ...rest] = command.split(" ");
  const script = { tsx: [], percolator: [join(root, "src/cli/main.ts")] }[program];
  return execFileSync(join(root, "node_modules/.bin/tsx"), [...script, ...rest], { cwd: folder, encoding: "utf8" });
}

test("the tutorial's commands print what it shows", () => {
  const steps = [...tutorial.matchAll(/^```console\n\$ npx ([^\n]+)\n(.*?)^```/gms)];
  expect(steps.length).toBe(tutorial.split("```console").length - 1);
  expect(steps.length).toBeGreaterThan(3);
  for (const [, command, output] of steps) expect(npx(command), command).toBe(output);
}, 180_000);

test("the test of the tutorial's application passes", () => {
  const [, command] = /Run it with `npx ([^`]+)`/.exec(deploying);
  expect(npx(command)).toMatch(/pass 1\b/);
});
