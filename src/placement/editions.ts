// An older copy of a store has its identity, so a placed store also has an edition, which rises soon after each write.
// The home notes an edition as begun before the store takes it, and as done afterwards. So unless one of the two has
// gone back, done ≤ edition ≤ begun.
import { isError, type PercolatorError } from "../base/errors.js";
import { forward } from "../base/listener.js";
import { quote } from "../encoding/cell.js";
import { editionKey, editionNoteKey } from "../encoding/keys.js";
import { corrupt, decodeHint, encodeJson } from "../encoding/record.js";
import { type Batcher, requestTimeoutMs, storeFailure, unanswered } from "../io/batcher.js";
import { type Client, databaseClosed } from "../io/client.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Get, Revision, StoredRecord, Swap } from "../store/contract.js";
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

/** Holds one placed store against the home. */
export class Editions {
  private readonly getNote: Get;
  /** When the last check that passed began. */
  checkedMs = -Infinity;
  /** Once the store is known to have gone back. */
  loss: PercolatorError | undefined;

  constructor(
    private readonly client: Client,
    private readonly store: PlacedStore,
  ) {
    this.getNote = { kind: "get", ...editionNoteKey(store.identity) };
  }

  /** Rejects with `CORRUPT` if either store has gone back. */
  async check(): Promise<Found> {
    const startedMs = this.client.runtime.elapsedMs();
    const found = await this.compare().catch((error) => Promise.reject(storeFailure(error)));
    this.checkedMs = Math.max(this.checkedMs, startedMs);
    return found;
  }

  /** `batcher` is the store's. */
  async raise(session: Session, batcher: Batcher): Promise<void> {
    // First, so that a new edition never covers up a loss.
    const { edition, revision } = await this.checkIn(session);
    await this.note(session, "begun", edition + 1);
    const swap: Swap = { kind: "swap", ...editionKey, expected: revision, value: encodeJson({ edition: edition + 1 }) };
    const isOurs = await session.ask<Revision | undefined>((listener) => batcher.send(swap, listener));
    // Another's will do, since it came after our check and so after our writes.
    await this.note(session, "done", isOurs ? edition + 1 : (await this.checkIn(session)).edition);
  }

  private checkIn(session: Session): Promise<Found> {
    const limit = { limitMs: requestTimeoutMs, late: () => unanswered(requestTimeoutMs) };
    let tries = 0;
    // The home's answers would keep `close` waiting for a store that is down.
    return session.ask((listener) =>
      tries++ > 0 && this.client.closing
        ? listener.reject(databaseClosed())
        : forward(listener, session.guard(this.check(), limit)),
    );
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
    if (isHomeBehind() || editionOf(record) === undefined) note = noteOf(await home.ask(this.getNote));
    if (isHomeBehind()) throw home.stopAtLoss(`The home is older than the ${store}`);
    return { edition: editionOf(record) ?? note?.begun ?? 0, revision: record?.revision };
  }

  private async readEdition(): Promise<StoredRecord | undefined> {
    const [answer] = await this.store.run(this.store.target.namespace, [{ kind: "get", ...editionKey }]);
    if (isError(answer)) throw answer;
    return answer as StoredRecord | undefined;
  }
}

/** `undefined` if it is damaged. */
function editionOf(record: StoredRecord | undefined): number | undefined {
  return record ? decodeHint<{ edition: number }>(record.value)?.edition : 0;
}

/** `undefined` if it is damaged. */
function noteOf(record: StoredRecord | undefined): Note | undefined {
  return record ? decodeHint<Note>(record.value) : { begun: 0, done: 0 };
}
