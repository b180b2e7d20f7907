// Long records go a few at a time, as many as the link carries promptly. So each request is answered well within its
// deadline however long the value is, and heartbeats and other transactions get their turns in between.
import { hasCode, ignore } from "../base/errors.js";
import { Deferred } from "../base/listener.js";
import type { Runtime } from "../base/runtime.js";
import type { Answers, Atomic, Get, Put } from "../store/contract.js";
import { sizeOf } from "./batch.js";
import { perClient } from "./client.js";
import type { Session } from "./session.js";
import { Wait } from "./wait.js";

type Bulky = Get | Put | Atomic;

/** A smaller commit is not worth pacing. */
export const bulkBytes = 4096;
const minWindowBytes = 64 * 1024;
const firstWindowBytes = 128 * 1024;
const maxWindowBytes = 16 * 1024 * 1024;
/** How much longer than the quickest one a round may take. */
const maxQueueMs = 200;
/** What was learnt of a link is forgotten after a pause of this length. */
const memoryMs = 10_000;

/** One direction of a client's link. */
class Lane {
  private windowBytes = firstWindowBytes;
  private flyingBytes = 0;
  private quickestMs = Infinity;
  private usedMs = 0;
  private readonly waiting: { readonly wanted: readonly Bulky[]; readonly turn: Deferred<Bulky[]> }[] = [];

  constructor(private readonly runtime: Runtime) {}

  /** Gives the first of the operations, as many as may go now and at least one. Call `leave` with them afterwards. */
  enter(wanted: readonly Bulky[]): Bulky[] | Promise<Bulky[]> {
    if (this.flyingBytes === 0 && this.runtime.elapsedMs() - this.usedMs > memoryMs) {
      this.windowBytes = firstWindowBytes;
      this.quickestMs = Infinity;
    }
    const round = this.waiting.length === 0 ? this.admit(wanted) : [];
    if (round.length > 0) return round;
    const turn = new Deferred<Bulky[]>();
    this.waiting.push({ wanted, turn });
    return turn.promise;
  }

  /** Fits the window to how long a round took. */
  answered(round: readonly Bulky[], tookMs: number): void {
    this.quickestMs = Math.min(this.quickestMs, tookMs);
    const lateMs = tookMs - this.quickestMs;
    const bytes = bytesOf(round);
    if (lateMs > maxQueueMs) this.windowBytes = Math.max(minWindowBytes, this.windowBytes - bytes / 2);
    // A window that was not filled has not been tried.
    else if (tookMs < 2 * maxQueueMs && 2 * this.flyingBytes >= this.windowBytes)
      this.windowBytes = Math.min(maxWindowBytes, this.windowBytes + bytes);
  }

  /** Those who wait hear of it too, or each would have to wait out a silent store in turn. */
  failed(error: unknown): void {
    this.windowBytes = minWindowBytes;
    for (const { turn } of this.waiting.splice(0)) turn.reject(error);
  }

  leave(round: readonly Bulky[]): void {
    this.flyingBytes -= bytesOf(round);
    this.usedMs = this.runtime.elapsedMs();
    for (let next = this.waiting[0]; next; next = this.waiting[0]) {
      const admitted = this.admit(next.wanted);
      if (admitted.length === 0) return;
      this.waiting.shift();
      next.turn.resolve(admitted);
    }
  }

  private admit(wanted: readonly Bulky[]): Bulky[] {
    const round: Bulky[] = [];
    for (const operation of wanted) {
      const bytes = this.flyingBytes + bytesOf([operation]);
      if (bytes > this.windowBytes && this.flyingBytes > 0) break;
      this.flyingBytes = bytes;
      round.push(operation);
    }
    return round;
  }
}

const lanesOf = perClient(({ runtime }) => ({ up: new Lane(runtime), down: new Lane(runtime) }));

/** As `session.call` for each operation. They are all reads or all writes. The timeout counts from the last answer. */
export async function carry<O extends Bulky>(
  session: Session,
  operations: readonly O[],
): Promise<Answers[O["kind"]][]> {
  const lane = lanesOf(session.client)[operations[0]?.kind === "get" ? "down" : "up"];
  const answers = new Map<Bulky, unknown>();
  let wait = new Wait(session);
  for (let left = operations; left.length > 0; ) {
    const failure = await sendRound(session, lane, left, answers).then(ignore, (error) => ({ error }));
    if (operations.length - answers.size < left.length) wait = new Wait(session);
    left = left.filter((operation) => !answers.has(operation));
    if (failure) await wait.afterFailure(failure.error);
  }
  return operations.map((operation) => answers.get(operation) as Answers[O["kind"]]);
}

async function sendRound(
  session: Session,
  lane: Lane,
  left: readonly Bulky[],
  answers: Map<Bulky, unknown>,
): Promise<void> {
  const entering = lane.enter(left);
  const round = Array.isArray(entering) ? entering : await awaitTurn(session, lane, entering);
  const startedMs = session.runtime.elapsedMs();
  const send = async (operation: Bulky): Promise<unknown> => answers.set(operation, await session.callOnce(operation));
  const failure = (await Promise.allSettled(round.map(send))).find((result) => result.status === "rejected");
  if (!failure) lane.answered(round, session.runtime.elapsedMs() - startedMs);
  else if (hasCode(failure.reason, "STORE_UNAVAILABLE")) lane.failed(failure.reason);
  lane.leave(round);
  if (failure) throw failure.reason;
}

function awaitTurn(session: Session, lane: Lane, turn: Promise<Bulky[]>): Promise<Bulky[]> {
  return session.guard(turn).catch((error) => {
    turn.then((unused) => lane.leave(unused), ignore);
    throw error;
  });
}

function bytesOf(operations: readonly Bulky[]): number {
  let bytes = 0;
  for (const operation of operations) {
    if (operation.kind === "get") bytes += Math.ceil(operation.expectedBytes ?? 0);
    else bytes += operation.kind === "put" ? operation.value.length : sizeOf(operation).bytes;
  }
  return bytes;
}
