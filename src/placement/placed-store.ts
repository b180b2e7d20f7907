import { invalid, isError, PercolatorError, WriteRefused } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import { cellOfKey, describeCell, keyOverheadBytes, quote, space } from "../encoding/cell.js";
import { homeStore, isLibraryTable } from "../encoding/placement.js";
import { requestTimeoutMs, storeFailure } from "../io/batcher.js";
import { getControl } from "../io/known-control.js";
import type { Answer, ConnectOptions, Operation, Store, StoredRecord, StoreTraits } from "../store/contract.js";
import { getCopy, readMark } from "./mark.js";

/** A store as `place` gives it, with the first table that names it. */
export interface Target {
  readonly table: string;
  readonly store: Store;
  readonly namespace: string;
  readonly durability: ConnectOptions["durability"];
}

type Results = (Answer | Error)[];

/**
 * A store that answers only while it is the one that the catalogue names. It connects when it is first used, and again
 * after a failure or a silence, so a client can open while it is down.
 */
export class PlacedStore implements Pick<Store, "run"> {
  /** Known once it is verified. */
  private traits: StoreTraits | undefined;
  private connecting: Promise<StoreTraits> | undefined;
  /** When the try under way counts as lost. */
  private lostAtMs = 0;
  private loss: PercolatorError | undefined;
  private turn: number;

  /** `database` is the identity of the home store. */
  constructor(
    readonly target: Target,
    readonly identity: string,
    private readonly database: string,
    private readonly runtime: Runtime,
  ) {
    this.turn = Math.floor(runtime.random() * 1024);
  }

  /** Connects, and throws unless it is the right store. */
  verified(): Promise<StoreTraits> {
    const nowMs = this.runtime.elapsedMs();
    if (this.connecting && nowMs < this.lostAtMs) return this.connecting;
    this.lostAtMs = nowMs + requestTimeoutMs;
    this.connecting = this.connect().then(
      (traits) => {
        this.traits = traits;
        return traits;
      },
      (error) => {
        this.connecting = undefined;
        throw aboutStoreOf(this.target.table, error);
      },
    );
    return this.connecting;
  }

  async run(namespace: string, operations: readonly Operation[]): Promise<Results> {
    const { ordered, maxKeyBytes } = this.traits ?? (await this.verified());
    const refusals = operations.map((operation) => tooLong(operation, maxKeyBytes));
    const sent = operations.filter((_, at) => !refusals[at]);
    const answers = await this.runMarked(namespace, sent);
    // With no order, the store may have been emptied after the mark was read and before something was found missing.
    const isInOrder = ordered && !answers.some(isError);
    if (!isInOrder && sent.some((operation, at) => mayShowAbsence(operation, answers[at])))
      await this.runMarked(namespace, []);
    let next = 0;
    return refusals.map((refusal) => refusal ?? answers[next++]);
  }

  private async connect(): Promise<StoreTraits> {
    const { store, namespace, durability } = this.target;
    const traits = await store.connect({ namespace, durability, create: false });
    const mark = readMark(lastRecord(await store.run(namespace, [getControl])));
    const isHome = this.identity === homeStore;
    if (mark?.identity === (isHome ? this.database : this.identity)) return traits;
    const what = mark ? "another store" : "empty, or another store";
    throw invalid(`It is not the one that the table was placed on: it is ${what}. Check its target and namespace.`);
  }

  private async runMarked(namespace: string, operations: readonly Operation[]): Promise<Results> {
    if (this.loss) throw this.loss;
    const answers = await this.target.store.run(namespace, [...operations, getCopy(this.turn++)]);
    if (answers.length !== operations.length + 1) throw new Error("it gave the wrong number of answers");
    // A full store may refuse the read for its company.
    if (answers.at(-1) instanceof WriteRefused && operations.length > 0)
      return this.runMarked(namespace, []).then(() => answers.slice(0, -1));
    if (readMark(lastRecord(answers))?.identity === this.identity) return answers.slice(0, -1);
    const fault = `The store of table ${quote(this.target.table)} was emptied or replaced while this client was open`;
    this.loss = new PercolatorError("CORRUPT", `${fault}. Check its target, or restore the database from a backup.`);
    throw this.loss;
  }
}

/** The same failure, with the table by which the user knows the store. */
export function aboutStoreOf(table: string, cause: unknown): PercolatorError {
  const { code, message } = storeFailure(cause);
  return new PercolatorError(code, `The store given for table ${quote(table)} cannot be used. ${message}`, { cause });
}

function lastRecord(answers: Results): StoredRecord | undefined {
  const answer = answers.at(-1);
  if (isError(answer)) throw answer;
  return answer as StoredRecord | undefined;
}

function mayShowAbsence({ kind }: Operation, answer: Answer | Error): boolean {
  return kind === "scan" || kind === "scanRow" || (kind === "get" && answer === undefined);
}

/** A client checks names against its home's limit, and this store's may be lower. A head is read before it is written. */
function tooLong(operation: Operation, maxKeyBytes: number): PercolatorError | undefined {
  if (operation.kind !== "get" || !operation.row.startsWith(space.heads)) return undefined;
  const limit = maxKeyBytes - keyOverheadBytes;
  if (3 * (operation.row.length + operation.column.length) <= limit) return undefined;
  const cell = cellOfKey(operation);
  const bytes = Buffer.byteLength(cell.table + cell.row + cell.column);
  if (bytes <= limit || isLibraryTable(cell.table)) return undefined;
  const fault = `The names of ${describeCell(cell)} take ${bytes} bytes together`;
  return new PercolatorError("LIMIT_EXCEEDED", `${fault}; the store of that table allows ${limit}.`);
}
