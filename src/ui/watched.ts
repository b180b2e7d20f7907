import { ignore } from "../base/errors.js";

/** Something that starts when a page asks for it, and stops once no page has asked for a while. */
export class Watched<T extends { close(): Promise<void> }> {
  private running: Promise<T> | undefined;
  private stopped: Promise<unknown> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly start: () => Promise<T>,
    private readonly idleMs: number,
  ) {}

  use(): Promise<T> {
    clearTimeout(this.timer);
    this.running ??= this.start();
    const { running } = this;
    // A page does not ask again while it waits for the start, however long that takes.
    return running.finally(() => {
      if (this.running !== running) return;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.stop(), this.idleMs).unref();
    });
  }

  /** The next use starts afresh, without waiting for this. */
  async stop(): Promise<void> {
    clearTimeout(this.timer);
    // A failure to start was reported to the page that asked.
    if (this.running)
      this.stopped = Promise.all([this.stopped, this.running.then((it) => it.close()).catch(ignore)]).then(ignore);
    this.running = undefined;
    await this.stopped;
  }
}
