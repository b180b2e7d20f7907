// One million cells through import, export, restore and check, each a process with a 256 MB heap.
import { deepStrictEqual, strictEqual } from "node:assert";
import { spawnSync } from "node:child_process";
import { closeSync, createWriteStream, mkdtempSync, openSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

const rows = 200_000;
const cells = 5 * rows;
const folder = mkdtempSync(join(tmpdir(), "percolator-million-"));
const at = (name: string) => join(folder, name);
const reportUsage = `data:text/javascript,import { writeSync } from "node:fs"; import { isMainThread } from "node:worker_threads";
  if (isMainThread) process.on("exit", () => writeSync(3, JSON.stringify(process.resourceUsage())));`;

/** Runs the command with its output in a file, and gives that file's path. */
function percolator(store: string, ...args: string[]): string {
  const path = at(`${store}-${args[0]}.out`);
  const out = openSync(path, "w");
  const node = ["--max-old-space-size=256", "--import", "tsx", "--import", reportUsage];
  const command = [join(import.meta.dirname, "../../src/cli/main.ts"), ...args, "--json", "--store", at(store)];
  const startedMs = performance.now();
  const { status, output } = spawnSync(process.execPath, [...node, ...command], {
    stdio: ["ignore", out, "pipe", "pipe"],
  });
  closeSync(out);
  strictEqual(status, 0, `${args[0]} failed: ${output[2]}`);
  const usage = JSON.parse(String(output[3]));
  const wall = ((performance.now() - startedMs) / 1000).toFixed(1);
  const cpu = ((usage.userCPUTime + usage.systemCPUTime) / 1e6).toFixed(1);
  console.log(`${args[0]}: ${wall} s, ${cpu} s of CPU, ${Math.round(usage.maxRSS / 1024)} MiB resident at most`);
  return path;
}

function* csv() {
  yield "id,name,email,zip,balance\n";
  for (let n = 0; n < rows; n++)
    yield `${String(n).padStart(7, "0")},Name ${n},user${n}@example.com,0${n % 9999},${n}.50\n`;
}

const result = (path: string) => JSON.parse(readFileSync(path, "utf8"));

try {
  await pipeline(csv(), createWriteStream(at("rows.csv")));
  deepStrictEqual(result(percolator("a", "import", "t", at("rows.csv"), "--key", "id")), { rows, cells, replaced: 0 });
  const backup = percolator("a", "export");
  deepStrictEqual(result(percolator("b", "restore", backup)), { cells, observers: 0 });
  strictEqual(readFileSync(percolator("b", "export")).equals(readFileSync(backup)), true, "the two backups differ");
  strictEqual(result(percolator("b", "check")).faults, 0);
  console.log(`The backup takes ${Math.round(statSync(backup).size / 2 ** 20)} MiB, and that of its copy is the same.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
