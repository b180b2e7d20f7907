import { invalid } from "../../base/errors.js";
import type { Answer, Count, Get, Operation, Page, Scan } from "../contract.js";
import { mergePages } from "../merge-pages.js";
import { needsRoom } from "../room.js";
import type { Command } from "./connection.js";
import { damaged } from "./failure.js";
import type { Bucket } from "./layout.js";
import { plan, type Step } from "./plan.js";
import { countOf, keyOf, recordOf } from "./record.js";
import { fieldRead, packRequest } from "./request.js";
import type { Router } from "./router.js";
import { markerField, scriptCall } from "./script.js";
import type { Durability } from "./server.js";

/** A namespace that has been connected. */
export interface Namespace {
  readonly router: Router;
  readonly buckets: readonly Bucket[];
  readonly durability: Durability;
  /** Otherwise the clock is read from `INFO`, which is dearer, but which every client needs anyway. */
  readonly mayAskTime: boolean;
}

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
    const calls: Promise<void>[] = [];
    for (const [bucket, steps] of plan(this.operations, buckets.length)) {
      calls.push(this.call(buckets[bucket] as Bucket, steps));
    }
    this.operations.forEach(({ kind }, position) => {
      if (kind === "time") calls.push(this.askTime(position));
    });
    await Promise.all(calls);
    for (const [position, pages] of this.pages) {
      this.answers[position] ??= pages.length === 1 ? pages[0] : mergePages(pages, this.operations[position] as Scan);
    }
    return this.answers;
  }

  private async call({ records, index, slot }: Bucket, steps: Step[]): Promise<void> {
    const { router, buckets, durability } = this.namespace;
    const first = steps[0] as Step;
    // A replica refuses a call that may write, so a client that would ask one makes no other kind.
    const isPlainRead = !router.dialer.readsReplicas && steps.every(({ kind }) => kind === "get" || kind === "scan");
    const send = (command: Command): Promise<unknown[]> =>
      router.send(slot, command, durability, isPlainRead ? records : undefined) as Promise<unknown[]>;
    try {
      if (isPlainRead && steps.length === 1 && first.kind === "get") {
        // This takes the server half the time of a script.
        const reply = await send(["HMGET", records, ...first.operations.map(fieldRead), markerField]);
        if (reply.pop() === null) throw damaged(`${records} is missing`);
        this.read(first, reply);
      } else {
        const request = packRequest(steps, buckets.length, this.answers);
        const kind = isPlainRead ? "reads" : steps.some(grows) ? "grows" : "changes";
        const replies = await send(scriptCall(records, index, request, kind));
        for (const [at, step] of steps.entries()) this.read(step, replies[at]);
      }
    } catch (error) {
      for (const step of steps) for (const position of step.positions) this.answers[position] = error as Error;
    }
  }

  /** Outside the script, so that a user who has lost the right to it fails nothing else. */
  private async askTime(position: number): Promise<void> {
    const { router, buckets, durability, mayAskTime } = this.namespace;
    const send = (command: Command): Promise<unknown> => router.send((buckets[0] as Bucket).slot, command, durability);
    try {
      this.answers[position] = mayAskTime ? msOfTime(await send(["TIME"])) : msOfInfo(await send(["INFO", "server"]));
    } catch (error) {
      this.answers[position] = error as Error;
    }
  }

  private read(step: Step, reply: unknown): void {
    const position = (at: number): number => step.positions[at] as number;
    switch (step.kind) {
      case "get":
        (reply as (Buffer | null)[]).forEach((stored, at) => {
          const read = step.operations[at] as Get | Count;
          if (read.kind === "count") this.answers[position(at)] = countOf(stored);
          else if (stored) this.answers[position(at)] = recordOf(stored, read);
        });
        break;
      case "write":
        for (const at of reply as number[]) {
          this.answers[position(at)] = step.operations[at]?.kind === "remove" ? false : undefined;
        }
        break;
      case "atomic":
        (reply as number[]).forEach((stamp, at) => {
          if (stamp > 0) this.answers[position(at)] = stamp;
        });
        break;
      case "increment":
        this.answers[position(0)] = reply as number;
        break;
      case "scan":
        this.pages.set(position(0), [...(this.pages.get(position(0)) ?? []), pageOf(reply as [number, ...Buffer[]])]);
    }
  }
}

function msOfTime(reply: unknown): number {
  const [seconds, micros] = reply as Buffer[];
  return 1000 * Number(seconds) + Math.floor(Number(micros) / 1000);
}

function msOfInfo(reply: unknown): number {
  const [, micros] = /^server_time_usec:(\d+)/m.exec(String(reply)) ?? [];
  if (micros === undefined) throw invalid("This server does not tell its time. Let its user call TIME.");
  return Math.floor(Number(micros) / 1000);
}

function grows(step: Step): boolean {
  return step.operations.some(needsRoom);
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
