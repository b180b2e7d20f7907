import type { Host } from "./host.js";

const terminalEveryMs = 250;
const logEveryMs = 3000;

/** Says on standard error how far long work has come: in place on a terminal, and now and then in a log. */
export class Progress {
  private describe: () => string = () => "";
  private timer: NodeJS.Timeout | undefined;
  private isOnScreen = false;

  constructor(
    private readonly stderr: Host["stderr"],
    private readonly wantsJson: () => boolean,
  ) {}

  /** `describe` is called only when there is a line to write. */
  show(describe: () => string): void {
    this.describe = describe;
    if (this.timer) return;
    const startedMs = performance.now();
    const everyMs = this.stderr.isTTY ? terminalEveryMs : logEveryMs;
    this.timer = setInterval(() => this.draw(Math.round((performance.now() - startedMs) / 1000)), everyMs).unref();
  }

  /** Makes room for other output. */
  erase(): void {
    if (this.isOnScreen) this.stderr.write("\r\x1b[K");
    this.isOnScreen = false;
  }

  stop(): void {
    clearInterval(this.timer);
    this.erase();
  }

  private draw(seconds: number): void {
    const progress = this.describe();
    this.isOnScreen = this.stderr.isTTY === true;
    if (this.isOnScreen) this.stderr.write(`\r${progress} (${seconds} s)\x1b[K`);
    else
      this.stderr.write(`${this.wantsJson() ? JSON.stringify({ progress, seconds }) : `${progress} (${seconds} s)`}\n`);
  }
}
