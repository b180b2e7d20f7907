import { AsyncLocalStorage } from "node:async_hooks";
import type { Cell } from "../encoding/cell.js";
import { type Buffered, isLater, type WriteBuffer } from "./buffer.js";
import type { IsUndone } from "./row-deletes.js";

interface Scope {
  readonly savepoints: Savepoints;
  readonly outer: Scope | undefined;
  failed: boolean;
}

/** Tells the writes of a savepoint's function from those that other tasks make meanwhile. */
const currentScope = new AsyncLocalStorage<Scope>();
/** Tracking slows every promise of the process, so it is on only while some transaction needs it. */
const tracking = new Set<Savepoints>();

interface Step {
  readonly write: Buffered | undefined;
  readonly scope: Scope | undefined;
}

/** Routes one transaction's writes to its buffer, and takes back those of a savepoint that fails. */
export class Savepoints {
  open = 0;
  private anyFailed = false;
  /** While any is open: the writes to each cell that an undo could bring back, oldest first. */
  private steps: Map<string, Step[]> | undefined;
  private readonly touched = new Map<Scope, Cell[]>();

  constructor(private readonly buffer: WriteBuffer) {}

  write(write: Buffered): void {
    const { cell } = write;
    const scope = currentScope.getStore();
    // A task that the failed function left running.
    if (this.hasFailed(scope)) return;
    if (this.steps) {
      const steps = this.steps.get(cell.id) ?? [{ write: this.buffer.get(cell), scope: undefined }];
      // A row delete writes late, and takes its place among the writes by when it was called.
      const later = steps.filter((step) => isLater(step.write, write));
      const earlier = steps.slice(0, steps.length - later.length);
      if (earlier.at(-1)?.scope === scope) earlier.pop();
      else for (let each = scope; each; each = each.outer) this.touched.get(each)?.push(cell);
      this.steps.set(cell.id, [...earlier, { write, scope }, ...later]);
    }
    this.buffer.write(write);
  }

  async run<T>(fn: () => T | Promise<T>): Promise<T> {
    const scope: Scope = { savepoints: this, outer: currentScope.getStore(), failed: false };
    this.steps ??= new Map();
    this.touched.set(scope, []);
    this.open++;
    tracking.add(this);
    try {
      return await currentScope.run(scope, fn);
    } catch (error) {
      scope.failed = this.anyFailed = true;
      for (const cell of this.touched.get(scope) ?? []) this.undo(cell);
      throw error;
    } finally {
      this.touched.delete(scope);
      if (--this.open === 0) this.steps = undefined;
      if (this.open === 0 && !this.anyFailed) this.stopTracking();
    }
  }

  /** For a call that takes effect over time. */
  watchScope(): IsUndone {
    const scope = currentScope.getStore();
    return () => this.hasFailed(scope);
  }

  /** After a failure, call it when the transaction ends. */
  stopTracking(): void {
    this.anyFailed = false;
    if (tracking.delete(this) && tracking.size === 0) currentScope.disable();
  }

  private undo(cell: Cell): void {
    const steps = this.steps?.get(cell.id)?.filter((step) => !this.hasFailed(step.scope)) ?? [];
    this.steps?.set(cell.id, steps);
    this.buffer.set(cell, steps.at(-1)?.write);
  }

  private hasFailed(scope: Scope | undefined): boolean {
    return scope !== undefined && ((scope.failed && scope.savepoints === this) || this.hasFailed(scope.outer));
  }
}
