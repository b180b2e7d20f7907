import { expect } from "vitest";
import { accounts, setBalances, things } from "../suite/site.js";
import { bank, writing } from "./bank.js";
import { doing, unlocking } from "./calls.js";
import { everyScene, scene } from "./stage.js";

everyScene(
  "db.get is one round trip with no timestamp, also of what another client has just written",
  async (stage) => {
    const [reader, writer] = [await stage.actor(), await stage.client()];
    const costOf = async (row: string, value: number | undefined) => {
      await stage.rest();
      const { batches } = reader.wire;
      const before = batches.length;
      expect(await reader.db.get(accounts, row, "balance")).toBe(value);
      return batches.slice(before).map((batch) => [...new Set(batch.map(({ kind }) => kind))].sort().join());
    };
    await setBalances(writer, { wang: 1 });
    expect(await costOf("wang", 1)).toEqual(["get"]);
    // Its table may have been placed on another store. Only an ordered one says so in the same batch.
    expect(await costOf("absent", undefined)).toEqual(stage.ordered ? ["get"] : ["get", "get"]);
    await writer.transaction((tx) => tx.set(accounts, "li", "balance", 2, { ttlMs: 60_000 }));
    await reader.db.get(accounts, "li", "balance");
    expect(await costOf("li", 2)).toEqual(["get"]);
    await stage.sleep(59_000);
    expect(await costOf("wang", 1)).toHaveLength(1);
  },
);

scene("db.get sees an acknowledged commit whose lock still stands", async (stage) => {
  const [db, writer] = [await bank(stage), await stage.actor()];
  const dying = writer.die("before", unlocking("li"));
  await (await writing(writer.db, { wang: 70, li: 80 })).commit();
  await dying;
  expect(await db.get(accounts, "li", "balance")).toBe(80);
});

everyScene("db.get reads again if a long value is replaced and collected under it", async (stage) => {
  const [db, reader] = [await stage.client(), await stage.actor()];
  const put = (letter: string) => db.transaction((tx) => tx.set(things, "a", "text", letter.repeat(5000)));
  await put("a");
  await stage.rest();
  const loading = reader.wire.intercept(doing("get", "data"));
  const reading = reader.db.get(things, "a", "text");
  await loading.arrived;
  await put("b");
  await stage.sleep(2000);
  await db.gc({ keepMs: 0 });
  expect(await stage.records("data")).toHaveLength(1);
  await loading.release();
  expect(await reading).toBe("b".repeat(5000));
});
