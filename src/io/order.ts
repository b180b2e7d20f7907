// The protocol rests on two orders: a read comes after its snapshot's timestamp, and a commit's timestamp after its
// locks. Waiting for each answer gives both. An ordered store applies a batch as writes, timestamps, reads, so there
// the second call can travel with the first, and is made again only if the first did not succeed in that batch.
import { ignore } from "../base/errors.js";
import type { Control } from "../encoding/control-record.js";
import type { Timestamp } from "../protocol/head.js";
import type { Answers, Get, Scan, ScanRow } from "../store/contract.js";
import { currentControl } from "./control.js";
import type { Session } from "./session.js";
import { Wait } from "./wait.js";

type Read = Get | Scan | ScanRow;

/** Stamp, then read. */
export class Moment {
  readonly taken: Promise<Timestamp>;
  private ts: Timestamp | undefined;
  private tries = 0;
  /** The batch that carries the last try. */
  private generation = -1;

  /** A `unique` timestamp can name a transaction, but writes to the store. `how` is the way that its reads are made. */
  constructor(
    private readonly session: Session,
    readonly kind: "unique" | "shared",
    private readonly how: "call" | "share",
  ) {
    const { batcher, oracle } = session.client;
    this.taken = session.ask((listener) => {
      this.tries++;
      this.generation = batcher.generation;
      if (kind === "unique") oracle.next(listener);
      else oracle.now(listener);
    });
    this.taken.then((ts) => (this.ts = ts), ignore);
  }

  /** Makes the read after the timestamp is taken. */
  read<R extends Read>(read: R): Promise<Answers[R["kind"]]> {
    return this.ts === undefined ? this.readOnceTaken(read) : this.send(read);
  }

  private send<R extends Read>(read: R): Promise<Answers[R["kind"]]> {
    return this.session[this.how](read);
  }

  private readOnceTaken<R extends Read>(read: R): Promise<Answers[R["kind"]]> {
    const { session, tries } = this;
    const { batcher, oracle } = session.client;
    const isBehind = batcher.ordered && batcher.generation === this.generation && session.client.isHome(read);
    const knownTs = oracle.highest;
    if (!isBehind && !(this.kind === "shared" && oracle.isQuiet)) return this.taken.then(() => this.send(read));
    return this.send(read).then((early) => {
      const check = (ts: Timestamp): Answers[R["kind"]] | Promise<Answers[R["kind"]]> => {
        // On any store: if the counter has not moved since before the read was sent, it had our timestamp already then.
        const isInOrder = (isBehind && this.tries === tries) || ts <= knownTs;
        return isInOrder ? early : this.send(read);
      };
      return this.ts === undefined ? this.taken.then(check) : check(this.ts);
    });
  }
}

/** What a commit learns once all its locks are in place. */
export interface Stamp {
  readonly commitTs: Timestamp;
  readonly control: Control;
}

/** Write, then stamp. `write` sends its calls before it returns, and says whether it needed no others. */
export async function writeThenStamp(session: Session, write: () => Promise<boolean>): Promise<Stamp> {
  const { batcher, oracle } = session.client;
  const { generation } = batcher;
  const { catalogueId } = session.client.control.latest;
  const writing = write();
  const canFollow = batcher.ordered && batcher.generation === generation && !session.hasLeftHome;
  const alongside = canFollow
    ? session.askOnce<Timestamp>((listener) => oracle.next(listener)).catch(ignore)
    : undefined;
  const early = (await writing) ? await alongside : undefined;
  const [commitTs, control] = await Promise.all([early ?? session.timestamp(), currentControl(session)]);
  return control.catalogueId === catalogueId ? { commitTs, control } : stampAfter(session, control);
}

/** An index that the catalogue lacks must be gone by the commitTs, or a snapshot above that may have read it. */
async function stampAfter(session: Session, before: Control, wait = new Wait(session)): Promise<Stamp> {
  const commitTs = await session.timestamp();
  const control = await currentControl(session);
  if (before.indexes.every(({ id }) => control.indexes.some((index) => index.id === id))) return { commitTs, control };
  wait.lostRace(() => "the indexes, which others keep dropping");
  return stampAfter(session, control, wait);
}
