import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { check } from "./check.js";
import type { Attempt, Operation } from "./history.js";
import { Random } from "./random.js";

const list = (elements?: string) => elements?.split(" ") ?? null;
const read = (cell: string, elements?: string): Operation => ({ kind: "read", cell, list: list(elements) });
const lock = (cell: string): Operation => ({ kind: "read", cell, list: null, locking: true });
const write = (cell: string, elements?: string): Operation => ({ kind: "write", cell, list: list(elements) });

function scan(found: [string, string][], rest = {}): Operation {
  const lists = found.map(([cell, elements]): [string, string[]] => [cell, elements.split(" ")]);
  return { kind: "scan", start: "a", end: "zz", reverse: false, complete: true, found: lists, ...rest };
}

/** Commits, unless `rest` says otherwise. Its commit is asked for just before it ends. */
function tx(id: string, began: number, ended: number, operations: Operation[], rest: Partial<Attempt> = {}): Attempt {
  return { id, began, finished: ended - 0.5, ended, outcome: "committed", operations, ...rest };
}

const kindsOf = (history: Attempt[]) => check(JSON.parse(JSON.stringify(history))).anomalies.map(({ kind }) => kind);
const both = tx("W", 1, 2, [read("x"), write("x", "1"), write("y", "2")]);
const slow = { ...both, ended: 99 };
const unknown = { ...both, outcome: "unknown" } as const;
const said = (...answers: ("committed" | "aborted")[]) => answers.map((answer) => ({ answer, at: 2.5 }));
const skew = (rest: Partial<Attempt>, a: Operation, b: Operation) => [
  tx("A", 1, 5, [a, write("x", "1")], rest),
  tx("B", 2, 6, [b, write("y", "2")], rest),
];

/** M ran in a group after P, and saw its write before anyone else could. */
const group = (p: Partial<Attempt>, m: Partial<Attempt>, ...others: Attempt[]) => [
  tx("P", 1, 9, [write("x", "1")], { finished: 2, ...p }),
  tx("M", 1, 9, [read("x", "1"), write("y", "2")], { finished: 3, peers: ["P"], ...m }),
  ...others,
];
const failed = { outcome: "failed" } as const;

describe("in a group", () => {
  test.each<[string, Attempt[]]>([
    ["a reader may miss what a member saw earlier", group({}, {}, tx("R", 4, 5, [read("x"), read("y")]))],
    ["a run that came to nothing may have seen a failed write", group(failed, failed)],
    ["so may one that db.outcome calls aborted", group(failed, { outcome: "unknown", verdicts: said("aborted") })],
  ])("%s", (_name, history) => expect(kindsOf(history)).toEqual([]));

  test.each<[string, Attempt[]]>([
    ["a result", group(failed, {})],
    ["a function's own error", group(failed, { ...failed, heard: true })],
    ["a verdict", group(failed, { outcome: "unknown", verdicts: said("committed") })],
    ["a write that shows", group(failed, { outcome: "unknown" }, tx("R", 10, 11, [read("y", "2")]))],
    ["the run of one who was no peer", group(failed, { ...failed, peers: ["Q"] })],
  ])("%s may not rest on a failed write", (_name, history) => expect(kindsOf(history)).toEqual(["aborted-read"]));
});

describe("finds", () => {
  test.each<[string, string, Attempt[]]>([
    ["a failed write that shows", "aborted-read", [{ ...both, outcome: "failed" }, tx("R", 3, 4, [read("x", "1")])]],
    [
      "a write that shows though db.outcome said aborted",
      "aborted-read",
      [{ ...unknown, verdicts: said("aborted") }, tx("R", 3, 4, [read("x", "1")])],
    ],
    [
      "a write that is missing though db.outcome said committed",
      "stale-read",
      [{ ...unknown, verdicts: said("committed") }, tx("R", 3, 4, [read("x")])],
    ],
    ["two answers from db.outcome", "outcome-changed", [{ ...unknown, verdicts: said("committed", "aborted") }]],
    ["a value that nobody wrote", "garbage-read", [tx("R", 3, 4, [read("x", "1")])]],
    ["another cell's value", "garbage-read", [both, tx("R", 3, 4, [read("x", "2")])]],
    [
      "an intermediate value",
      "garbage-read",
      [tx("W", 1, 2, [write("x", "1"), write("x", "1 2")]), tx("R", 3, 4, [read("x", "1")])],
    ],
    ["an append applied twice", "doubled-write", [both, tx("R", 3, 4, [read("x", "1 1")])]],
    ["a read that misses its own write", "own-write-missed", [tx("T", 1, 2, [write("x", "1"), read("x")])]],
    ["a scan that misses its own write", "own-write-missed", [tx("T", 1, 2, [write("x", "1"), scan([])])]],
    ["a read that changes", "unrepeatable-read", [both, tx("R", 0, 4, [read("x"), read("x", "1")])]],
    ["a phantom", "unrepeatable-read", [both, tx("R", 0, 4, [scan([]), read("y", "2")])]],
    [
      "a scan that repeats a cell",
      "disordered-scan",
      [
        both,
        tx("R", 3, 4, [
          scan([
            ["x", "1"],
            ["x", "1"],
          ]),
        ]),
      ],
    ],
    ["a scan past its end", "disordered-scan", [both, tx("R", 3, 4, [scan([["y", "2"]], { end: "y" })])]],
    [
      "two appends to one version",
      "lost-update",
      [both, tx("A", 3, 6, [read("x", "1"), write("x", "1 3")]), tx("B", 4, 7, [read("x", "1"), write("x", "1 4")])],
    ],
    [
      "an append over a delete that it did not see",
      "lost-update",
      [both, tx("D", 3, 5, [read("y", "2"), write("x")]), tx("A", 4, 7, [read("x", "1"), write("x", "1 3")])],
    ],
    ["an acknowledged write that is missing", "stale-read", [both, tx("R", 3, 4, [read("x")])]],
    [
      "a deleted value that is back",
      "stale-read",
      [both, tx("D", 3, 4, [write("x")]), tx("R", 5, 6, [read("x", "1")])],
    ],
    [
      "an absence between a recreation and the next delete",
      "stale-read",
      [tx("D", 0, 0.9, [write("x")]), both, tx("R", 3, 4, [read("x")]), tx("E", 5, 6, [write("x")])],
    ],
    [
      "a write that shows and then does not",
      "stale-read",
      [unknown, tx("A", 3, 4, [read("x", "1")]), tx("B", 5, 6, [read("x")])],
    ],
    [
      "deletes that were made after the first read",
      "partial-read",
      [
        { ...both, began: -2, finished: -1, ended: 0 },
        tx("R", 1, 9, [{ ...read("y", "2"), at: 2 }, read("x")]),
        tx("D", 3, 4, [write("x")]),
        tx("E", 5, 6, [write("x")]),
      ],
    ],
    ["half a transaction", "partial-read", [slow, tx("R", 3, 4, [read("x", "1"), read("y")])]],
    ["half a transaction in a scan", "partial-read", [slow, tx("R", 3, 4, [scan([["y", "2"]])])]],
    [
      "half a transaction, seen by one that failed",
      "partial-read",
      [slow, tx("R", 3, 4, [read("x", "1"), read("y")], { outcome: "failed" })],
    ],
    [
      "half a transaction, seen at a past timestamp",
      "partial-read",
      [slow, tx("R", 3, 4, [read("x", "1"), read("y")], { past: true })],
    ],
    [
      "half of a dead client's deletes",
      "partial-read",
      [
        both,
        tx("D", 3, 4, [read("z"), write("x"), write("y")], { outcome: "unknown", ended: undefined }),
        tx("R", 5, 6, [read("x"), read("y", "2")]),
      ],
    ],
    ["a read from the future", "real-time-order", [tx("R", -2, -1, [read("x", "1")]), both]],
    [
      "a long fork",
      "dependency-cycle",
      [
        tx("A", 1, 9, [write("x", "1")], { finished: 2 }),
        tx("B", 1, 9, [write("y", "2")], { finished: 2 }),
        tx("C", 1, 9, [read("x", "1"), read("y")]),
        tx("D", 1, 9, [read("x"), read("y", "2")]),
      ],
    ],
    [
      "two transactions that each saw the other",
      "dependency-cycle",
      [tx("A", 1, 5, [write("x", "1"), read("y", "2")]), tx("B", 1, 5, [write("y", "2"), read("x", "1")])],
    ],
    ["serializable write skew", "write-skew", skew({ serializable: true }, read("y"), read("x"))],
    ["serializable write skew through scans", "write-skew", skew({ serializable: true }, scan([]), scan([]))],
    ["write skew past locking reads", "write-skew", skew({}, lock("y"), lock("x"))],
  ])("%s", (_name, kind, history) => {
    expect(kindsOf(history)).toEqual([kind]);
  });
});

describe("accepts", () => {
  test.each<[string, Attempt[]]>([
    ["write skew under snapshot isolation", skew({}, read("y"), read("x"))],
    ["an unknown commit that shows late", [unknown, tx("A", 3, 4, [read("x")]), tx("B", 5, 6, [read("x", "1")])]],
    [
      "a snapshot that a locking read moved",
      [
        both,
        tx("R", 0, 4, [
          { ...read("z"), at: 0.5 },
          { ...read("x", "1"), locking: true, at: 3 },
        ]),
      ],
    ],
    ["a scan that stopped early", [both, tx("R", 3, 4, [scan([["x", "1"]], { complete: false })])]],
    [
      "a reverse scan that stopped early",
      [both, tx("R", 3, 4, [scan([["y", "2"]], { complete: false, reverse: true })])],
    ],
    ["a read that begins just as a commit ends", [both, tx("R", 2, 4, [read("x")])]],
    ["a later record of one attempt", [{ ...both, outcome: "failed" }, both, tx("R", 3, 4, [read("x", "1")])]],
    ["a past snapshot without an async commit", [{ ...both, async: true }, tx("R", 3, 4, [read("x")], { past: true })]],
    [
      "blind writes that land in the other order",
      [
        tx("A", 1, 9, [write("x", "1")], { finished: 2 }),
        tx("B", 3, 4, [write("x", "2")]),
        tx("R", 10, 11, [read("x", "1")]),
      ],
    ],
  ])("%s", (_name, history) => {
    expect(kindsOf(history)).toEqual([]);
  });
});

test("explains a cycle in words", () => {
  const [anomaly] = check([both, tx("R", 3, 4, [read("x")])]).anomalies;
  expect(anomaly?.message).toContain("W came before R in real time");
  expect(anomaly?.message).toContain("R did not see W's write of x");
});

test("finds one stale read among 20,000 transactions, and nothing without it", () => {
  const random = new Random(1);
  const state = new Map<string, string | undefined>();
  const history = Array.from({ length: 20_000 }, (_, index) => {
    const cell = `c${random.integer(0, 9)}`;
    const before = read(cell, state.get(cell));
    state.set(cell, index > 0 && random.chance(0.2) ? undefined : String(index));
    return tx(`T${index}`, index, index + 0.9, [before, write(cell, state.get(cell))]);
  });
  expect(check(history)).toEqual({ anomalies: [], reads: 20_000, ambiguousReads: 0 });
  const { cell } = history[0].operations[0];
  expect(kindsOf([...history, tx("R", 15_000, 15_001, [read(cell, "0")])])).toEqual(["stale-read"]);
});

test("shares no code with the library", () => {
  for (const file of readdirSync(import.meta.dirname).filter((name) => !name.endsWith(".test.ts"))) {
    const source = readFileSync(`${import.meta.dirname}/${file}`, "utf8");
    expect(source, file).not.toMatch(/^import (?!type )[^;]* from "(?!\.\/)/m);
  }
});
