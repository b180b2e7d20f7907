// An older copy of a store has its identity, so a placed store also has an edition, which rises soon after each write.
// The home notes an edition as begun before the store takes it, and as done afterwards. So unless one of the two has
// gone back, done ≤ edition ≤ begun.
import { hasCode, isError, type PercolatorError, WriteRefused } from "../base/errors.js";
import { forward } from "../base/listener.js";
import { quote, space } from "../encoding/cell.js";
import { editionKey, editionNoteKey } from "../encoding/keys.js";
import { corrupt, decodeHint, encodeJson } from "../encoding/record.js";
import { Batcher, requestTimeoutMs, storeFailure, unanswered, uncheckedMs } from "../io/batcher.js";
import { type Client, perClient } from "../io/client.js";
import { backgroundSession, type Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Answer, Get, Operation, Revision, Store, StoredRecord, Swap } from "../store/contract.js";
import { isRead } from "../store/room.js";
import type { PlacedStore } from "./placed-store.js";

interface Note {
  readonly begun: number;
  readonly done: number;
}

/** The store's edition, and the revision of its record. */
interface Found {
  readonly edition: number;
  readonly revision: Revision | undefined;
}

const allOf = perClient((): Editions[] => []);

/** A placed store that answers only while neither it nor the home is an older copy. */
export class Editions implements Pick<Store, "run"> {
  /** For all calls to the store. */
  readonly batcher: Batcher;
  private readonly getNote: Get;
  /** When the last check that passed began. */
  private checkedMs = -Infinity;
  private loss: PercolatorError | undefined;
  /** This client has written since it last began to raise the edition. */
  private hasWritten = false;
  private state: "idle" | "raising" | { readonly cancelRest: () => void } = "idle";

  constructor(
    private readonly client: Client,
    private readonly store: PlacedStore,
  ) {
    this.batcher = new Batcher(this, store.target.namespace, false, client.runtime);
    this.getNote = { kind: "get", ...editionNoteKey(store.identity) };
    allOf(client).push(this);
  }

  async run(namespace: string, operations: readonly Operation[]): Promise<(Answer | Error)[]> {
    if (this.loss) throw this.loss;
    const isDue = this.client.runtime.elapsedMs() - this.checkedMs >= uncheckedMs;
    // Each batch that finds it due makes its own, so that one which hangs holds up no other.
    const [answers] = await Promise.all([this.runNotingWrites(namespace, operations), isDue && this.check()]);
    if (this.state === "idle") this.raiseIfWritten();
    return answers;
  }

  /** Rejects with `CORRUPT` if either store has gone back. */
  async check(): Promise<Found> {
    const startedMs = this.client.runtime.elapsedMs();
    const found = await this.compare().catch((error) => Promise.reject(storeFailure(error)));
    this.checkedMs = Math.max(this.checkedMs, startedMs);
    return found;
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
      this.state = "idle";
      if (client.closing) this.raiseIfWritten();
      else this.state = { cancelRest: client.runtime.timer(uncheckedMs, "background", () => this.raiseIfWritten()) };
    };
    const raising = this.raise(backgroundSession(client)).catch((error) => {
      this.hasWritten ||= !client.closing && hasCode(error, "STORE_UNAVAILABLE", "TIMEOUT");
      throw error;
    });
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

  private async raise(session: Session): Promise<void> {
    // First, so that a new edition never covers up a loss.
    const { edition, revision } = await this.checkIn(session);
    await this.note(session, "begun", edition + 1);
    const swap: Swap = { kind: "swap", ...editionKey, expected: revision, value: encodeJson({ edition: edition + 1 }) };
    const isOurs = await session.ask<Revision | undefined>((listener) => this.batcher.send(swap, listener));
    // Another's will do, since it came after our check and so after our writes.
    await this.note(session, "done", isOurs ? edition + 1 : (await this.checkIn(session)).edition);
  }

  private checkIn(session: Session): Promise<Found> {
    const limit = { limitMs: requestTimeoutMs, late: () => unanswered(requestTimeoutMs) };
    return session.ask((listener) => forward(listener, session.guard(this.check(), limit)));
  }

  private async note(session: Session, field: keyof Note, edition: number): Promise<void> {
    for (const wait = new Wait(session); ; wait.lostRace(() => "the note of a placed store's edition")) {
      const record = await session.call(this.getNote);
      const note = noteOf(record);
      if (note && note[field] >= edition) return;
      // The home may have gone back since the last check.
      if (note && note.begun < edition - 1) await this.checkIn(session);
      // One that was damaged may have had the next edition as begun.
      const { begun, done } = note ?? { begun: (await this.checkIn(session)).edition + 1, done: 0 };
      const value = encodeJson(field === "done" ? { begun, done: edition } : { begun: Math.max(begun, edition), done });
      if (await session.call({ ...this.getNote, kind: "swap", expected: record?.revision, value })) return;
    }
  }

  /** The two are read at once. If they disagree, the one that seems to be behind is read again. Damage proves nothing. */
  private async compare(): Promise<Found> {
    const { batcher: home } = this.client;
    let [record, note] = await Promise.all([this.readEdition(), home.ask(this.getNote).then(noteOf)]);
    const isStoreBehind = (): boolean => (editionOf(record) ?? Infinity) < (note?.done ?? 0);
    const isHomeBehind = (): boolean => (note?.begun ?? Infinity) < (editionOf(record) ?? 0);
    const store = `store of table ${quote(this.store.target.table)}`;
    if (isStoreBehind()) record = await this.readEdition();
    if (isStoreBehind()) {
      this.loss = corrupt(`The ${store} is older than the home: it has lost writes, as in a partial restore`);
      throw this.loss;
    }
    if (isHomeBehind()) note = noteOf(await home.ask(this.getNote));
    if (isHomeBehind()) throw home.stopAtLoss(`The home is older than the ${store}`);
    return { edition: editionOf(record) ?? note?.begun ?? 0, revision: record?.revision };
  }

  private async readEdition(): Promise<StoredRecord | undefined> {
    const [answer] = await this.store.run(this.store.target.namespace, [{ kind: "get", ...editionKey }]);
    if (isError(answer)) throw answer;
    return answer as StoredRecord | undefined;
  }
}

/** For a client that closes: its last writes get their editions at once. */
export function raiseEditions(client: Client): void {
  for (const editions of allOf(client)) editions.raiseIfWritten();
}

function changesData(operation: Operation): boolean {
  return !isRead(operation) && "row" in operation && !operation.row.startsWith(space.meta);
}

/** `undefined` if it is damaged. */
function editionOf(record: StoredRecord | undefined): number | undefined {
  return record ? decodeHint<{ edition: number }>(record.value)?.edition : 0;
}

/** `undefined` if it is damaged. */
function noteOf(record: StoredRecord | undefined): Note | undefined {
  return record ? decodeHint<Note>(record.value) : { begun: 0, done: 0 };
}
