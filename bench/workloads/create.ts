import { reads, transfers, writes } from "./accounts.js";
import { indexedWrites, pages } from "./indexes.js";
import { observerRuns } from "./observers.js";
import { openOurs, ourAccounts, ourCheckedAccounts, ourLoneReads, ourSnapshot, ourSplitAccounts } from "./ours.js";
import { scans } from "./scans.js";
import { timestamps } from "./timestamps.js";
import type { Assignment, Workload } from "./workload.js";
import { ycsb } from "./ycsb.js";

/** Peers are imported on demand, which keeps their drivers out of our heap. */
export async function createWorkload(assignment: Assignment): Promise<Workload> {
  const { task, url, rows } = assignment;
  switch (task.kind) {
    case "transfer":
      return transfers(ourAccounts(await openOurs(url, task.options)), rows);
    case "split-transfer":
      return transfers(await ourSplitAccounts(url, assignment.place), rows);
    case "checked-transfer":
      return transfers(ourCheckedAccounts(await openOurs(url, task.options), rows), rows);
    case "snapshot-read":
      return reads(ourSnapshot(await openOurs(url)), rows);
    case "transaction-read":
      return reads(ourAccounts(await openOurs(url)), rows);
    case "lone-read":
      return reads(ourLoneReads(await openOurs(url)), rows);
    case "write":
      return writes(ourAccounts(await openOurs(url)), rows);
    case "scan":
      return scans(await openOurs(url), rows);
    case "indexed-write":
      return indexedWrites(await openOurs(url), rows);
    case "page":
      return pages(await openOurs(url), rows);
    case "observer":
      return observerRuns(await openOurs(url));
    case "timestamp":
      return timestamps(await openOurs(url));
    case "ycsb":
      return ycsb(await openOurs(url), rows, task.mix);
    case "bare":
      return { transfers, reads, writes }[task.work](await (await import("./bare.js")).bareAccounts(assignment), rows);
    case "get":
      return reads(await (await import("../peers/plain.js")).plainCells(assignment), rows);
    case "set":
      return writes(await (await import("../peers/plain.js")).plainCells(assignment), rows);
    case "watch":
      return transfers(await (await import("../peers/watch.js")).watchBank(assignment, task.backsOff), rows);
    case "locks":
      return transfers(await (await import("../peers/locks.js")).lockBank(assignment), rows);
    case "mongodb":
      return transfers(await (await import("../peers/mongodb.js")).mongodbBank(assignment), rows);
    case "postgres":
      return transfers(await (await import("../peers/postgres.js")).postgresBank(assignment), rows);
  }
}
