import { type Database, observer, type Transaction, type Worker } from "percolator-kv";
import { analyse, forward, rank } from "./derive.js";
import { replaceColumn } from "./replace-column.js";
import * as tables from "./tables.js";

const { contents, duplicates, files, pages, referrers, clusters, stages } = tables;

// An observer may act on another page's cells while those are changing. So a further observer, which runs after the
// change has committed, wakes those who depend on it. Waking them from the changing transaction itself would miss the
// ones that commit alongside it.

/** Moves a page to the cluster of its content, and decides whether it is the canonical one. */
const cluster = observer(
  "web.cluster",
  files,
  "hash",
  async (tx, { row: page, value: hash, previous }) => {
    if (previous !== undefined) {
      tx.delete(duplicates, previous, rank(page));
      tx.notify(clusters, previous, "members");
    }
    const [canonical, wasDuplicateOf] = await Promise.all([
      hash && joinCluster(tx, hash, page),
      tx.get(pages, page, "duplicateOf"),
    ]);
    if (hash && canonical === page) tx.set(stages, page, "hash", hash);
    else tx.delete(stages, page, "hash");

    const duplicateOf = canonical === page ? undefined : canonical;
    if (duplicateOf === wasDuplicateOf) return;
    if (duplicateOf) tx.set(pages, page, "duplicateOf", duplicateOf);
    else tx.delete(pages, page, "duplicateOf");
  },
  { version: 2, outputs: [duplicates] },
);

async function joinCluster(tx: Transaction, hash: string, page: string): Promise<string> {
  let canonical = page;
  for await (const { value } of tx.scanRow(duplicates, hash, { end: rank(page), limit: 1 })) canonical = value.page;
  tx.set(duplicates, hash, rank(page), { page, canonical });
  tx.notify(clusters, hash, "members");
  return canonical;
}

/** Wakes the pages of a cluster that take the wrong one for canonical. */
const reviewCluster = observer("web.review-cluster", clusters, "members", async (tx, { row: hash }) => {
  let first: string | undefined;
  for await (const { value } of tx.scanRow(duplicates, hash)) {
    first ??= value.page;
    if (value.canonical !== first) tx.notify(files, value.page, "hash");
  }
});

/** Indexes a canonical page, and takes out one that is canonical no more. */
const indexPage = observer("web.index-page", stages, "hash", async (tx, { row: page, value: hash }) => {
  const file = hash === undefined ? undefined : await tx.get(contents, page, "file");
  const found = file && analyse(file);
  if (found) {
    tx.set(pages, page, "title", found.title);
    tx.set(stages, page, "links", found.links);
  } else {
    tx.delete(pages, page, "title");
    tx.delete(stages, page, "links");
  }
  const targets = new Map(Array.from(found?.links.keys() ?? [], (target) => [target, true] as const));
  await Promise.all([
    replaceColumn(tx, tables.words, page, found?.words),
    replaceColumn(tx, tables.warnings, page, found?.warnings),
    replaceColumn(tx, referrers, page, targets),
  ]);
});

/** Files a page's links and their anchor text under the canonical pages that they lead to. */
const forwardLinks = observer("web.forward-links", stages, "links", async (tx, { row: page, value }) => {
  const links = value ?? new Map<string, string>();
  const lookUps = Array.from(links.keys(), async (name) => [name, await tx.get(pages, name, "duplicateOf")] as const);
  const { inlinks, anchorWords } = forward(page, links, new Map(await Promise.all(lookUps)));
  await Promise.all([
    replaceColumn(tx, tables.inlinks, page, inlinks),
    replaceColumn(tx, tables.anchorWords, page, anchorWords),
  ]);
});

/** Has the links to a page forwarded again, when it has become a duplicate or stopped being one. */
const followCanonical = observer("web.follow-canonical", pages, "duplicateOf", async (tx, { row: page }) => {
  for await (const { column: referrer } of tx.scanRow(referrers, page)) tx.notify(stages, referrer, "links");
});

/** Keeps the index up to date until it is closed. Start as many as you like, in any processes. */
export function startIndexWorker(db: Database): Promise<Worker> {
  // As in the paper, snapshot isolation is enough: runs that must not both commit write a cell in common.
  const options = { concurrency: 16, isolation: "snapshot" } as const;
  return db.startWorker([cluster, reviewCluster, indexPage, forwardLinks, followCanonical], options);
}
