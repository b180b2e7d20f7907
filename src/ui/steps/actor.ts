import type { Database } from "../../api/database.js";
import { type OpenOptions, open } from "../../api/open.js";
import { hasCode, messageOf } from "../../base/errors.js";
import type { Runtime } from "../../base/runtime.js";
import { cellOfKey, space } from "../../encoding/cell.js";
import { decodeHead } from "../../encoding/head-record.js";
import type { Get, Operation, Store, StoredRecord, Swap } from "../../store/contract.js";
import type { ActorView, LogEntry } from "../wire.js";
import { type Narration, narrateRead, narrateSwap } from "./narration.js";
import { SteppingStore } from "./stepping-store.js";

type Note = Omit<LogEntry, "who">;

/** A real client that makes one call to the store each time that it is stepped. */
export class Actor {
  private readonly link: SteppingStore;
  private isStarted = false;
  private isCrashed = false;
  private startTs = 0;
  private lastKind: Operation["kind"] | undefined;
  private ending = "";

  constructor(
    private readonly store: Store,
    private readonly options: OpenOptions & { namespace: string; runtime: Runtime },
    private readonly note: (note: Note) => void,
  ) {
    this.link = new SteppingStore(store, options.namespace, (operation) => this.isStep(operation));
  }

  get isRunning(): boolean {
    return this.link.next !== undefined;
  }

  /** `script` gives how it ended. */
  async start(script: (db: Database) => Promise<string>): Promise<void> {
    const db = await open(this.link, this.options);
    this.isStarted = true;
    void script(db)
      .catch((error) => (hasCode(error, "CONFLICT") ? "Fails with CONFLICT. It changed nothing." : messageOf(error)))
      .then((text) => {
        if (this.isCrashed) return;
        this.ending = text;
        this.note({ text });
      });
  }

  async view(): Promise<ActorView> {
    const { next } = this.link;
    if (next) return { state: "running", status: `Next: ${(await this.narrate(next)).plan}` };
    return this.isCrashed ? { state: "crashed", status: "Crashed." } : { state: "done", status: this.ending };
  }

  async step(): Promise<void> {
    const { next } = this.link;
    if (!next) return;
    const { plan, ...note } = await this.narrate(next);
    this.lastKind = next.kind;
    await this.link.step((answer) => {
      if (next.kind !== "increment") return this.note(note);
      this.startTs ||= answer as number;
      this.note({ text: `${note.text} ${answer}.` });
    });
  }

  async crash(): Promise<void> {
    if (!this.isRunning) return;
    this.isCrashed = true;
    this.note({ text: "Crashes. Whatever it has locked stays locked." });
    await this.link.close();
  }

  /** Bookkeeping passes unseen: the client's lease, the safe point, and the check of a timestamp that it has read. */
  private isStep(operation: Operation): boolean {
    if (!this.isStarted) return false;
    if (operation.kind === "increment") return this.lastKind !== "get";
    return (operation.kind === "get" || operation.kind === "swap") && operation.row.startsWith(space.heads);
  }

  private async narrate(operation: Operation): Promise<Narration> {
    if (operation.kind === "increment") {
      const which = this.startTs ? "commit" : "start";
      return { plan: `take a ${which} timestamp`, text: `Takes ${which} timestamp` };
    }
    const { row, column } = operation as Get | Swap;
    const cell = cellOfKey({ row, column });
    const [stored] = (await this.store.run(this.options.namespace, [{ kind: "get", row, column }])) as [StoredRecord];
    const head = decodeHead(stored.value, cell);
    if (operation.kind !== "swap") return narrateRead(cell.row, head, this.startTs, this.options.runtime.wallMs());
    if (operation.expected === stored.revision)
      return narrateSwap(cell.row, head, decodeHead(operation.value, cell), this.startTs);
    const text = `Tries to write ${cell.row}, but it has changed since it was read: the compare-and-set fails.`;
    return { plan: `write ${cell.row}, which has changed meanwhile`, text };
  }
}
