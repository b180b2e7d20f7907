import { randomBytes } from "node:crypto";
import { table } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, balances, codeOf, collect, type NewSite, setBalances, things } from "./site.js";

export function testCells(newSite: NewSite) {
  test("another client reads what was set, and not what was deleted", async () => {
    const site = newSite();
    const [writer, reader] = [await site.client(), await site.client()];
    await writer.transaction(async (tx) => {
      tx.setRow(things, "kept", { a: 1, b: null, c: 3 });
      tx.setRow(things, "gone", { a: 1, b: 2 });
    });
    await writer.transaction(async (tx) => {
      tx.delete(things, "kept", "c");
      await tx.deleteRow(things, "gone");
    });
    const seen = await reader.transaction((tx) =>
      Promise.all([
        tx.getRow(things, "kept"),
        tx.getRow(things, "gone"),
        tx.get(things, "kept", "b"),
        tx.get(things, "kept", "c"),
        tx.get(accounts, "kept", "a"),
      ]),
    );
    expect(seen).toStrictEqual([{ a: 1, b: null }, undefined, null, undefined, undefined]);
  });

  test("a function that throws writes nothing, and its error comes out", async () => {
    const db = await newSite().client();
    const error = new Error("mine");
    const failing = db.transaction(async (tx) => {
      tx.set(accounts, "wang", "balance", 1);
      throw error;
    });
    await expect(failing).rejects.toBe(error);
    expect(await balances(db)).toEqual({});
  });

  test("values of every type come back equal", async () => {
    const db = await newSite().client();
    const simple = { text: "é\0😀", empty: "", zero: -0, fraction: 0.1, no: false, nothing: null, big: -(2n ** 80n) };
    const rich = {
      date: new Date(1e12),
      bytes: Uint8Array.of(0, 0xff, 0xc0, 0, 0, 0, 0, 1),
      map: new Map<unknown, unknown>([[1n, new Set(["a", 2])]]),
      long: "x".repeat(10_000),
    };
    const row = { ...simple, ...rich, nested: [{ ...simple, list: [rich] }] };
    await db.transaction(async (tx) => tx.setRow(things, "row", row));
    expect(await db.transaction((tx) => tx.getRow(things, "row"))).toStrictEqual(row);
  });

  test("scans give odd names once and in order, across pages and within their own table", async () => {
    const db = await newSite().client({ tuning: { pageRecords: 3 } });
    const names = ["", "\0", "\x1e", "\x1f", "a", "a\0", "a\x1f", "b", "\uffff", "\u{10000}", "\u{10ffff}"];
    await db.transaction(async (tx) => {
      for (const name of names) {
        tx.set(things, name, "", "");
        tx.set(things, "a", name, "");
      }
      for (const neighbour of ["thing", "things2"]) tx.set(table<{ x: 1 }>(neighbour), "a", "x", 1);
    });
    const cells = names.flatMap((row) => (row === "a" ? names : [""]).map((column) => ({ row, column, value: "" })));
    const inRows = (...rows: string[]) => cells.filter(({ row }) => rows.includes(row));
    const seen = await db.transaction((tx) =>
      Promise.all([
        collect(tx.scan(things)),
        collect(tx.scan(things, { reverse: true })),
        collect(tx.scan(things, { prefix: "a" })),
        collect(tx.scan(things, { start: "b", end: "\u{10000}" })),
        collect(tx.scanRow(things, "a", { end: "b", reverse: true, limit: 4 })),
      ]),
    );
    expect(seen).toEqual([
      cells,
      cells.toReversed(),
      inRows("a", "a\0", "a\x1f"),
      inRows("b", "\uffff"),
      inRows("a").slice(3, 7).reverse(),
    ]);
  });

  test("namespaces share nothing", async () => {
    const [one, other] = [await newSite().client(), await newSite().client()];
    await setBalances(one, { wang: 1, li: 1 });
    await setBalances(other, { wang: 2 });
    expect([await balances(one), await balances(other)]).toEqual([{ wang: 1, li: 1 }, { wang: 2 }]);
  });

  test("table, row and column may hold 900 bytes together, and far more is refused", async () => {
    const db = await newSite().client({ tuning: { headWrites: 2 } });
    const room = 900 - "things".length;
    const cells = [
      { row: "", column: "\0".repeat(room) },
      { row: "\x1f".repeat(room), column: "" },
      { row: "😀".repeat(100), column: "c".repeat(room - 400) },
    ];
    // Long values and old versions have the longest keys in the store.
    const write = (value: string) =>
      db.transaction(async (tx) => {
        for (const { row, column } of cells) tx.set(things, row, column, value);
      });
    const value = "first".repeat(1000);
    await write(value);
    const snapshot = await db.snapshot();
    for (const later of ["second", "third", "fourth"]) await write(later);
    expect(await collect(snapshot.scan(things))).toEqual(cells.map((cell) => ({ ...cell, value })));
    expect(await codeOf(db.transaction(async (tx) => tx.set(things, "r".repeat(100_000), "c", 1)))).toBe(
      "LIMIT_EXCEEDED",
    );
  });

  test("a value may hold 8 MiB", async () => {
    const db = await newSite().client();
    const bytes = randomBytes(8 * 1024 * 1024);
    await db.transaction(async (tx) => tx.set(things, "large", "bytes", new Uint8Array(bytes)));
    const read = await db.transaction((tx) => tx.get(things, "large", "bytes"));
    expect(bytes.equals(read as Uint8Array)).toBe(true);
  });

  test("a transaction may write 5,000 cells", async () => {
    const site = newSite();
    const many = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`account ${index}`, index]));
    const writer = await site.client();
    await setBalances(writer, many);
    await writer.close();
    expect(await balances(await site.client())).toEqual(many);
  });
}
