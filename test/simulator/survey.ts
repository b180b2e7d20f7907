import { isDeepStrictEqual } from "node:util";
import { decodeValue } from "../../src/encoding/value.js";
import type { Database } from "../../src/index.js";
import { type CellName, isPut, type Lock, writeAt } from "../../src/protocol/head.js";
import type { Client } from "./client.js";
import { isDamaged } from "./disguises.js";
import type { Book, Page } from "./referee/book.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

/** Once the faults have stopped, and before any lock is cleared: an operator's calls show just what the store holds. */
export async function survey(world: World, { db, link }: Client): Promise<void> {
  const { library, random } = world;
  const book = world.referee?.book;
  if (!book) return;
  const pages = () => [...book.pages.values()].filter((page) => page === book.placed(page.cell));
  const usersPages = () => pages().filter(({ cell }) => /^[a-z]/.test(cell.table));
  /** It counts only if nothing was written meanwhile. */
  const compare = async (what: string, ask: () => Promise<unknown>, wanted: () => unknown) => {
    const before = book.writes;
    const shown = await ask();
    if (book.writes === before && !isDeepStrictEqual(shown, wanted()))
      world.violate("admin", `${what} gave ${JSON.stringify(shown)}, not ${JSON.stringify(wanted())}`);
  };

  await compare(
    "listLocks",
    async () => (await collect(library.listLocks(db))).map((it) => shownLock(it, it)).sort(),
    () =>
      pages()
        .flatMap(({ cell, head: { lock } }) => (lock ? shownLock(cell, lock) : []))
        .sort(),
  );
  const isInUse = ({ head }: Page) => [head.lock, writeAt(head.writes, Infinity)].some((it) => it && isPut(it.change));
  await compare(
    "listTables",
    () => library.listTables(db),
    () => [...new Set(usersPages().flatMap((page) => (isInUse(page) ? page.cell.table : [])))].sort(),
  );
  if (usersPages().length === 0) return;

  const { table } = random.pick(usersPages()).cell;
  await compare(
    `inspectCells of ${table}`,
    () => inspectAll(world, db, table),
    () =>
      usersPages()
        .flatMap((page) => (page.cell.table === table ? shownCell(page) : []))
        .sort(),
  );
  const [longest] = usersPages().sort((a, b) => b.versions.length - a.versions.length);
  for (const page of [longest, random.pick(usersPages())]) {
    const ask = async () => {
      const versions = await collect((await library.cellHistory(db, page.cell)).versions);
      return versions.flatMap(({ commitTs, value }) => (commitTs > book.control.safePoint ? [[commitTs, value]] : []));
    };
    await compare(`cellHistory of ${page.cell.row}`, ask, () => keptVersions(book, page));
  }

  if (book.control.hasDeadlines || world.uses("startWorker", "startRecipe", "watch")) return;
  const salt = random.integer(1, 2 ** 30);
  link.spoil(salt);
  const hasDamage = () => pages().some(({ cell, head }) => head.oldest !== 0 && isDamaged(salt, cell.key));
  if (hasDamage()) await compare("check", async () => (await library.check(db)).faults > 0, hasDamage);
  link.spoil(0);
}

/** The library's own tables are shown under other names. */
function shownLock({ table, row }: CellName, { startTs, primary }: Pick<Lock, "startTs" | "primary">): string {
  return [table === "lists", row, startTs, primary?.row].join(" ");
}

async function inspectAll({ library, random }: World, db: Database, table: string): Promise<string[]> {
  const shown: string[] = [];
  for (let page: Awaited<ReturnType<typeof library.inspectCells>> | undefined; !page || page.next; ) {
    page = await library.inspectCells(db, table, { after: page?.next, limit: random.integer(1, 5) });
    for (const { row, column, commitTs, content, lock, deadlineMs } of page.cells)
      shown.push([row, column, commitTs, content.kind, lock?.startTs, deadlineMs].join(" "));
  }
  return shown.sort();
}

function shownCell({ cell, head }: Page): string[] {
  const write = writeAt(head.writes, Infinity);
  if (!write && !head.lock) return [];
  const put = write && isPut(write.change) ? write.change : undefined;
  const kind = put ? (put.kind === "put" ? "value" : "long") : "none";
  return [[cell.row, cell.column, write?.commitTs, kind, head.lock?.startTs, put?.deadlineMs].join(" ")];
}

function keptVersions({ control }: Book, { versions }: Page): unknown[] {
  return versions
    .filter(({ hasLanded, change, commitTs }) => hasLanded && change.kind !== "lock" && commitTs > control.safePoint)
    .map(({ commitTs, value }) => [commitTs, value && decodeValue(value)]);
}
