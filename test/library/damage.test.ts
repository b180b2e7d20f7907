import type { Database, Key } from "percolator-kv";
import { expect } from "vitest";
import { clientsRow, collectorKey, controlKey, workersRow } from "../../src/encoding/keys.js";
import { encodeJson } from "../../src/encoding/record.js";
import { bank, bury } from "../hazards/bank.js";
import { chain, column, register } from "../hazards/counting.js";
import { type Stage, scene } from "../hazards/stage.js";
import { accounts, balances, codeOf, collect, setBalances, things } from "../suite/site.js";

function put(stage: Stage, { row, column }: Key, value: Uint8Array) {
  return stage.store.run("percolator", [{ kind: "put", row, column, value }]);
}

function* damagesOf(value: Uint8Array) {
  for (const at of [0, value.length >> 1, value.length - 1]) yield value.with(at, value[at] ^ 1);
  yield* [value.subarray(0, -1), new Uint8Array(value.length), new Uint8Array(0)];
}

/** A store with history and a long value, and a way to read every version in it. */
async function storeWithHistory(stage: Stage) {
  const db = await stage.client({ tuning: { inlineBytes: 64, chunkBytes: 64 } });
  const times: number[] = [];
  for (let value = 0; value < 8; value++) {
    const tx = await db.begin();
    tx.set(things, "row", "column", value === 1 ? "long".repeat(30) : value);
    times.push((await tx.commit()).commitTs as number);
  }
  const readAt = async (reader: Database, at: number) => {
    await using snapshot = await reader.snapshot({ at });
    return await Promise.all([snapshot.get(things, "row", "column"), collect(snapshot.scan(things))]);
  };
  return async () => {
    const reader = await stage.client();
    return Promise.all(times.map((at) => readAt(reader, at)));
  };
}

scene("a damaged head, history, data or control record gives CORRUPT", async (stage) => {
  const readAll = await storeWithHistory(stage);
  const right = await readAll();
  const control = (await stage.records("meta")).filter(({ row }) => row === controlKey.row);
  const records = [...(await stage.records("heads", "history", "data")), ...control];
  expect(records.map(({ row }) => row[0]).join("")).toBe("hyddm");

  for (const record of records) {
    for (const damaged of damagesOf(record.value)) {
      await put(stage, record, damaged);
      expect(await codeOf(readAll()), record.row).toBe("CORRUPT");
    }
    await put(stage, record, record.value);
  }
  expect(await readAll()).toEqual(right);
});

scene("a missing history, data or control record gives CORRUPT, never absence", async (stage) => {
  const readAll = await storeWithHistory(stage);
  const control = (await stage.records("meta")).filter(({ row }) => row === controlKey.row);
  const records = [...(await stage.records("history", "data")), ...control];
  expect(records.map(({ row }) => row[0]).join("")).toBe("yddm");
  const right = await readAll();

  for (const { row, column, value, revision } of records) {
    await stage.store.run("percolator", [{ kind: "remove", row, column, expected: revision }]);
    expect(await codeOf(readAll()), row).toBe("CORRUPT");
    await put(stage, { row, column }, value);
    expect(await readAll(), row).toEqual(right);
  }
});

scene("a damaged head is named, is not written over, and spoils no other cell", async (stage) => {
  const db = await bank(stage);
  const [li] = await stage.records("heads");
  await put(stage, li, li.value.subarray(1));

  const corrupt = { code: "CORRUPT", message: expect.stringContaining('"accounts", "li", "balance"') };
  await expect(setBalances(db, { wang: 1, li: 1 })).rejects.toMatchObject(corrupt);
  await db.gc({ keepMs: 0 });
  expect(stage.errors[0]).toMatchObject(corrupt);
  await bury(db, "zhao");

  await put(stage, li, li.value);
  expect(await balances(db)).toEqual({ wang: 100, li: 50, zhao: 10 });
});

scene("with a damaged ack, settled claims no success", async (stage) => {
  const db = await bank(stage);
  await register(db, chain);
  const [ack] = await stage.records("heads");
  await put(stage, ack, ack.value.subarray(1));
  await db.transaction((tx) => tx.set(accounts, "li", "balance", 1));
  await db.startWorker(chain, { maxAttempts: 1 });
  await expect(db.settled()).rejects.toMatchObject({ message: expect.stringContaining("damaged") });
});

scene("damage to records that only coordinate stops neither observers nor collection", async (stage) => {
  const [db, dead] = [await bank(stage), await stage.actor()];
  await db.gc({ keepMs: 0 });
  await dead.db.startWorker(chain);
  await dead.db.settled();
  await dead.db.snapshot();
  dead.process.kill();
  await bury(db, "wang");
  await db.transaction((tx) => tx.notify(accounts, "li", "balance"));
  const hints = (await stage.records("meta", "notifications")).filter(({ row }) => row !== controlKey.row);
  expect(hints.map(({ row }) => row)).toEqual(expect.arrayContaining([clientsRow, collectorKey.row, workersRow]));
  for (const hint of hints) await put(stage, hint, hint.value.subarray(1));

  await register(db, chain);
  await db.gc({ keepMs: 0 });

  expect(await column(db, "total")).toEqual({ all: 60 });
  expect(await stage.records("history", "notifications")).toEqual([]);
});

scene("a newer format is refused untouched, by clients that were open too", async (stage) => {
  const db = await bank(stage);
  await put(stage, controlKey, encodeJson({ format: 3 }));
  const records = await stage.records("meta", "heads");

  await expect(stage.client({ retentionMs: 0 })).rejects.toMatchObject({
    code: "FORMAT_UNSUPPORTED",
    message: expect.stringMatching(/format 3.*Upgrade/),
  });

  expect(await stage.records("meta", "heads")).toEqual(records);
  expect(await codeOf(setBalances(db, { wang: 1 }))).toBe("FORMAT_UNSUPPORTED");
});
