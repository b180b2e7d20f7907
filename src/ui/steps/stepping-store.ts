import { PercolatorError } from "../../base/errors.js";
import type { Answer, Operation, Store } from "../../store/contract.js";

interface Held {
  readonly operation: Operation;
  resolve(answer: Answer | Error): void;
}

/** One client's view of a store, in which the operations that `holds` picks wait to be let through one by one. */
export class SteppingStore implements Store {
  private readonly held: Held[] = [];
  private isCrashed = false;

  constructor(
    private readonly store: Store,
    private readonly namespace: string,
    private readonly holds: (operation: Operation) => boolean,
  ) {}

  get next(): Operation | undefined {
    return this.held[0]?.operation;
  }

  /** Not `ordered` and with no short cut, so that each timestamp is a call of its own, as in the paper. */
  connect: Store["connect"] = async (options) => ({
    ...(await this.store.connect(options)),
    ordered: false,
    optional: [],
  });

  run(_: string, operations: readonly Operation[]): Promise<(Answer | Error)[]> {
    return Promise.all(
      operations.map((operation) => {
        if (this.isCrashed) return death();
        if (!this.holds(operation)) return this.apply(operation);
        return new Promise<Answer | Error>((resolve) => this.held.push({ operation, resolve }));
      }),
    );
  }

  /** Lets `next` through. `witness` sees the answer before the client does. */
  async step(witness: (answer: Answer | Error) => void): Promise<void> {
    const { operation, resolve } = this.held.shift() as Held;
    const answer = await this.apply(operation);
    witness(answer);
    resolve(answer);
  }

  /** Nothing more reaches the store. */
  async close(): Promise<void> {
    this.isCrashed = true;
    for (const { resolve } of this.held.splice(0)) resolve(death());
  }

  private async apply(operation: Operation): Promise<Answer | Error> {
    return (await this.store.run(this.namespace, [operation]))[0];
  }
}

function death(): Error {
  return new PercolatorError("CLOSED", "The client has crashed.");
}
