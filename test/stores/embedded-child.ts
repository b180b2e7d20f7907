// The other process of embedded-processes.test.ts: `node embedded-child.mjs ROLE FOLDER`.
import { writeSync } from "node:fs";
import { open as openLmdb } from "lmdb";
import { open, type PercolatorError, table } from "percolator-kv";
import { filesIn } from "../../src/store/embedded/folder.js";
import { embeddedStore } from "../../src/store/embedded/index.js";

const [role = "", folder = ""] = process.argv.slice(2);
const say = (line: unknown) => writeSync(1, `${line}\n`);
const store = embeddedStore(folder);
const connect = () => store.connect({ namespace: "n", durability: "verify", create: true });
const increment = { kind: "increment", amount: 1 } as const;

/** Says each count once a record of it has been acknowledged. */
async function count() {
  for (;;) {
    const [number] = await store.run("n", [increment]);
    await store.run("n", [{ kind: "put", row: String(number), column: "", value: Buffer.alloc(3000) }]);
    say(number);
  }
}

function putLarge(row: string, columns: number) {
  const value = Buffer.alloc(100_000);
  return store.run(
    "n",
    Array.from({ length: columns }, (_, index) => ({ kind: "put", row, column: String(index), value })),
  );
}

const roles: Record<string, () => Promise<unknown>> = {
  count: () => Promise.all([count(), count(), count()]),
  async transfer() {
    const db = await open(folder, { lockTtlMs: 200 });
    const accounts = table<Record<string, number>>("accounts");
    for (let number = 0; ; number++) {
      const receipt = `${process.pid} ${number}`;
      // A kill in two phases leaves locks to resolve.
      const commit = number % 2 ? "auto" : "two-phase";
      await db.transaction(
        async (tx) => {
          tx.set(accounts, "bank", "balance", ((await tx.get(accounts, "bank", "balance")) ?? 0) - 1);
          tx.set(accounts, receipt, "balance", 1);
        },
        { commit },
      );
      say(receipt);
    }
  },
  forget: async () => say(await store.run("n", [increment])),
  async exit() {
    await Promise.race(Array.from({ length: 200 }, () => putLarge("large", 2)));
    setTimeout(() => process.exit(0), 2);
  },
  async fill() {
    await store.run("n", [increment]);
    const [error] = (await putLarge("large", 20)) as PercolatorError[];
    say(`${error.code} ${error.message}`);
    say(await store.run("n", [increment]));
  },
  /** Uses up the room that is held back, and goes on trying. */
  async overfill() {
    let failures = 0;
    for (let row = 0; failures < 300; row++) {
      const put = { kind: "put", row: `${row}`, column: "", value: Buffer.alloc(50_000), essential: true } as const;
      const [answer] = await store.run("n", [put]).catch((error) => [error]);
      if (answer instanceof Error && failures++ === 299) say(answer.message);
    }
  },
  async freeze() {
    openLmdb({ path: filesIn(folder).gate, noSubdir: true, overlappingSync: false }).transactionSync(() => {
      say("frozen");
      process.kill(process.pid, "SIGSTOP");
    });
  },
};

if (role === "unprivileged") {
  if (process.getuid?.() === 0) process.setuid?.(65534);
  await connect().catch((error) => say(`${error.code} ${error.message}`));
} else {
  await connect();
  await roles[role]?.();
}
