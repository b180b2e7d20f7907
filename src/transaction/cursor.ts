import { createHash } from "node:crypto";
import { invalid } from "../base/errors.js";

const digestBytes = 12;

/** Names a place in one query. The digest is no secret: whatever a cursor says, the query's bounds still apply. */
export function formatCursor(query: unknown, position: string): string {
  const digest = createHash("sha256")
    .update(JSON.stringify([query, position]))
    .digest();
  return Buffer.concat([digest.subarray(0, digestBytes), Buffer.from(position)]).toString("base64url");
}

export function parseCursor(query: unknown, cursor: string, isInBounds: (position: string) => boolean): string {
  const position = typeof cursor === "string" ? Buffer.from(cursor, "base64url").toString("utf8", digestBytes) : "";
  if (formatCursor(query, position) === cursor && isInBounds(position)) return position;
  throw invalid("The cursor is not from this query. Pass one that it gave, with the same index, bounds and direction.");
}
