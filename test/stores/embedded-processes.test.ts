import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { buildSync } from "esbuild";
import { open } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder, waitUntil } from "../servers/programs.js";
import { balances } from "../suite/site.js";
import { useFakeClock } from "./fake-clock.js";

// Bundled and minified, as an application may be; it also starts faster so.
const child = join(scratchFolder(), "embedded-child.mjs");
symlinkSync(join(import.meta.dirname, "../../node_modules"), join(child, "../node_modules"));
buildSync({
  entryPoints: [join(import.meta.dirname, "embedded-child.ts")],
  outfile: child,
  bundle: true,
  minify: true,
  keepNames: true,
  format: "esm",
  platform: "node",
  packages: "external",
  alias: { "percolator-kv": join(import.meta.dirname, "../../src/index.ts") },
});

const increment = { kind: "increment", amount: 1 } as const;
const options = { namespace: "n", durability: "verify", create: true } as const;

function start(role: string, folder: string) {
  const running: ChildProcess = spawn(process.execPath, [child, role, folder], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const lines: string[] = [];
  createInterface(running.stdout as NodeJS.ReadableStream).on("line", (line) => lines.push(line));
  const ended = once(running, "close");
  const kill = () => running.kill("SIGKILL") && ended;
  onTestFinished(async () => void (await kill()));
  return {
    lines,
    ended,
    kill,
    said: (count: number) => waitUntil(`${role} speaks`, () => lines.length >= count, 20_000),
  };
}

async function connected(folder: string) {
  const store = embeddedStore(folder);
  onTestFinished(() => store.close());
  await store.connect(options);
  return store;
}

test("processes that create a store together and are killed while writing lose nothing acknowledged", async () => {
  const folder = join(scratchFolder(), "new");
  const lives = async () => {
    const counts = [];
    for (let life = 0; life < 3; life++) {
      const counter = start("count", folder);
      await counter.said(40);
      await counter.kill();
      counts.push(...counter.lines);
    }
    return counts;
  };
  const counts = (await Promise.all([lives(), lives(), lives()])).flat();
  expect(new Set(counts).size).toBe(counts.length);

  const store = await connected(folder);
  const records = await store.run(
    "n",
    counts.map((row) => ({ kind: "get", row, column: "" })),
  );
  expect(counts.filter((_, index) => !records[index])).toEqual([]);
  expect((await store.run("n", [increment]))[0]).toBeGreaterThan(Math.max(...counts.map(Number)));
});

test("transactions of processes that are killed are whole, and there if acknowledged", async () => {
  const folder = scratchFolder();
  const db = await open(folder);
  onTestFinished(() => db.close());
  const movers = [start("transfer", folder), start("transfer", folder), start("transfer", folder)];
  for (const mover of movers) {
    await mover.said(mover.lines.length + 10);
    await mover.kill();
    const { bank, ...receipts } = await balances(db);
    expect(bank).toBe(-Object.keys(receipts).length);
    expect(Object.keys(receipts)).toEqual(expect.arrayContaining(mover.lines));
  }
});

test("a blocked event loop holds no lock, a read sees other processes at once, and an open store lets its process end", async () => {
  const folder = scratchFolder();
  const store = await connected(folder);
  const get = { kind: "get", row: "large", column: "0" } as const;
  const pending = store.run("n", [increment]);
  const theirs = Number(execFileSync(process.execPath, [child, "forget", folder], { timeout: 20_000 }));
  expect([theirs, ...(await pending)].sort()).toEqual([1, 2]);

  const before = store.run("n", [get]);
  execFileSync(process.execPath, [child, "fill", folder], { timeout: 20_000 });
  const after = store.run("n", [get]);
  expect([...(await before), ...(await after)].map(Boolean)).toEqual([false, true]);
});

test("process.exit in the middle of a commit ends the process", async () => {
  expect(await start("exit", scratchFolder()).ended).toEqual([0, null]);
});

test("while a stopped process holds the write lock, reads go on, and writes and opens fail until it is gone", async () => {
  const [folder, unopened] = [scratchFolder(), scratchFolder()];
  const store = await connected(folder);
  const holders = [start("freeze", folder), start("freeze", unopened)];
  await Promise.all(holders.map((holder) => holder.said(1)));

  const useRealClock = useFakeClock();
  const held = store.run("n", [increment]);
  const late = embeddedStore(unopened);
  const opening = late.connect(options).catch((error) => error);
  expect(await Promise.race([held, opening, sleep(300, "waiting")])).toBe("waiting");
  expect(await store.run("n", [{ kind: "get", row: "a", column: "" }])).toEqual([undefined]);
  await vi.advanceTimersByTimeAsync(5001);
  const stalled = { code: "STORE_UNAVAILABLE", message: expect.stringContaining("a stopped process") };
  await expect(store.run("n", [increment])).rejects.toMatchObject(stalled);
  expect(await opening).toMatchObject(stalled);
  useRealClock();

  await Promise.all(holders.map((holder) => holder.kill()));
  expect([...(await held), ...(await store.run("n", [increment]))]).toEqual([1, 2]);
  expect(await (await connected(unopened)).run("n", [increment])).toEqual([1]);
});

test.runIf(process.platform === "linux")("an open that meets the locks of a closing process tries again", async () => {
  const folder = scratchFolder();
  const lockFile = join(folder, "percolator.gate-lock");
  await start("forget", folder).ended;
  const destroyed = readFileSync(lockFile);
  const closing = start("freeze", folder);
  await closing.said(1);
  writeFileSync(lockFile, destroyed, { flag: "r+" });

  const threads = vi.fn();
  process.on("worker", threads);
  onTestFinished(() => void process.off("worker", threads));
  const opening = connected(folder);
  await waitUntil("the first try has failed", () => threads.mock.calls.length > 1, 4000);
  await closing.kill();
  expect(await (await opening).run("n", [increment])).toEqual([2]);
});

test("a write that does not fit fails, says why, and spoils nothing", () => {
  const limited = ['ulimit -f 1000 && exec "$@"', "sh", process.execPath, child, "fill", scratchFolder()];
  const output = execFileSync("sh", ["-c", ...limited], { encoding: "utf8", stdio: "pipe" });
  expect(output).toMatch(/^STORE_UNAVAILABLE .* the disk is full.*\n2\n$/);
});

test("writes that keep failing on a full disk do not flood stderr", () => {
  const limited = ['ulimit -f 1000 && exec "$@"', "sh", process.execPath, child, "overfill", scratchFolder()];
  const { stdout, stderr } = spawnSync("sh", ["-c", ...limited], { encoding: "utf8" });
  expect(stdout).toMatch(/the disk is full.*Free some of the disk/);
  // The pauses double up to ten seconds, and the test has sixty.
  expect(stderr.split("Write error").length).toBeLessThan(20);
});

test("a folder that may not be written is named", async () => {
  const folder = scratchFolder();
  chmodSync(folder, 0o555);
  const user = start("unprivileged", folder);
  await user.ended;
  expect(user.lines[0]).toContain(`INVALID_ARGUMENT Cannot use the store in ${folder}: this process may not`);
});
