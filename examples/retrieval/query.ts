import type { Database } from "percolator-kv";
import { type Embed, vectorOf } from "./observers.js";
import { passages } from "./tables.js";

export interface Match {
  readonly document: string;
  readonly text: string;
  /** Cosine similarity to the question. */
  readonly score: number;
}

/** The passages nearest to the question. It scans them all, in one snapshot, so each document has one version. */
export async function query(db: Database, embed: Embed, question: string, limit = 5): Promise<Match[]> {
  const wanted = await vectorOf(embed, question);
  await using snapshot = await db.snapshot();
  const best: Match[] = [];
  for await (const { row, value } of snapshot.scan(passages)) {
    best.push({ document: row, text: value.text, score: cosine(wanted, value.vector) });
    best.sort((a, b) => b.score - a.score).splice(limit);
  }
  return best;
}

function cosine(a: number[], b: number[]): number {
  if (a.length !== b.length) {
    throw new Error(`The question has ${a.length} dimensions and a passage has ${b.length}. Use one model for both.`);
  }
  return dot(a, b) / (Math.sqrt(dot(a, a) * dot(b, b)) || 1);
}

function dot(a: number[], b: number[]): number {
  return a.reduce((sum, each, at) => sum + each * (b[at] as number), 0);
}
