import { createHash } from "node:crypto";

/** Up to 1,000 characters, ending at a space if there is one. */
const piece = /\S.{0,999}(?=\s|$)|\S.{0,999}/gsu;

/**
 * A document's chunks, by the hash of their text. It cuts at paragraphs, never at fixed offsets from the start,
 * so that an edit leaves the chunks of all other paragraphs as they were.
 */
export function chunksOf(text: string): Map<string, string> {
  const chunks = text.split(/\n\s*\n/).flatMap((paragraph) => paragraph.match(piece) ?? []);
  return new Map(chunks.map((chunk) => chunk.trim()).map((chunk) => [hashOf(chunk), chunk]));
}

function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("base64url");
}
