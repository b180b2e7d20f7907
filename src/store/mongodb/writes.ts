import type { Document } from "mongodb";
import type { Answers, Revision } from "../contract.js";
import type { Write } from "../remote/batch.js";
import { newRevision } from "../remote/revision.js";
import { type Collection, commandOptions, errorCodes, hasServerCode, hint, writeConcern } from "./collection.js";
import { counterOf, hashOf, idOf } from "./layout.js";

type WriteAnswer = Answers[Write["kind"]] | Error;

/** The server's answer to one operation of a `bulkWrite`. */
interface Outcome {
  readonly idx: number;
  readonly ok: 0 | 1;
  /** How many documents it matched or inserted. */
  readonly n?: number;
  readonly code?: number;
  readonly errmsg?: string;
}

export async function write(collection: Collection, namespace: string, writes: Write[]): Promise<WriteAnswer[]> {
  collection.writing += writes.length;
  const answers = await bulkWrite(collection, namespace, writes).finally(() => (collection.writing -= writes.length));
  // Of two upserts that both found nothing, one fails on the other's new document. Its second try replaces that.
  const lost = writes.filter((write, at) => write.kind === "put" && answers[at] === undefined);
  if (lost.length === 0) return answers;
  const again = (await bulkWrite(collection, namespace, lost).catch((error: Error) => lost.map(() => error))).values();
  return answers.map((answer, at) =>
    writes[at]?.kind === "put" ? (answer ?? again.next().value ?? new Error("A put lost two races")) : answer,
  );
}

async function bulkWrite({ db, name }: Collection, namespace: string, writes: Write[]): Promise<WriteAnswer[]> {
  const revisions = writes.map(newRevision);
  const command = {
    bulkWrite: 1,
    nsInfo: [{ ns: `${db.databaseName}.${name}` }],
    ops: writes.map((write, at) => statement(namespace, write, revisions[at] as Revision)),
    ordered: false,
    writeConcern,
  };
  // A write concern that was not met is thrown, and leaves every outcome unknown.
  const outcomes: Outcome[] = await db.client.db("admin").runCursorCommand(command, commandOptions).toArray();
  const byPlace = new Map(outcomes.map((outcome) => [outcome.idx, outcome]));
  return writes.map((write, at) => answerOf(write, revisions[at] as Revision, byPlace.get(at)));
}

function statement(namespace: string, write: Write, revision: Revision): Document {
  const key = { _id: idOf(namespace, write), h: hashOf(write.row) };
  if (write.kind === "remove") return { delete: 0, filter: { ...key, r: write.expected }, hint };
  const document = { ...key, r: revision, v: write.value };
  if (write.kind === "put") return { update: 0, filter: key, updateMods: document, upsert: true, hint };
  if (write.expected === undefined) return { insert: 0, document };
  return { update: 0, filter: { ...key, r: write.expected }, updateMods: document, hint };
}

function answerOf(write: Write, revision: Revision, outcome: Outcome | undefined): WriteAnswer {
  if (outcome === undefined) return new Error("MongoDB ended a bulk write before this operation");
  if (outcome.code === errorCodes.duplicateKey) return undefined;
  if (!outcome.ok) return new Error(`MongoDB refused a write with code ${outcome.code}: ${outcome.errmsg}`);
  if (write.kind === "remove") return outcome.n === 1;
  return outcome.n === 1 ? revision : undefined;
}

export async function increment(collection: Collection, namespace: string, amount: number): Promise<number> {
  return (await updateCounter(collection, namespace, { $inc: { n: BigInt(amount) } })).n;
}

/** The clock of the counter's shard. `hello` and `$$NOW` give a router's, and clients may use different routers. */
export async function time(collection: Collection, namespace: string): Promise<number> {
  return (await updateCounter(collection, namespace, { $currentDate: { t: true } })).t.getTime();
}

async function updateCounter({ db, name }: Collection, namespace: string, update: Document): Promise<Document> {
  const command = {
    findAndModify: name,
    query: counterOf(namespace),
    hint,
    update,
    upsert: true,
    new: true,
    writeConcern,
  };
  const reply = await db.command(command, commandOptions).catch((error: unknown) => {
    // Another client made the counter first.
    if (!hasServerCode(error, errorCodes.duplicateKey)) throw error;
    return db.command(command, commandOptions);
  });
  return reply.value;
}
