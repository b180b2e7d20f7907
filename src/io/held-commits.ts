import type { Listener } from "../base/listener.js";
import type { Runtime } from "../base/runtime.js";
import type { Answer, Atomic } from "../store/contract.js";

/** Fewer other calls than this promise no more commits worth waiting for. */
const minOtherCalls = 16;
const fewCommits = 8;
const maxHeldReplies = 3;
const maxHeldMs = 10;

interface Commit {
  readonly operation: Atomic;
  readonly listener: Listener<Answer>;
}

/**
 * Commits in one phase that wait for a batch. One commit makes a whole batch of reads wait for a sync, and those reads
 * will bring more commits. So under load, commits that are outnumbered wait for a few replies, and then share one.
 */
export class HeldCommits {
  private readonly commits: Commit[] = [];
  /** How many replies the client had had when they were first held. */
  private heldAt: number | undefined;
  private cancelTimer: (() => void) | undefined;

  /** `onOverdue` sends what `release` then gives. */
  constructor(
    private readonly runtime: Runtime,
    private readonly onOverdue: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.commits.length === 0;
  }

  add(operation: Atomic, listener: Listener<Answer>): void {
    this.commits.push({ operation, listener });
  }

  /** Gives all of them or none. The calls are those in the open batch, and those in flight. */
  release(openCalls: number, callsInFlight: number, replies: number): Commit[] {
    const { length } = this.commits;
    const isOutnumbered =
      openCalls >= Math.max(minOtherCalls, length) || (callsInFlight >= minOtherCalls && length < fewCommits);
    this.heldAt ??= replies;
    if (!isOutnumbered || replies - this.heldAt >= maxHeldReplies) return this.takeAll();
    this.cancelTimer ??= this.runtime.timer(maxHeldMs, "foreground", () => {
      this.heldAt = -Infinity;
      this.onOverdue();
    });
    return [];
  }

  takeAll(): Commit[] {
    this.cancelTimer?.();
    this.cancelTimer = this.heldAt = undefined;
    return this.commits.splice(0);
  }
}
