import {
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { open as openLmdb } from "lmdb";
import { open, table } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { expect, onTestFinished, test } from "vitest";
import type { Operation } from "../../src/store/contract.js";
import { scratchFolder } from "../servers/programs.js";

const options = { namespace: "n", durability: "verify", create: true } as const;
const put = (row: string, bytes: number) => ({ kind: "put", row, column: "", value: Buffer.alloc(bytes, 7) }) as const;
const get = (row: string) => ({ kind: "get", row, column: "" }) as const;
const dataFile = (folder: string) => join(folder, "percolator.mdb");

/** Opens the store, runs the batches one after another, and closes it. */
async function visit(folder: string, ...batches: Operation[][]) {
  const store = embeddedStore(folder);
  try {
    await store.connect(options);
    const answers = [];
    for (const batch of batches) answers.push(...(await store.run("n", batch)));
    return answers;
  } finally {
    await store.close();
  }
}

test("records outlive a close, and the folder's other files are left alone", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "data.mdb"), "theirs");
  const [revision] = await visit(folder, [put("a", 5)]);
  expect(await visit(folder, [get("a")])).toEqual([{ value: Buffer.alloc(5, 7), revision }]);
  expect(readdirSync(folder).filter((name) => !name.startsWith("percolator."))).toEqual(["data.mdb"]);
  expect(readFileSync(join(folder, "data.mdb"), "utf8")).toBe("theirs");
});

test("two paths to one folder give one store, and a closed store refuses calls", async () => {
  const folder = scratchFolder();
  const link = join(scratchFolder(), "link");
  symlinkSync(folder, link);
  const store = embeddedStore(folder);
  await store.connect(options);
  const [revision] = await visit(link, [put("a", 1)]);
  expect(await store.run("n", [get("a")])).toMatchObject([{ revision }]);
  const lastWrite = store.run("n", [put("b", 1)]);
  await store.close();
  expect(await lastWrite).toEqual([expect.any(String)]);
  await expect(store.run("n", [get("a")])).rejects.toMatchObject({ code: "CLOSED" });
});

test("with `create: false` nothing is created", async () => {
  const empty = scratchFolder();
  for (const folder of [empty, join(empty, "missing")]) {
    const connecting = embeddedStore(folder).connect({ ...options, create: false });
    await expect(connecting).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining("no store"),
    });
  }
  expect(readdirSync(empty)).toEqual([]);
});

test("a path that is a file, or lies under one, is refused", async () => {
  const file = join(scratchFolder(), "file");
  writeFileSync(file, "kept");
  for (const path of [file, join(file, "under")]) {
    await expect(visit(path)).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining("not a folder"),
    });
  }
  expect(readFileSync(file, "utf8")).toBe("kept");
  expect(() => embeddedStore("")).toThrow("folder");
});

test.each<[string, (folder: string) => Promise<unknown>]>([
  ["text", async (folder) => writeFileSync(dataFile(folder), "no database\n".repeat(2000))],
  ["a few bytes", async (folder) => writeFileSync(dataFile(folder), "short")],
  [
    "another program's LMDB",
    async (folder) => {
      const theirs = openLmdb({ path: dataFile(folder), overlappingSync: false });
      theirs.putSync("key", "value");
      await theirs.close();
    },
  ],
  [
    "cut short",
    async (folder) => {
      await visit(folder, [put("a", 200_000)]);
      truncateSync(dataFile(folder), 100_000);
    },
  ],
])("a data file that is %s is refused and not changed", async (_, spoil) => {
  const folder = scratchFolder();
  await spoil(folder);
  const before = readFileSync(dataFile(folder));
  await expect(visit(folder)).rejects.toMatchObject({ code: "CORRUPT", message: expect.stringContaining(folder) });
  expect(readFileSync(dataFile(folder)).equals(before)).toBe(true);
});

test("a sound file whose last pages were never written opens", async () => {
  const folder = scratchFolder();
  // For any other write, the file is first made longer than it needs to be.
  const unreserved = (row: string, bytes: number) => ({ ...put(row, bytes), essential: true });
  const churn = Array.from({ length: 5 }, () => [unreserved("a", 3)]);
  await visit(folder, ...churn, [unreserved("b", 300_000), { ...get("b"), kind: "remove", expected: "6" }]);
  expect(statSync(dataFile(folder)).size).toBeLessThan(300_000);
  expect(await visit(folder, [get("a")])).toMatchObject([{ value: Buffer.alloc(3, 7) }]);
});

test.each<[string, (folder: string, copy: string) => void, string | undefined]>([
  ["the folder is deleted", (folder) => rmSync(folder, { recursive: true }), undefined],
  ["the folder is moved", (folder) => renameSync(folder, join(scratchFolder(), "moved")), undefined],
  ["the data file is deleted", (folder) => rmSync(dataFile(folder)), undefined],
  ["a lock file is deleted", (folder) => rmSync(`${dataFile(folder)}-lock`), "second"],
  ["a copy takes the data file's name", (folder, copy) => renameSync(dataFile(copy), dataFile(folder)), "first"],
  [
    "a copy takes the folder's name",
    (folder, copy) => {
      renameSync(folder, join(scratchFolder(), "old"));
      renameSync(copy, folder);
    },
    "first",
  ],
  [
    "a copy is written over the data file",
    (folder, copy) => writeFileSync(dataFile(folder), readFileSync(dataFile(copy)), { flag: "r+" }),
    "first",
  ],
  [
    "a copy is written over a lock file",
    (folder, copy) => writeFileSync(`${dataFile(folder)}-lock`, readFileSync(`${dataFile(copy)}-lock`), { flag: "r+" }),
    "second",
  ],
])("after %s no commit is acknowledged, until the store is opened again", async (name, spoil, left) => {
  const [folder, copy] = [scratchFolder(), scratchFolder()];
  const notes = table<{ text: string }>("notes");
  const write = (db, text: string) => db.transaction((tx) => tx.set(notes, "row", "text", text));
  const first = await open(folder);
  await write(first, "first");
  await first.close();
  for (const end of ["", "-lock"]) cpSync(dataFile(folder) + end, dataFile(copy) + end);

  // Closing waits for the commit's last writes, so none is under way when the files change.
  const store = embeddedStore(folder);
  const writer = await open(store);
  await write(writer, "second");
  await writer.close();
  const db = await open(store);
  spoil(folder, copy);
  // A file that was written over is first noticed by the reading of the counter.
  const message = expect.stringContaining(name.includes("written over the data") ? "counter went back" : folder);
  await expect(write(db, "third")).rejects.toMatchObject({ code: "CORRUPT", message });
  await db.close();
  await store.close();
  await using again = await open(folder);
  expect(await again.transaction((tx) => tx.get(notes, "row", "text"))).toBe(left);
});

test("a write under way when its file is deleted fails, a read fails, and a new store in the folder works", async () => {
  const folder = scratchFolder();
  const store = embeddedStore(folder);
  onTestFinished(store.close);
  await store.connect(options);
  const writing = store.run("n", [put("a", 1)]);
  rmSync(folder, { recursive: true });
  await expect(writing).rejects.toMatchObject({ code: "CORRUPT" });
  expect(await visit(folder, [get("a"), put("b", 1)])).toEqual([undefined, expect.any(String)]);
  await expect(store.run("n", [get("a")])).rejects.toThrow("percolator.mdb was replaced");
});
