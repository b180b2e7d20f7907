import { type Cell, headRow } from "../encoding/cell.js";
import { headPages } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Lock } from "../protocol/head.js";
import { Resolver } from "../resolve/resolver.js";

/** Brings some of a table's locks to an outcome. Their owners may have checked the catalogue before it changed. */
export async function forceLocks(
  session: Session,
  table: string,
  isWanted: (lock: Lock, cell: Cell) => boolean,
): Promise<void> {
  const resolver = new Resolver(session, "force");
  for await (const heads of headPages(session, headRow(table, ""))) {
    const locked = heads.filter(({ cell, head }) => head.lock && isWanted(head.lock, cell));
    await Promise.all(locked.map((found) => resolver.clear(found, found.head.lock as Lock)));
  }
}
