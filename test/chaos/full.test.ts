import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { open, table } from "percolator-kv";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../servers/programs.js";
import { hasValkey } from "../servers/valkey.js";
import { ownServer } from "../stores/valkey-setup.js";
import { bundle } from "./bundle.js";
import type { Ending } from "./filler.js";

const rows = table<Record<string, string>>("rows");
const filler = bundle("filler.ts");

const freer = bundle("freer.ts");

function runWithin(fileBlocks: number | "unlimited", ...args: string[]) {
  const command = ["-c", `ulimit -f ${fileBlocks} && exec "$@"`, "sh", process.execPath, ...args];
  return promisify(execFile)("sh", command, { maxBuffer: 2 ** 26, timeout: 50_000 });
}

async function fill(target: string, fileBlocks: number | "unlimited"): Promise<Ending[]> {
  return JSON.parse((await runWithin(fileBlocks, filler, target)).stdout);
}

async function smallValkey() {
  const server = await ownServer();
  const usedBytes = Number(/used_memory:(\d+)/.exec(String(await server.command("INFO", "memory")))?.[1]);
  await server.command("CONFIG", "SET", "maxmemory", usedBytes + 1_500_000);
  return server;
}

/** With room again: the store holds exactly the transactions that committed, and takes the others now. */
async function expectNothingLost(target: string, endings: Ending[]) {
  const errors = endings.flatMap(({ error }) => error ?? []);
  expect(errors.filter(({ message }) => /is full/.test(message))).toHaveLength(6);
  expect(endings.length - errors.length).toBeGreaterThan(4);

  const db = await open(target);
  onTestFinished(() => db.close());
  const readAll = () => db.transaction((tx) => Promise.all(endings.map(({ row }) => tx.getRow(rows, row))));
  const whole = ({ value }: Ending) => ({ a: value, b: value, c: value });
  const expected = endings.map(async (ending) => {
    const { error } = ending;
    if (!error) return whole(ending);
    if (error.code !== "COMMIT_UNKNOWN") return void expect(error.code).toBe("STORE_UNAVAILABLE");
    return (await db.outcome(error.transaction)) === "committed" ? whole(ending) : undefined;
  });
  const committed = await Promise.all(expected);
  expect(await readAll()).toEqual(committed);

  await db.transaction((tx) => {
    for (const ending of endings) tx.setRow(rows, ending.row, whole(ending));
  });
  expect(await readAll()).toEqual(endings.map(whole));
}

test("an embedded store that reaches its file size limit under load says so, and loses nothing", async () => {
  const folder = scratchFolder();
  await expectNothingLost(folder, await fill(folder, 2000));
});

test.runIf(hasValkey())("a Valkey that reaches maxmemory under load says so, and loses nothing", async () => {
  const server = await smallValkey();
  const endings = await fill(server.url, "unlimited");
  // The restart lifts the limit.
  await server.restart();
  await expectNothingLost(server.url, endings);
});

const freed = { endings: [expect.stringMatching(/^STORE_UNAVAILABLE .* is full.* delete cells/)], isRead: true };

for (const commit of ["auto", "two-phase"]) {
  test(`a full embedded store is opened, read and freed, with nothing on stderr [${commit}]`, async () => {
    const { stdout, stderr } = await runWithin(3000, freer, scratchFolder(), commit);
    expect({ ...JSON.parse(stdout), stderr }).toEqual({ ...freed, stderr: "" });
  });

  test.runIf(hasValkey())(`a full Valkey is opened, read and freed [${commit}]`, async () => {
    const { endings, isRead } = JSON.parse(
      (await runWithin("unlimited", freer, (await smallValkey()).url, commit)).stdout,
    );
    expect({ endings: endings.slice(0, 1), isRead }).toEqual(freed);
  });
}
