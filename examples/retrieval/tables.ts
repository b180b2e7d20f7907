import { table } from "percolator-kv";

// In every table the row is a document. In the wide ones the column is the hash of a chunk.

/** The application sets and deletes these, in any transaction that it likes. */
export const documents = table<{ text: string }>("retrieval.documents");

/** The chunks of the newest version, which may not be embedded yet. */
export const drafts = table<{ hashes: Set<string> }>("retrieval.drafts");
export const chunks = table<Record<string, string>>("retrieval.chunks");
export const vectors = table<Record<string, number[]>>("retrieval.vectors");

/** What queries read: all of one version of each document. */
export const passages = table<Record<string, { text: string; vector: number[] }>>("retrieval.passages");
