import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { afterAll } from "vitest";
import { run } from "../../src/cli/run.js";

export interface Surroundings {
  env?: Record<string, string>;
  stdin?: Readable;
  stdout?: Writable;
  interrupt?: AbortSignal;
}

export function collector(onText: (text: string) => void): Writable {
  return new Writable({
    write(chunk, _encoding, done) {
      onText(String(chunk));
      done();
    },
  });
}

/** Runs the command in this process. */
export async function percolator(args: string[], surroundings: Surroundings = {}) {
  const result = { code: 0, out: "", err: "" };
  result.code = await run(args, {
    env: surroundings.env ?? {},
    stdin: surroundings.stdin ?? Readable.from([]),
    stdout: surroundings.stdout ?? collector((text) => (result.out += text)),
    stderr: collector((text) => (result.err += text)),
    catchInterrupt: () => surroundings.interrupt ?? new AbortController().signal,
  });
  return result;
}

/** A folder that goes when the test file ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "percolator-cli-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  let count = 0;
  const path = () => join(folder, String(++count));
  const file = (content: string | Uint8Array) => {
    const name = path();
    writeFileSync(name, content);
    return name;
  };
  return { folder, path, file };
}

export function jsonLines(text: string) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
