import { onTestFinished, vi } from "vitest";
import { systemRuntime } from "../../src/base/runtime.js";

/** Puts the library on Vitest's fake timers, which it otherwise ignores, until the test ends. */
export function useFakeClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"], now: Math.ceil(performance.now()) });
  const spies = [
    vi.spyOn(performance, "now").mockImplementation(() => Date.now()),
    vi.spyOn(systemRuntime, "timer").mockImplementation((delayMs, _, callback) => {
      const timer = setTimeout(callback, delayMs);
      return () => clearTimeout(timer);
    }),
  ];
  const useRealClock = () => {
    for (const spy of spies) spy.mockRestore();
    vi.useRealTimers();
  };
  onTestFinished(useRealClock);
  return useRealClock;
}
