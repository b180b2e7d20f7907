import type { Database } from "../../api/database.js";
import { type OpenOptions, open } from "../../api/open.js";
import { hasCode, messageOf } from "../../base/errors.js";
import { cellOfKey, space } from "../../encoding/cell.js";
import { decodeHead } from "../../encoding/head-record.js";
import type { Get, Operation, Store, StoredRecord, Swap } from "../../store/contract.js";
import type { ActorView, LogEntry } from "../wire.js";
import type { StoppedClock } from "./clock.js";
import { type Narration, narrateLostSwap, narrateRead, narrateSwap } from "./narration.js";
import { SteppingStore } from "./stepping-store.js";

const conflict = "Fails with CONFLICT: another transaction was in its way. It changed nothing, and may try again.";

type Note = Omit<LogEntry, "who">;

/** A real client that makes one call to the store each time that it is stepped. */
export class Actor {
  private readonly link: SteppingStore;
  private isStarted = false;
  private isCrashed = false;
  private startTs = 0;
  /** Its last step placed or sealed a lock of its own, so the next timestamp is for its commit. */
  private hasJustLocked = false;
  private readonly said = new Set<string>();
  /** It has paused since it last found anything new. */
  private isWaiting = false;
  private ending = "";

  constructor(
    private readonly store: Store,
    private readonly options: OpenOptions & { namespace: string; runtime: StoppedClock },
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
      .catch((error) => (hasCode(error, "CONFLICT") ? conflict : messageOf(error)))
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

  /** One call, and those after it that only confirm what the client knows. */
  async step(): Promise<void> {
    await this.call();
    while (this.link.next && !this.isWaiting && (await this.isRepeat(this.link.next))) await this.call();
  }

  async crash(): Promise<void> {
    if (!this.isRunning) return;
    this.isCrashed = true;
    this.note({ text: "Crashes. Whatever it has locked stays locked." });
    await this.link.close();
  }

  private async call(): Promise<void> {
    const { next } = this.link;
    if (!next) return;
    const clock = this.options.runtime;
    const { plan, isLocking = false, ...note } = await this.narrate(next);
    const [isRepeat, pauses] = [await this.isRepeat(next), clock.pauses];
    this.hasJustLocked = isLocking;
    this.said.add(note.text);
    await this.link.step((answer) => {
      if (next.kind === "increment") this.noteTimestamp(note.text, answer as number);
      else if (!isRepeat) this.note(note);
      else if (this.isWaiting) this.note({ text: "Waits for that lock to go, and keeps looking.", looks: 1 });
    });
    await clock.settle();
    this.isWaiting = clock.pauses > pauses || (this.isWaiting && isRepeat);
  }

  private noteTimestamp(text: string, ts: number): void {
    const meaning = this.startTs ? "" : " Its snapshot is whatever was committed before that.";
    this.startTs ||= ts;
    this.note({ text: `${text} ${ts}.${meaning}` });
  }

  private async isRepeat(operation: Operation): Promise<boolean> {
    return operation.kind === "get" && this.said.has((await this.narrate(operation)).text);
  }

  /** Bookkeeping passes unseen: the client's lease, the safe point, and the check of a timestamp that it has read. */
  private isStep(operation: Operation): boolean {
    if (!this.isStarted) return false;
    if (operation.kind === "increment") return this.startTs === 0 || this.hasJustLocked;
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
    const after = decodeHead(operation.value, cell);
    if (operation.expected !== stored.revision) return narrateLostSwap(cell.row, after, this.startTs);
    return narrateSwap(cell.row, head, after, this.startTs);
  }
}
