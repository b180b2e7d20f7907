import { AsyncLocalStorage } from "node:async_hooks";
import { invalid } from "../base/errors.js";
import type { Cell } from "../encoding/cell.js";
import type { Session } from "../io/session.js";
import { type Buffered, isLater, type WriteBuffer } from "./buffer.js";
import type { Origin } from "./row-deletes.js";
import { Siblings } from "./siblings.js";

/** One savepoint. */
class Scope implements Origin {
  state: "open" | "kept" | "failed" = "open";
  /** The cells that were written in it, while it is open. */
  touched: Cell[] = [];
  children: Siblings | undefined;

  /** `outer` is of the same transaction, and `enclosing` of any. */
  constructor(
    readonly savepoints: Savepoints,
    readonly outer: Scope | undefined,
    readonly enclosing: Scope | undefined,
  ) {}

  get isUndone(): boolean {
    return this.state === "failed" || (this.outer?.isUndone ?? false);
  }
}

/** Tells the calls of a savepoint's function from those that other tasks make meanwhile. */
const currentScope = new AsyncLocalStorage<Scope>();
/** Tracking slows every promise of the process, so it is on only while some transaction needs it. */
const tracking = new Set<Savepoints>();

/** Routes one transaction's writes to its buffer, and takes back those of a savepoint that fails. */
export class Savepoints {
  /** With those that wait for their turn, and without those that a failed one left running. */
  readonly open = new Set<Scope>();
  private anyFailed = false;
  /** While any is open: the writes to each cell that an undo could bring back, oldest first. */
  private steps: Map<string, (Buffered | undefined)[]> | undefined;
  private readonly outermost: Siblings;
  /** The savepoints whose writes a task outside them has read, each with the origins of those reads, and of all writes since. */
  private readonly exposed = new Map<Scope, Record<"readers" | "writers", Set<Origin | undefined>>>();

  constructor(
    private readonly session: Session,
    private readonly buffer: WriteBuffer,
  ) {
    this.outermost = new Siblings(session);
    buffer.witness = this;
  }

  /** The savepoint of this transaction in which the calling task was started. */
  get current(): Scope | undefined {
    let scope = currentScope.getStore();
    while (scope && scope.savepoints !== this) scope = scope.enclosing;
    return scope;
  }

  write(write: Buffered): void {
    const { cell } = write;
    const scope = write.origin as Scope | undefined;
    // A task that the failed function left running.
    if (scope?.isUndone) return;
    if (this.steps) {
      const steps = this.steps.get(cell.id) ?? [this.buffer.get(cell)];
      // A row delete writes late, and takes its place among the writes by when it was called.
      const later = steps.filter((step) => isLater(step, write));
      const earlier = steps.slice(0, steps.length - later.length);
      if (earlier.length > 0 && earlier.at(-1)?.origin === scope) earlier.pop();
      else for (let each = scope; each; each = each.outer) if (each.state === "open") each.touched.push(cell);
      this.steps.set(cell.id, [...earlier, write, ...later]);
    }
    this.buffer.write(write);
  }

  async run<T>(fn: () => T | Promise<T>): Promise<T> {
    const scope = new Scope(this, this.current, currentScope.getStore());
    const siblings = this.siblingsWithin(scope.outer);
    this.steps ??= new Map();
    this.open.add(scope);
    tracking.add(this);
    try {
      const turn = siblings.take();
      if (turn) await turn;
      return await this.runInTurn(scope, fn, siblings);
    } finally {
      this.open.delete(scope);
      if (this.open.size === 0) this.steps = undefined;
      if (this.open.size === 0 && !this.anyFailed) this.stopTracking();
    }
  }

  saw(origin: Origin): void {
    const reader = this.current;
    for (let scope = origin as Scope | undefined; scope && !isWithin(reader, scope); scope = scope.outer) {
      if (scope.state !== "open") continue;
      if (!this.exposed.has(scope)) this.exposed.set(scope, { readers: new Set(), writers: new Set() });
      this.exposed.get(scope)?.readers.add(reader);
    }
  }

  /** Nothing tells which values a write was made from, so any that follows a read may rest on it. */
  noteWrite(origin: Origin | undefined): void {
    for (const { writers } of this.exposed.values()) writers.add(origin);
  }

  /** Call it when all savepoints have ended. */
  checkNothingLeaked(): void {
    for (const { readers, writers } of this.exposed.values()) {
      if (areUndone(readers) || areUndone(writers)) continue;
      const fault = "A task outside a savepoint read what that had written, and the savepoint then failed";
      const cure = "Await the savepoint first, or give the task a savepoint of its own, so that they take turns";
      throw invalid(`${fault}. Later writes may rest on that read, so nothing was committed. ${cure}.`);
    }
  }

  /** After a failure, call it when the transaction ends. */
  stopTracking(): void {
    this.anyFailed = false;
    if (tracking.delete(this) && tracking.size === 0) currentScope.disable();
  }

  private async runInTurn<T>(scope: Scope, fn: () => T | Promise<T>, siblings: Siblings): Promise<T> {
    try {
      const result = await currentScope.run(scope, fn);
      scope.state = "kept";
      // An outer one that can still undo these writes has been noted too.
      this.exposed.delete(scope);
      return result;
    } catch (error) {
      scope.state = "failed";
      this.anyFailed = true;
      // Otherwise that is done, and the commit may have begun.
      if (!scope.outer?.isUndone) for (const cell of scope.touched) this.undo(cell);
      if (scope.children) for (const each of this.open) if (each.isUndone) this.open.delete(each);
      throw error;
    } finally {
      scope.touched = [];
      siblings.pass();
    }
  }

  /** A task that has outlived its savepoint counts as part of the next outer one. */
  private siblingsWithin(parent: Scope | undefined): Siblings {
    if (!parent) return this.outermost;
    if (parent.state === "kept") return this.siblingsWithin(parent.outer);
    parent.children ??= new Siblings(this.session);
    return parent.children;
  }

  private undo(cell: Cell): void {
    const steps = this.steps?.get(cell.id)?.filter((step) => !step?.origin?.isUndone) ?? [];
    this.steps?.set(cell.id, steps);
    this.buffer.set(cell, steps.at(-1));
  }
}

function isWithin(inner: Scope | undefined, scope: Scope): boolean {
  return inner !== undefined && (inner === scope || isWithin(inner.outer, scope));
}

function areUndone(origins: Set<Origin | undefined>): boolean {
  return [...origins].every((origin) => origin?.isUndone);
}
