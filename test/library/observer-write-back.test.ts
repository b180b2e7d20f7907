import { everyColumn, observer, table } from "percolator-kv";
import { expect } from "vitest";
import { add, column, sums } from "../hazards/counting.js";
import { atomicScene, everyScene } from "../hazards/stage.js";
import { codeOf } from "../suite/site.js";

const users = table<{ email: string; name: string }>("users");

for (const flushes of [false, true]) {
  everyScene(
    `a handler that writes back its value${flushes ? " and flushes" : ""} stops, and others still wake it`,
    async (stage) => {
      const db = await stage.client();
      const seen: unknown[] = [];
      const tidy = observer("tidy", users, "email", async (tx, { row, value, previous }) => {
        seen.push([previous, value]);
        if (value) tx.set(users, row, "email", value.toLowerCase());
        else tx.delete(users, row, "email");
        if (flushes) await tx.flush();
      });
      await db.startWorker([tidy]);
      for (const email of ["A", "a", undefined]) {
        await db.transaction((tx) => (email ? tx.set(users, "u", "email", email) : tx.delete(users, "u", "email")));
        await db.settled({ timeoutMs: 1000 });
      }
      expect(seen).toEqual([
        [undefined, "A"],
        ["A", "a"],
        ["a", "a"],
        ["a", undefined],
      ]);
    },
  );
}

for (const flushes of [false, true])
  everyScene(
    `a handler of every column that writes back its whole row${flushes ? " and flushes" : ""} stops`,
    async (stage) => {
      const db = await stage.client();
      const tidy = observer("tidy", users, everyColumn, async (tx, { row, column, value }) => {
        const { email = "", name = "" } = await tx.getRow(users, row);
        tx.setRow(users, row, { email: email.toLowerCase(), name: name.trim() });
        tx.set(table("seen"), row, column, value);
        if (flushes) await tx.flush();
      });
      await db.startWorker([tidy]);
      await db.transaction((tx) => tx.setRow(users, "u", { email: "A", name: " b " }));
      await db.settled({ timeoutMs: 2000 });
      expect(await db.transaction((tx) => tx.getRow(table("seen"), "u"))).toEqual({ email: "a", name: "b" });
    },
  );

for (const [isolation, expected] of [
  [undefined, 1],
  ["snapshot", 2],
] as const) {
  atomicScene(
    `of two handlers that each find a room empty, ${expected} book it with isolation ${isolation}`,
    async (stage) => {
      const db = await stage.client();
      const book = async (tx, { row }) => {
        const isEmpty = (await tx.getRow(sums, "room")) === undefined;
        await stage.sleep(10);
        if (isEmpty) await Promise.all([add(tx, "room", row, 1), add(tx, row, "booked", 1)]);
      };
      await db.startWorker([observer("book", users, "name", book, { isolation })]);
      await db.transaction((tx) => ["a", "b"].map((row) => tx.set(users, row, "name", row)));
      await db.settled();
      expect(Object.keys(await column(db, "booked"))).toHaveLength(expected);
    },
  );
}

everyScene("a handler of every column sees what it changed in another column of the row", async (stage) => {
  const db = await stage.client();
  const rename = observer("rename", users, everyColumn, (tx, { row, column, value }) => {
    if (column === "email") tx.set(users, row, "name", "b");
    tx.set(table("seen"), row, column, value);
  });
  await db.startWorker([rename]);
  for (const column of ["name", "email"] as const) {
    await db.transaction((tx) => tx.set(users, "u", column, "a"));
    await db.settled();
  }
  expect(await db.transaction((tx) => tx.getRow(table("seen"), "u"))).toEqual({ email: "a", name: "b" });
});

for (const isWide of [false, true]) {
  const how = isWide ? "of a wide row" : "that is not awaited";
  everyScene(`a handler hears of its own deleteRow ${how}, after it has flushed a write-back`, async (stage) => {
    const db = await stage.client({ tuning: isWide ? { keptHeads: 1 } : {} });
    const seen: unknown[] = [];
    const purge = observer("purge", users, "email", async (tx, { row, value }) => {
      seen.push(value);
      if (!value) return;
      tx.set(users, row, "email", value);
      await tx.flush();
      const deleting = tx.deleteRow(users, row);
      if (isWide) await deleting;
    });
    await db.startWorker([purge]);
    await db.transaction((tx) => tx.setRow(users, "u", { email: "a", name: "b" }));
    await db.settled();
    expect(seen).toEqual(["a", undefined]);
  });
}

everyScene("a handler can write back a row that is larger than its buffer, with flushes", async (stage) => {
  const db = await stage.client({ tuning: { bufferBytes: 10_000 } });
  const files = table<Record<string, string>>("files");
  const parts = Array.from({ length: 20 }, (_, at) => `part ${at}`);
  const rewrite = observer("rewrite", files, everyColumn, async (tx, { row, column }) => {
    if (column !== "go") return;
    for (const part of parts) {
      tx.set(files, row, part, part);
      await tx.flush();
    }
  });
  await db.startWorker([rewrite]);
  for (const part of [...parts, "go"]) {
    await db.transaction((tx) => tx.set(files, "f", part, part));
    await db.settled();
  }
  expect(db.stats().observerRuns).toBe(21);
});

everyScene("a write that a handler did not await is refused also beside a write-back", async (stage) => {
  const db = await stage.client();
  const tidy = observer(
    "tidy",
    users,
    everyColumn,
    async (tx, { row, value }) => {
      if (value !== "A") return;
      tx.setRow(users, row, await tx.getRow(users, row));
      void codeOf(tx.get(users, "other", "name").then(() => tx.set(users, row, "email", "a")));
    },
    { maxAttempts: 1 },
  );
  await db.startWorker([tidy]);
  await db.transaction((tx) => tx.set(users, "u", "name", "b")).then(() => db.settled());
  await db.transaction((tx) => tx.set(users, "u", "email", "A"));
  await stage.sleep(1000);

  expect(await db.get(users, "u", "email")).toBe("A");
  expect(stage.errors.splice(0).map(String).join()).toContain("An await is missing");
});
