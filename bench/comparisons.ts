import type { ServerKind } from "./servers.js";
import type { Task } from "./workloads/workload.js";

export interface Side {
  readonly label: string;
  readonly server: ServerKind;
  readonly task: Task;
  /** Given `--rows`, how many this side has. By default, that many. */
  readonly rows?: (usual: number) => number;
}

/** A bound on our figure divided by the other side's. */
export interface Target {
  readonly figure: "rate" | "medianMs" | "p99Ms" | "heapBytes";
  readonly bound: "at least" | "at most" | "below";
  readonly ratio: number;
}

export interface Comparison {
  readonly name: string;
  readonly ours: Side;
  readonly against?: Side;
  readonly targets?: Target[];
  /** Of all processes together. Default 64. */
  readonly loops?: number;
  readonly processes?: number;
  /** Rounds are this many times longer, where one operation takes a good part of a usual round. */
  readonly stretch?: number;
}

const onValkey = (label: string, task: Task): Side => ({ label, server: "valkey", task });
const rateOf = (ratio: number): Target => ({ figure: "rate", bound: "at least", ratio });
const transfer: Task = { kind: "transfer" };
const checked = { kind: "checked-transfer" } as const;
const watch = onValkey("WATCH/MULTI", { kind: "watch" });
const plainGet = onValkey("plain GET", { kind: "get" });
const postgres: Side = { label: "PostgreSQL, repeatable read", server: "postgres", task: { kind: "postgres" } };
const empty = { rows: () => 0 };
const hot = { rows: () => 10 };
const hotTransfers = (from: string): Side => ({ ...onValkey(`10 hot accounts, ${from}`, transfer), ...hot });
const hotWatch = { ...onValkey("WATCH/MULTI, backing off", { kind: "watch", backsOff: true }), ...hot };

const ofLibrary: Comparison[] = [
  { name: "valkey", ours: onValkey("Transfers on one Valkey", transfer), against: watch, targets: [rateOf(1.2)] },
  {
    name: "cluster",
    ours: { label: "Transfers on a 3-shard Valkey Cluster", server: "cluster", task: transfer },
    against: { label: "lock, read, write, unlock", server: "cluster", task: { kind: "locks" } },
    targets: [rateOf(0.8)],
  },
  {
    name: "mongodb",
    ours: { label: "Transfers on a 2-shard MongoDB", server: "mongodb", task: transfer },
    against: { label: "MongoDB's transactions", server: "mongodb", task: { kind: "mongodb" } },
    targets: [rateOf(3)],
    stretch: 3,
  },
  {
    name: "embedded",
    ours: { label: "Transfers on the embedded store", server: "embedded", task: transfer },
    against: postgres,
    targets: [rateOf(2.5)],
  },
  {
    name: "postgres",
    ours: { label: "Transfers on PostgreSQL", server: "postgres", task: transfer },
    against: postgres,
    targets: [rateOf(1.2)],
  },
  {
    name: "postgres-hot",
    ours: { label: "10 hot accounts on PostgreSQL", server: "postgres", task: transfer, ...hot },
    against: { ...postgres, ...hot },
    targets: [rateOf(5)],
  },
  {
    name: "several",
    ours: {
      label: "Transfers among accounts on Valkey and PostgreSQL",
      server: "several",
      task: { kind: "split-transfer" },
    },
    against: { label: "ours on PostgreSQL alone", server: "postgres", task: transfer },
  },
  {
    name: "read",
    ours: onValkey("Reading one cell in a snapshot", { kind: "snapshot-read" }),
    against: plainGet,
    targets: [rateOf(0.95)],
  },
  {
    name: "get",
    ours: onValkey("Reading one cell with db.get", { kind: "lone-read" }),
    against: plainGet,
    targets: [rateOf(0.95)],
  },
  {
    name: "write",
    ours: onValkey("A transaction that writes one cell", { kind: "write" }),
    against: onValkey("plain SET", { kind: "set" }),
    targets: [rateOf(0.35)],
  },
  {
    name: "async",
    ours: onValkey("Async commit, 1 loop, 2 ms away", { kind: "transfer", options: { commit: "async", delayMs: 2 } }),
    against: onValkey("our two-phase commit", { kind: "transfer", options: { commit: "two-phase", delayMs: 2 } }),
    targets: [{ figure: "medianMs", bound: "at most", ratio: 0.8 }],
    loops: 1,
  },
  {
    name: "hot-backoff",
    ours: hotTransfers("2 processes"),
    against: hotWatch,
    targets: [rateOf(2.5), { figure: "p99Ms", bound: "below", ratio: 1 }],
    processes: 2,
  },
  { name: "hot-1", ours: hotTransfers("1 process"), against: hotWatch, targets: [rateOf(5)] },
  { name: "hot-4", ours: hotTransfers("4 processes"), against: hotWatch, targets: [rateOf(1.5)], processes: 4 },
  {
    name: "mongodb-hot",
    ours: { label: "10 hot accounts on a 2-shard MongoDB", server: "mongodb", task: transfer, ...hot },
    against: { label: "MongoDB's transactions", server: "mongodb", task: { kind: "mongodb" }, ...hot },
    targets: [rateOf(5)],
    stretch: 3,
  },
  {
    name: "growth",
    ours: { ...onValkey("Transfers on a table 10 times as large", transfer), rows: (usual) => usual * 100 },
    against: { ...onValkey("ours on the smaller table", transfer), rows: (usual) => usual * 10 },
    targets: [rateOf(0.7), { figure: "heapBytes", bound: "at most", ratio: 1.1 }],
  },
  {
    name: "loops-1",
    ours: onValkey("Transfers from 1 loop", transfer),
    against: watch,
    targets: [rateOf(0.7)],
    loops: 1,
  },
  { name: "loops-1024", ours: onValkey("Transfers from 1,024 loops", transfer), against: watch, loops: 1024 },
  {
    name: "serializable",
    ours: onValkey("Transfers that also read a third account", checked),
    against: onValkey("our snapshot isolation", { ...checked, options: { isolation: "snapshot" } }),
  },
  {
    name: "serializable-cluster",
    ours: { label: "The same on a 3-shard Valkey Cluster", server: "cluster", task: checked },
    against: {
      label: "our snapshot isolation",
      server: "cluster",
      task: { ...checked, options: { isolation: "snapshot" } },
    },
  },
  {
    name: "fresh-read",
    ours: onValkey("A transaction that reads one cell", { kind: "transaction-read" }),
    against: plainGet,
  },
  { name: "ycsb-a", ours: onValkey("YCSB A: 50% reads, 50% updates", { kind: "ycsb", mix: "A" }) },
  { name: "ycsb-b", ours: onValkey("YCSB B: 95% reads, 5% updates", { kind: "ycsb", mix: "B" }) },
  { name: "ycsb-c", ours: onValkey("YCSB C: only reads", { kind: "ycsb", mix: "C" }) },
  { name: "ycsb-e", ours: onValkey("YCSB E: 95% short scans, 5% inserts", { kind: "ycsb", mix: "E" }) },
  { name: "scan", ours: onValkey("Scans of 1,000 cells, 4 loops", { kind: "scan" }), loops: 4 },
  { name: "indexed-write", ours: onValkey("Writes that move a row in an index", { kind: "indexed-write" }) },
  { name: "page", ours: onValkey("Pages of 20 rows through an index", { kind: "page" }) },
  { name: "observers", ours: { ...onValkey("Observer runs, each with its write", { kind: "observer" }), ...empty } },
  {
    name: "timestamps",
    ours: { ...onValkey("Timestamps, 1,024 loops", { kind: "timestamp" }), ...empty },
    loops: 1024,
  },
];

/** The same row with only the protocol's store calls on our side, which shows how much is left for tuning to gain. */
function bare(name: string, work: "transfers" | "reads" | "writes" = "transfers"): Comparison {
  const { targets: _, ...row } = ofLibrary.find((each) => each.name === name) as Comparison;
  const ours: Side = { ...row.ours, label: "Our store calls with no library", task: { kind: "bare", work } };
  return { ...row, name: `${name}-bare`, ours };
}

export const comparisons: Comparison[] = [
  ...ofLibrary,
  ...["valkey", "cluster", "mongodb", "embedded", "loops-1"].map((name) => bare(name)),
  bare("read", "reads"),
  bare("write", "writes"),
];
