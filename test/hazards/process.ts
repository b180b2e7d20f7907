import { VirtualProcess } from "../simulator/virtual-time.js";

/** A process that can be frozen until the test says otherwise. */
export class Process extends VirtualProcess {
  private overdue: (() => void)[] | undefined;

  override after(delayMs: number, callback: () => void) {
    let isCancelled = false;
    const fire = () => {
      if (this.overdue) this.overdue.push(fire);
      else if (!isCancelled) callback();
    };
    const cancel = super.after(delayMs, fire);
    return () => {
      isCancelled = true;
      cancel();
    };
  }

  freeze() {
    this.overdue ??= [];
  }

  thaw() {
    for (const fire of this.overdue ?? []) super.after(0, fire);
    this.overdue = undefined;
  }
}
