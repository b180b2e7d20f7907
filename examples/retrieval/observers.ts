import { everyColumn, type Observer, observer } from "percolator-kv";
import { chunksOf } from "./chunks.js";
import { chunks, documents, drafts, passages, vectors } from "./tables.js";

/** Your model or service. It may be slow, may fail, and may be called twice for one text. Give it a timeout. */
export type Embed = (text: string) => Promise<ArrayLike<number>>;

/** Pass these to `db.startWorker`, whose `concurrency` bounds the calls to `embed` that are under way. */
export function retrievalObservers(embed: Embed): Observer[] {
  return [split, embedChunk(embed), publish];
}

/** Writes only the chunks that are new, so only those are embedded. */
const split = observer("retrieval.split", documents, "text", async (tx, { row, value: text }) => {
  const before = (await tx.get(drafts, row, "hashes")) ?? new Set();
  const after = chunksOf(text ?? "");
  for (const hash of before) if (!after.has(hash)) tx.delete(chunks, row, hash);
  for (const [hash, chunk] of after) if (!before.has(hash)) tx.set(chunks, row, hash, chunk);
  if (after.size > 0) tx.set(drafts, row, "hashes", new Set(after.keys()));
  else tx.delete(drafts, row, "hashes");
});

/**
 * The slow call gets an observer to itself, one chunk a run. A handler runs again after a conflict or a crash. This
 * one writes a cell that nothing else writes and holds no lock while it waits, so edits neither wait for it nor make it
 * run again, and a crash costs one call. In `split`, one failed call would repeat those for the whole document.
 * A call that must not be repeated unnoticed, such as a payment, belongs in the outbox recipe instead.
 */
function embedChunk(embed: Embed): Observer {
  return observer("retrieval.embed", chunks, everyColumn, async (tx, { row, column: hash, value: text, previous }) => {
    if (text === undefined) return tx.delete(vectors, row, hash);
    if (text !== previous) tx.set(vectors, row, hash, await vectorOf(embed, text));
    // Weak, so that a document's chunks do not conflict with each other.
    tx.notify(drafts, row, "hashes");
  });
}

/** Replaces a document's passages in one transaction, once the whole of the new version is embedded. */
const publish = observer("retrieval.publish", drafts, "hashes", async (tx, { row, value: hashes = new Set() }) => {
  const embedded = (await tx.getRow(vectors, row)) ?? {};
  // The chunk that is embedded last brings us back.
  if (![...hashes].every((hash) => embedded[hash])) return;
  const published = (await tx.getRow(passages, row)) ?? {};
  for (const hash of Object.keys(published)) if (!hashes.has(hash)) tx.delete(passages, row, hash);
  for await (const { column: hash, value: text } of tx.scanRow(chunks, row)) {
    if (!published[hash]) tx.set(passages, row, hash, { text, vector: embedded[hash] as number[] });
  }
});

export async function vectorOf(embed: Embed, text: string): Promise<number[]> {
  const vector = Array.from((await embed(text)) ?? []);
  if (vector.length > 0 && vector.every(Number.isFinite)) return vector;
  throw new Error("embed must give an array of one or more finite numbers.");
}
