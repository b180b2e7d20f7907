import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { chunksOf } from "../../examples/retrieval/chunks.js";
import { retrievalObservers } from "../../examples/retrieval/observers.js";
import { query } from "../../examples/retrieval/query.js";
import * as tables from "../../examples/retrieval/tables.js";
import { all, faultySite, openForTest, seeds } from "../recipes/under-faults.js";
import { waitUntil } from "../servers/programs.js";

const embed = async (text: string) => [text.length, text.charCodeAt(0)];
const write = (db, name: string, ...paragraphs: string[]) =>
  db.transaction((tx) =>
    paragraphs.length > 0
      ? tx.set(tables.documents, name, "text", paragraphs.join("\n\n"))
      : tx.delete(tables.documents, name, "text"),
  );
const served = async (db) => (await query(db, embed, "any", 1000)).map(({ text }) => text).sort();

async function expectNothingLeft(db) {
  const now = await db.snapshot();
  for (const table of Object.values(tables)) expect(await all(now.scan(table))).toEqual([]);
}

test("only changed chunks are embedded again, and a deleted document leaves nothing", async () => {
  const db = await openForTest();
  const calls: string[] = [];
  await db.startWorker(retrievalObservers((text) => embed(text).finally(() => calls.push(text))));
  await write(db, "doc", "one", "two", "three");
  await db.settled();
  await write(db, "doc", "zero", "three", "one", "2");
  await db.settled();
  expect(calls.sort()).toEqual(["2", "one", "three", "two", "zero"]);
  expect(await served(db)).toEqual(["2", "one", "three", "zero"]);
  expect(await query(db, embed, "three", 1)).toEqual([{ document: "doc", text: "three", score: 1 }]);
  await expect(query(db, async () => [1], "three")).rejects.toThrow("Use one model for both");
  await write(db, "doc");
  await db.settled();
  await expectNothingLeft(db);
});

test("while a call is slow the old version is served, and an edit neither waits for it nor repeats it", async () => {
  const db = await openForTest();
  const calls: string[] = [];
  let isHeld = true;
  const slowly = async (text: string) => {
    calls.push(text);
    if (text === "slow") await waitUntil("the call may end", () => !isHeld);
    return embed(text);
  };
  await db.startWorker(retrievalObservers(slowly));
  await write(db, "doc", "old");
  await db.settled();
  await write(db, "doc", "slow", "quick");
  await waitUntil("both are called", () => calls.length === 3);
  await write(db, "doc", "slow", "quicker");
  await waitUntil("the edit is embedded", () => calls.includes("quicker"));
  expect(await served(db)).toEqual(["old"]);
  isHeld = false;
  await db.settled();
  expect([await served(db), calls.length]).toEqual([["quicker", "slow"], 4]);
});

test("a bad vector is reported and never stored", async () => {
  const db = await openForTest();
  await db.startWorker(
    retrievalObservers(async () => [Number.NaN]),
    { maxAttempts: 1 },
  );
  await write(db, "doc", "text");
  await expect(db.settled()).rejects.toThrow("finite numbers");
  expect(await served(db)).toEqual([]);
});

test("chunks are short, lose no text, and take Windows line ends", () => {
  const text = `a\r\n\r\nb\n \n${Array.from({ length: 900 }, (_, at) => `w${at}`).join(" ")}\n\n${"😀".repeat(1500)}`;
  const chunks = [...chunksOf(text).values()];
  expect(chunks.slice(0, 2)).toEqual(["a", "b"]);
  expect(chunks.every((chunk) => [...chunk].length <= 1000 && chunk.isWellFormed())).toBe(true);
  expect(chunks.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
});

test.each(seeds.slice(0, 1))("under faults, a query sees one whole version of a document (seed %i)", async (seed) => {
  const { db, below, crashingWorkers } = await faultySite(seed);
  const observers = retrievalObservers((text) => sleep(below(4)).then(() => embed(text)));
  // Versions share chunks, and come back.
  const versions = [[], ["a", "b", "c"], ["a", "d", "e"], ["b", "e", "f"]];
  const seen = new Set<string>();
  let isOver = false;
  const editing = (async () => {
    for (let step = 0; !isOver; step++) {
      if (step % 8 === 0) await write(db, "doc", ...versions[below(versions.length)]);
      seen.add((await served(db)).join());
      await sleep(4);
    }
  })();
  await Promise.all([1, 2].map(() => crashingWorkers(8, (client) => client.startWorker(observers))));
  await db.startWorker(observers);
  await waitUntil("several versions were served", () => seen.size > 2);
  isOver = true;
  await editing;
  expect(versions.map(String)).toEqual(expect.arrayContaining([...seen]));
  await write(db, "doc", ...versions[1]);
  await db.settled();
  expect(await served(db)).toEqual(versions[1]);
  await write(db, "doc");
  await db.settled();
  await expectNothingLeft(db);
});
