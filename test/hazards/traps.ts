import { relative } from "node:path";
import { onTestFinished } from "vitest";

const root = `${import.meta.dirname}/../..`;
const machinery = /hazards[/\\](traps|wire|stage)\.ts/;

/** The traps of one test that have yet to fire. A test that ends with one did not force the race that it names. */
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

/** A table of hooks by request name. A test that sets one fails unless it is called, even if another replaces it. */
export function trappedHooks<Args extends unknown[], Reply>(onFinished: (check: () => void) => void = onTestFinished) {
  return new Proxy<Record<string, (...args: Args) => Reply>>(
    {},
    {
      set(hooks, name, hook: (...args: Args) => Reply) {
        const traps = new Traps();
        traps.arm(hook);
        onFinished(() => traps.demandAllFired());
        return Reflect.set(hooks, name, (...args: Args) => {
          traps.clear(hook);
          return hook(...args);
        });
      },
    },
  );
}

function placeOf({ stack = "" }: Error) {
  const frame = stack.split("\n").find((line) => /:\d+:\d+/.test(line) && !machinery.test(line)) ?? "";
  const [, file, line] = /(?:\(|at )(.*):(\d+):\d+/.exec(frame.replace(/^.*?\(/, "(")) ?? [];
  return file ? `${relative(root, file)}:${line}` : "an unknown place";
}
