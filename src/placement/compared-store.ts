import { hasCode, PercolatorError, WriteRefused } from "../base/errors.js";
import { quote, space } from "../encoding/cell.js";
import { Batcher, storeFailure, uncheckedMs } from "../io/batcher.js";
import { type Client, perClient } from "../io/client.js";
import { backgroundSession } from "../io/session.js";
import type { Answer, Operation, Store } from "../store/contract.js";
import { isRead } from "../store/room.js";
import { Editions } from "./editions.js";
import type { PlacedStore } from "./placed-store.js";

const maxRestMs = 60_000;
const allOf = perClient((): ComparedStore[] => []);

/** A placed store that answers only while neither it nor the home is an older copy. It decides when to check and raise the edition. */
export class ComparedStore implements Pick<Store, "run"> {
  /** For all calls to the store. */
  readonly batcher: Batcher;
  readonly editions: Editions;
  /** This client has written since it last began to raise the edition. */
  private hasWritten = false;
  /** Of raises, in a row. */
  private failures = 0;
  private state: "idle" | "raising" | { readonly cancelRest: () => void } = "idle";

  constructor(
    private readonly client: Client,
    private readonly store: PlacedStore,
  ) {
    this.batcher = new Batcher(this, store.target.namespace, false, client.runtime);
    this.editions = new Editions(client, store);
    allOf(client).push(this);
  }

  async run(namespace: string, operations: readonly Operation[]): Promise<(Answer | Error)[]> {
    const { editions } = this;
    if (editions.loss) throw editions.loss;
    const isDue = this.client.runtime.elapsedMs() - editions.checkedMs >= uncheckedMs;
    // Each batch that finds it due makes its own, so that one which hangs holds up no other.
    const [answers] = await Promise.all([this.runNotingWrites(namespace, operations), isDue && editions.check()]);
    // A check that has passed shows that an outage is over.
    if (this.state === "idle" || (isDue && this.failures > 0)) this.raiseIfWritten();
    return answers;
  }

  /** It rests between two editions, and this cuts that short. */
  raiseIfWritten(): void {
    const { client, state } = this;
    if (state === "raising") return;
    if (state !== "idle") state.cancelRest();
    this.state = this.hasWritten ? "raising" : "idle";
    if (!this.hasWritten) return;
    this.hasWritten = false;
    const rest = (): void => {
      const restMs = Math.min(uncheckedMs * 2 ** this.failures, maxRestMs);
      this.state = "idle";
      if (client.closing) this.raiseIfWritten();
      else this.state = { cancelRest: client.runtime.timer(restMs, "background", () => this.raiseIfWritten()) };
    };
    const raising = this.editions.raise(backgroundSession(client), this.batcher).then(
      () => (this.failures = 0),
      (error) => {
        this.hasWritten ||= !client.closing && hasCode(error, "STORE_UNAVAILABLE", "TIMEOUT");
        if (this.failures++ > 0 && !hasCode(error, "CORRUPT")) return;
        const { code, message } = storeFailure(error);
        const fault = `Cannot note a write to the store of table ${quote(this.store.target.table)}`;
        throw new PercolatorError(code, `${fault}. ${message}`, { cause: error });
      },
    );
    void client.background(raising.finally(rest));
  }

  /** A write that fails or misses may have been applied. */
  private async runNotingWrites(namespace: string, operations: readonly Operation[]): Promise<(Answer | Error)[]> {
    let answers: (Answer | Error)[] = [];
    try {
      answers = await this.store.run(namespace, operations);
      return answers;
    } finally {
      this.hasWritten ||= operations.some((each, at) => changesData(each) && !(answers[at] instanceof WriteRefused));
    }
  }
}

/** For a client that closes: its last writes get their editions at once. */
export function raiseEditions(client: Client): void {
  for (const store of allOf(client)) store.raiseIfWritten();
}

function changesData(operation: Operation): boolean {
  return !isRead(operation) && "row" in operation && !operation.row.startsWith(space.meta);
}
