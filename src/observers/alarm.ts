import type { Runtime } from "../base/runtime.js";

/** Lets one task sleep until the earliest time that anyone has asked for. With none it sets no timer. */
export class Alarm {
  private dueMs = Infinity;
  private wake: (() => void) | undefined;
  private cancelTimer: (() => void) | undefined;

  constructor(private readonly runtime: Runtime) {}

  ringIn(delayMs: number): void {
    const dueMs = this.runtime.elapsedMs() + delayMs;
    if (dueMs >= this.dueMs) return;
    this.dueMs = dueMs;
    this.arm();
  }

  /** Times that were asked for while the task was awake count too. */
  sleep(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = resolve;
      this.arm();
    });
  }

  private arm(): void {
    if (!this.wake || this.dueMs === Infinity) return;
    this.cancelTimer?.();
    const leftMs = this.dueMs - this.runtime.elapsedMs();
    if (leftMs > 0) this.cancelTimer = this.runtime.timer(Math.ceil(leftMs), "foreground", this.ring);
    else this.ring();
  }

  private readonly ring = (): void => {
    this.wake?.();
    this.wake = undefined;
    this.dueMs = Infinity;
  };
}
