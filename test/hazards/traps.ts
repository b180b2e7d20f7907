import { relative } from "node:path";

const root = `${import.meta.dirname}/../..`;
const machinery = /hazards[/\\](traps|wire|stage)\.ts/;

/** The traps of one scene that have yet to fire. A test that ends with one did not force the race that it names. */
export class Traps {
  private readonly armed = new Map<object, Error>();

  arm(trap: object) {
    this.armed.set(trap, new Error());
  }

  clear(trap: object) {
    this.armed.delete(trap);
  }

  demandAllFired(cause?: unknown) {
    if (this.armed.size === 0) return;
    const places = new Set([...this.armed.values()].map(placeOf));
    throw new Error(`An intercept never fired. It was set at ${[...places].join(", and at ")}.`, { cause });
  }
}

function placeOf({ stack = "" }: Error) {
  const frame = stack.split("\n").find((line) => /:\d+:\d+/.test(line) && !machinery.test(line)) ?? "";
  const [, file, line] = /(?:\(|at )(.*):(\d+):\d+/.exec(frame.replace(/^.*?\(/, "(")) ?? [];
  return file ? `${relative(root, file)}:${line}` : "an unknown place";
}
