// After a change to the protocol, `npx vitest run test/library/transcripts.test.ts -u` rewrites the page.
import type { Operation, Transaction, TransactionOptions } from "percolator-kv";
import { expect, test } from "vitest";
import { addTo, balanceNow, bank } from "../hazards/bank.js";
import { committing, unlocking } from "../hazards/calls.js";
import { type Actor, lockTtlMs, play, type Stage } from "../hazards/stage.js";
import { describeAnswer, describeCall } from "../simulator/describe.js";
import { setBalances } from "../suite/site.js";

const intro = `# Transcripts

Every store call of a transfer of 30 from wang to li, recorded from the real code by \`test/library/transcripts.test.ts\`.
Each numbered group is one request of that client. Leases and reservations are left out.

A head is shown as \`{its lock; its writes, newest first; its fence}\`. \`LOCKED 12 put of wang\` is a lock of the transaction named 12, whose primary is wang.
\`put 12→14\` is that transaction's write, committed at 14, and \`→?\` a commitTs that the store is to add. [How it works](how-it-works.md) explains the steps.
`;

/** Notes the calls of some clients, and what their callers hear. */
class Transcript {
  readonly lines: string[] = [];

  constructor(private readonly stage: Stage) {}

  async actor(name: string) {
    const actor = await this.stage.actor();
    const { run } = actor.wire;
    let requests = 0;
    actor.wire.run = async (namespace, operations) => {
      const shown = [...operations.entries()].filter(([, each]) => !/^m(clients|reservation)/.test(each.row ?? ""));
      if (shown.every(([, each]) => each.row === "mcontrol") && shown.length < operations.length)
        return run(namespace, operations);
      const label = `${name} ${++requests}`;
      const first = this.lines.length;
      const line = (at: number, operation: Operation, answer: string) =>
        `${(at === 0 ? label : "").padEnd(5)}${describeCall(operation)} → ${answer}`;
      this.lines.push(...shown.map(([, each], at) => line(at, each, "(never heard)")));
      const answers = await run(namespace, operations);
      for (const [at, [index, each]] of shown.entries()) {
        const answer = answers.some((any) => any instanceof Error) ? "(failed)" : describeAnswer(each, answers[index]);
        this.lines[first + at] = line(at, each, answer.replace(/"safePoint":(\d+).*/, "safe point $1"));
      }
      return answers;
    };
    return actor;
  }

  say(text: string) {
    this.lines.push(`     # ${text}`);
  }

  async transfer({ db }: Actor, options?: TransactionOptions, meanwhile?: () => Promise<unknown>) {
    await db.transaction(async (tx: Transaction) => {
      await Promise.all([addTo(tx, "wang", -30), addTo(tx, "li", 30)]);
      await meanwhile?.();
    }, options);
    this.say("db.transaction resolves");
    await this.stage.rest();
  }

  /** Kills a transfer at its commit point, and has another client read a cell that it locked. */
  async readAfterDeath(moment: "before" | "after") {
    const owner = await this.actor("A");
    void this.transfer(owner, { commit: "two-phase" });
    await owner.die(moment, unlocking("wang"));
    this.say(`A dies ${moment} that swap lands, and its locks expire`);
    await this.stage.sleep(lockTtlMs);
    const reader = await this.actor("B");
    this.say(`B reads ${await balanceNow(reader.db, "li")}`);
  }
}

type Scene = (transcript: Transcript, stage: Stage) => Promise<unknown>;

const plain =
  (commit: TransactionOptions["commit"]): Scene =>
  async (t) =>
    t.transfer(await t.actor("A"), { commit });

const scenes: [title: string, store: "ordered" | "sharded", Scene][] = [
  ["One phase", "ordered", plain("auto")],
  ["Two phases, on an ordered store", "ordered", plain("two-phase")],
  ["Two phases, on a sharded store", "sharded", plain("auto")],
  ["Async, on a sharded store", "sharded", plain("async")],
  [
    "A conflict",
    "ordered",
    async (t) => {
      const [actor, rival] = [await t.actor("A"), await t.actor("B")];
      let runs = 0;
      await t.transfer(actor, {}, async () =>
        ++runs === 1 ? setBalances(rival.db, { li: 0 }) : t.say("A's function runs again"),
      );
    },
  ],
  [
    "A lost reply",
    "ordered",
    async (t) => {
      const actor = await t.actor("A");
      const step = actor.wire.intercept(committing("wang"));
      void step.land().then(() => step.fail());
      await t.transfer(actor);
    },
  ],
  ["A roll forward", "ordered", (t) => t.readAfterDeath("after")],
  ["A roll back", "ordered", (t) => t.readAfterDeath("before")],
];

test("the manual's transcripts are those of the code", async () => {
  const sections = [intro];
  for (const [title, store, scene] of scenes) {
    const record = async (stage: Stage) => {
      await (await bank(stage)).close();
      const transcript = new Transcript(stage);
      await scene(transcript, stage);
      const text = transcript.lines.join("\n").replace(/accounts\/(\w+)\/balance/g, "$1");
      sections.push(`## ${title}\n\n\`\`\`text\n${text}\n\`\`\`\n`);
    };
    await play(store === "ordered", record, ["count", "atomic"]);
  }
  await expect(sections.join("\n")).toMatchFileSnapshot("../../docs/transcripts.md");
});
