import { PercolatorError } from "../base/errors.js";
import { Deferred } from "../base/listener.js";
import type { Cell } from "../encoding/cell.js";
import type { Attempt } from "../transaction/attempt.js";
import type { Draft } from "../transaction/draft.js";
import type { Runs } from "./runs.js";
import type { SharedView } from "./shared-view.js";

export type Verdict = { readonly kind: "committed" } | { readonly kind: "failed"; readonly error: unknown };

/** One transaction's place in a group: how the two tell each other to go on. */
export class Seat {
  hasLeft = false;
  private readonly calling = new Deferred<{ kind: "run"; shared: SharedView } | (Verdict & { kind: "failed" })>();
  private readonly running = new Deferred<boolean>();
  private readonly deciding = new Deferred<Verdict>();
  private onSlow: (() => void) | undefined;
  private attempt: Attempt | undefined;
  /** The group's attempt, once it has taken this member's writes. */
  private holder: Attempt | undefined;

  constructor(
    readonly runs: Runs,
    readonly timeoutMs: number,
  ) {}

  /** For the member: its function may run now, or the group has failed before that. */
  get called() {
    return this.calling.promise;
  }

  get verdict(): Promise<Verdict> {
    return this.deciding.promise;
  }

  /** By a member before this one. */
  isWritten(cell: Cell): boolean {
    return this.attempt?.buffer.get(cell) !== undefined;
  }

  whenSlow(callback: () => void): void {
    this.onSlow = callback;
  }

  /** Hands the member's writes to the group at once, so that it cannot leave in between. */
  done(draft: Draft): void {
    this.attempt?.absorb(draft);
    if (draft.buffer.size > 0 || draft.weakCount > 0) this.holder = this.attempt;
    this.running.resolve(draft.buffer.size > 0);
  }

  /** Its error may rest on an index, which must then still be kept when the group commits. */
  threw({ upkeep }: Draft): void {
    this.attempt?.upkeep.useAllOf(upkeep);
    this.running.resolve(false);
  }

  /** Others may have seen its writes, so they run again, unless the commit point has been sent. */
  leave(): void {
    this.hasLeft = true;
    this.running.resolve(false);
    this.holder?.doom(new PercolatorError("CONFLICT", "A transaction whose writes this one saw was cancelled."));
  }

  /** For the group: lets the member run on `shared`, and adds what it did to `attempt`. Says whether it wrote. */
  serve(shared: SharedView, attempt: Attempt): Promise<boolean> {
    this.attempt = attempt;
    this.calling.resolve({ kind: "run", shared });
    return this.running.promise;
  }

  evict(): void {
    this.onSlow?.();
  }

  end(verdict: Verdict): void {
    if (verdict.kind === "failed") this.calling.resolve(verdict);
    this.deciding.resolve(verdict);
  }
}
