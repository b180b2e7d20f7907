import { expect, test } from "vitest";
import { trappedHooks } from "./traps.js";

function setUp() {
  const checks: (() => void)[] = [];
  const hooks = trappedHooks<[number], number>((check) => checks.push(check));
  return { hooks, checks };
}

test("a hook that is called answers, and passes", () => {
  const { hooks, checks } = setUp();
  hooks.Get = (input) => input + 1;
  expect([hooks.Get(1), hooks.Put, checks.length]).toEqual([2, undefined, 1]);
  expect(checks[0]).not.toThrow();
});

test("a hook that is never called fails, though it is called under another name or its successor is", () => {
  const { hooks, checks } = setUp();
  const shared = () => 0;
  Object.assign(hooks, { Get: shared, Put: shared });
  hooks.Get(1);
  hooks.Put = () => 1;
  hooks.Put(1);
  const [get, put, successor] = checks;
  expect(put).toThrow(/^An intercept never fired. It was set at test\/hazards\/traps\.test\.ts:\d+\.$/);
  for (const check of [get, successor]) expect(check).not.toThrow();
});
