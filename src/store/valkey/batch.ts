import type { Answer, Get, Operation, Page, Revision, Scan, ScanRow } from "../contract.js";
import { keyRange } from "../key-range.js";
import { mergePages } from "../merge-pages.js";
import { damaged } from "./failure.js";
import type { Bucket } from "./layout.js";
import { Packer } from "./packer.js";
import { plan, type Step, type Write } from "./plan.js";
import { fieldOf, keyOf, recordOf, revisionSource } from "./record.js";
import type { Router } from "./router.js";
import { markerField, scriptCall } from "./script.js";
import type { Durability } from "./server.js";

/** A namespace that has been connected. */
export interface Namespace {
  readonly router: Router;
  readonly buckets: readonly Bucket[];
  readonly durability: Durability;
}

const pageBytes = 2 * 1024 * 1024;
const packer = new Packer();
const newRevision = revisionSource();

/** One batch: a call for each bucket that it touches. The driver joins those of one server into one write. */
export class Batch {
  private readonly answers: (Answer | Error)[];
  private readonly pages = new Map<number, Page[]>();

  constructor(
    private readonly namespace: Namespace,
    private readonly operations: readonly Operation[],
  ) {
    this.answers = new Array(operations.length).fill(undefined);
  }

  async run(): Promise<(Answer | Error)[]> {
    const { buckets } = this.namespace;
    const calls = [];
    for (const [bucket, steps] of plan(this.operations, buckets.length)) {
      calls.push(this.call(buckets[bucket] as Bucket, steps));
    }
    await Promise.all(calls);
    for (const [position, pages] of this.pages) {
      this.answers[position] ??= pages.length === 1 ? pages[0] : mergePages(pages, this.operations[position] as Scan);
    }
    return this.answers;
  }

  private async call({ records, index, slot }: Bucket, steps: Step[]): Promise<void> {
    const { router, durability } = this.namespace;
    const first = steps[0] as Step;
    try {
      if (steps.length === 1 && first.kind === "get" && !router.dialer.readsReplicas) {
        // This takes the server half the time of a script.
        const command = ["HMGET", records, ...first.operations.map(fieldOf), markerField];
        const reply = (await router.send(slot, command, durability)) as unknown[];
        if (reply.pop() === null) throw damaged(`${records} is missing`);
        this.read(first, reply);
      } else {
        const request = packer.pack(() => this.pack(steps));
        const command = scriptCall(records, index, request, steps.some(grows));
        const replies = (await router.send(slot, command, durability)) as unknown[];
        for (const [at, step] of steps.entries()) this.read(step, replies[at]);
      }
    } catch (error) {
      for (const step of steps) for (const position of step.positions) this.answers[position] = error as Error;
    }
  }

  private pack(steps: Step[]): void {
    for (const step of steps) {
      packer.string(step.kind);
      switch (step.kind) {
        case "get":
          packer.list(step.operations.length);
          for (const get of step.operations) packer.string(fieldOf(get));
          break;
        case "write":
          packer.list(3 * step.operations.length);
          step.operations.forEach((write, at) => {
            this.answers[step.positions[at] as number] = packWrite(write);
          });
          break;
        case "increment":
          packer.list(1);
          packer.string(String(step.operations[0].amount));
          break;
        case "scan":
          packScan(step.operations[0], this.namespace.buckets.length);
      }
    }
  }

  private read(step: Step, reply: unknown): void {
    const position = (at: number): number => step.positions[at] as number;
    switch (step.kind) {
      case "get":
        (reply as (Buffer | null)[]).forEach((stored, at) => {
          if (stored) this.answers[position(at)] = recordOf(stored, step.operations[at] as Get);
        });
        break;
      case "write":
        for (const at of reply as number[]) {
          this.answers[position(at)] = step.operations[at]?.kind === "remove" ? false : undefined;
        }
        break;
      case "increment":
        this.answers[position(0)] = reply as number;
        break;
      case "scan":
        this.pages.set(position(0), [...(this.pages.get(position(0)) ?? []), pageOf(reply as [number, ...Buffer[]])]);
    }
  }
}

function grows(step: Step): boolean {
  return step.kind === "write" && step.operations.some((write) => write.kind !== "remove");
}

/** Gives the write's answer should it match. */
function packWrite(write: Write): Revision | true {
  packer.string(fieldOf(write));
  if (write.kind === "put") packer.flag(true);
  else if (write.expected === undefined) packer.flag(false);
  else packer.string(write.expected);
  if (write.kind === "remove") {
    packer.flag(false);
    return true;
  }
  const revision = newRevision();
  packer.string(revision, write.value);
  return revision;
}

function packScan(scan: Scan | ScanRow, buckets: number): void {
  const { start, end } = keyRange(scan);
  const bounds = [`[${fieldOf(start)}`, `(${fieldOf(end)}`];
  // Rows spread evenly, so a little over its share from each bucket nearly always fills the page.
  const share = scan.kind === "scan" ? 1 / buckets : 1;
  const limit = Math.min(scan.limit, Math.ceil(1.5 * share * scan.limit) + 8);
  packer.list(6);
  for (const bound of scan.reverse ? bounds.reverse() : bounds) packer.string(bound);
  packer.flag(scan.reverse);
  packer.flag(scan.keysOnly);
  packer.string(String(limit));
  packer.string(String(Math.ceil(share * pageBytes)));
}

function pageOf([more, ...found]: [number, ...Buffer[]]): Page {
  const records: Page["records"] = [];
  for (let at = 0; at < found.length; at += 2) {
    const key = keyOf(String(found[at]));
    const record = recordOf(found[at + 1] as Buffer, key);
    if (record instanceof Error) throw record;
    records.push({ row: key.row, column: key.column, value: record.value, revision: record.revision });
  }
  return { records, more: more === 1 };
}
