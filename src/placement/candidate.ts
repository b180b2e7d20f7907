import { invalid } from "../base/errors.js";
import { randomName } from "../base/runtime.js";
import { space } from "../encoding/cell.js";
import { scanRows } from "../encoding/keys.js";
import { homeStore } from "../encoding/placement.js";
import { Batcher } from "../io/batcher.js";
import { getControl } from "../io/known-control.js";
import type { Session } from "../io/session.js";
import type { Answers, Operation } from "../store/contract.js";
import { markWrites, readMark } from "./mark.js";
import { aboutStoreOf, type Target } from "./placed-store.js";

/** Short, since it is part of the keys of an observer's records. */
const identityLength = 12;

/** A store that is given for a table which is not placed yet. */
export class Candidate {
  private readonly batcher: Batcher;

  /** `database` is the identity of the home store. */
  constructor(
    private readonly session: Session,
    readonly target: Target,
    private readonly database: string,
  ) {
    this.batcher = new Batcher(target.store, target.namespace, false, session.runtime);
  }

  /** The identity that it has, or else one that it could be given. It writes no record. */
  examine(): Promise<string> {
    const { store, namespace, durability } = this.target;
    return this.named(async () => {
      await store.connect({ namespace, durability, create: true });
      // Whoever wrote a head had marked the store before.
      const { records } = await this.call(scanRows(space.heads, 1, true));
      const identity = await this.identity();
      if (!identity && records.length > 0) throw invalid("It holds cells, and nothing that says whose they are.");
      return identity ?? randomName(this.session.runtime).slice(0, identityLength);
    });
  }

  /** Makes it a store of this database. Gives its identity, which is not the `drawn` one if it had another first. */
  enlist(drawn: string): Promise<string> {
    return this.named(async () => {
      if (drawn === homeStore) return drawn;
      await this.call(markWrites(drawn, this.database).first);
      const identity = await this.identity();
      if (!identity) throw invalid("It has lost a write.");
      await Promise.all(markWrites(identity, this.database).copies.map((copy) => this.call(copy)));
      return identity;
    });
  }

  private async identity(): Promise<string | undefined> {
    const mark = readMark(await this.call(getControl));
    if (!mark) return undefined;
    if (mark.placedIn === this.database) return mark.identity;
    if (mark.identity === this.database) return homeStore;
    const role = mark.placedIn ? "keeps tables" : "is the home";
    const { namespace } = this.target;
    throw invalid(`Its namespace "${namespace}" ${role} of another database. Use another store or namespace.`);
  }

  private call<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.session.ask((listener) => this.batcher.send(operation, listener));
  }

  private named<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error) => Promise.reject(aboutStoreOf(this.target.table, error)));
  }
}
