import { listTables } from "percolator-kv/admin";
import { expect } from "vitest";
import { accounts, balances, collect, setBalances, things } from "../suite/site.js";
import { after, bank, remove, write, writing } from "./bank.js";
import { scene } from "./stage.js";

scene("an empty key does not end a scan, and an empty value is not absence (tikv/client-java#540)", async (stage) => {
  const cells = [
    { row: "", column: "", value: "" },
    { row: "", column: "a", value: "" },
    { row: "a", column: "", value: "" },
  ];
  await (await stage.client()).transaction((tx) => {
    for (const { row, column, value } of cells) tx.set(things, row, column, value);
  });

  for (const pageRecords of [1, 2, 3, 512]) {
    const snapshot = await (await stage.client({ tuning: { pageRecords } })).snapshot();
    expect(await snapshot.get(things, "", "")).toBe("");
    expect(await collect(snapshot.scan(things, { start: "", prefix: "" }))).toEqual(cells);
    expect(await collect(snapshot.scan(things, { reverse: true }))).toEqual(cells.toReversed());
    expect(await collect(snapshot.scan(things, { limit: 1 }))).toEqual([cells[0]]);
    expect(await collect(snapshot.scan(things, { end: "" }))).toEqual([]);
    expect(await collect(snapshot.scanRow(things, "", { start: "" }))).toEqual([cells[0], cells[1]]);
    expect(await collect(snapshot.scanRow(things, "", { reverse: true }))).toEqual([cells[1], cells[0]]);
    expect(await collect(snapshot.scanRow(things, "", { end: "" }))).toEqual([]);
  }
});

scene(
  "a scan sees own writes as they are when it reaches them, whatever the flushes (pingcap/tidb#54929)",
  async (stage) => {
    await setBalances(await stage.client(), { a: 0, c: 0, e: 0, g: 0, i: 0 });
    const writesAt = {
      a: { a: 9, c: 2, d: 2, h: 2 },
      b: { e: undefined, a: 8 },
      d: { h: undefined, i: 3, j: 3, aa: 3 },
      i: { j: 4 },
    };

    for (const pageRecords of [1, 2, 3, 512]) {
      for (const flushEvery of [1, 2, 3, Infinity]) {
        const tx = await (await stage.client({ tuning: { pageRecords } })).begin();
        write(tx, { b: 1, g: undefined });
        const seen: string[] = [];
        for await (const { row, value } of tx.scan(accounts)) {
          seen.push(`${row}=${value}`);
          write(tx, writesAt[row] ?? {});
          if (seen.length % flushEvery === 0) await tx.flush();
        }
        await tx.rollback();
        expect(seen.join(" "), `pages of ${pageRecords}, a flush every ${flushEvery}`).toBe("a=0 b=1 c=2 d=2 i=3 j=4");
      }
    }
  },
);

scene("a reverse scan shows own writes in place of the stored values", async (stage) => {
  const tx = await writing(await bank(stage), after);

  expect(await collect(tx.scan(accounts, { reverse: true }))).toMatchObject([
    { row: "wang", value: 70 },
    { row: "li", value: 80 },
  ]);
});

scene("a scan goes on past a page that holds only deleted cells", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 2 } });
  await setBalances(db, { a: 1, b: 2, c: 3, d: 4, e: 5 });

  await remove(db, "c", "d");

  expect(await balances(db)).toEqual({ a: 1, b: 2, e: 5 });
});

scene("a table is listed though its first page holds only deleted cells", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 2 } });
  await setBalances(db, { a: 1, b: 1, c: 1 });
  await remove(db, "a", "b");
  await stage.rest();

  expect(await listTables(db)).toEqual(["accounts"]);
});

scene("a scan leaves out a row that its transaction deleted, though it is wider than the buffer", async (stage) => {
  const row = Object.fromEntries(Array.from({ length: 60 }, (_, at) => [`c${at}`, at]));
  await (await stage.client()).transaction((tx) => tx.setRow(things, "wide", row));
  const db = await stage.client({ tuning: { keptHeads: 10, groupCells: 8, pageRecords: 16, bufferBytes: 20_000 } });

  const cells = await db.transaction(async (tx) => {
    await tx.deleteRow(things, "wide");
    return collect(tx.scan(things));
  });

  expect(cells).toEqual([]);
});
