import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { test } from "vitest";
import { requestTimeoutMs } from "../../src/io/batcher.js";

const child = join(import.meta.dirname, "exit-child.ts");

test.concurrent.for([
  ["memory", "close"],
  ["memory", "forget"],
  ["embedded", "close"],
  ["embedded", "forget"],
])("a process exits by itself, with no unhandled rejection (%s, %s)", async ([store, ending], context) => {
  const folder = await mkdtemp(join(tmpdir(), "percolator-exit-"));
  context.onTestFinished(() => rm(folder, { recursive: true }));
  const command = ["--import", "tsx", child, store === "memory" ? "memory:" : folder, ending];

  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { timeout: 50_000 });

  context.expect(stderr).toBe("");
  // A timer that was left behind would show as a wait of its own length.
  context.expect(Number.parseInt(stdout, 10)).toBeLessThan(requestTimeoutMs / 2);
});
