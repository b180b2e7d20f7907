import { cellHistory, check } from "percolator-kv/admin";
import { expect } from "vitest";
import { codeOf, collect, things } from "../suite/site.js";
import { doing, locking, unlocking } from "./calls.js";
import { deadAfterMs, scene } from "./stage.js";

const long = (letter: string) => letter.repeat(5000);

scene("a late duplicate of a flushed long value does not replace the one that was committed", async (stage) => {
  const [other, owner] = [await stage.client(), await stage.actor()];
  const tx = await owner.db.begin();
  const draft = owner.wire.intercept(doing("put", "data"));
  tx.set(things, "long", "text", long("a"));
  await Promise.all([tx.flush(), draft.release()]);
  tx.set(things, "long", "text", long("b"));
  await tx.commit();

  await draft.land();

  expect(await other.transaction((tx) => tx.get(things, "long", "text"))).toBe(long("b"));
});

scene("a scan gives every long value, though its last page cannot hold them all", async (stage) => {
  const db = await stage.client({ tuning: { pageBytes: 12_000 } });
  const rows = ["a", "b", "c", "d", "e"];
  await db.transaction((tx) => {
    for (const row of rows) tx.set(things, row, "text", long(row));
  });

  const cells = await db.transaction((tx) => collect(tx.scan(things)));

  expect(cells.map(({ row }) => row)).toEqual(rows);
  expect(cells.map(({ value }) => value)).toEqual(rows.map(long));
});

scene("a long value is not collected while its lock is on the way", async (stage) => {
  const [other, owner] = [await stage.client(), await stage.actor()];
  const tx = await owner.db.begin();
  tx.set(things, "long", "text", long("a"));
  const prewrite = owner.wire.intercept(locking("long"));
  const commit = codeOf(tx.commit());
  await prewrite.arrived;

  await other.gc({ keepMs: 0 });
  await prewrite.release();

  expect(await commit).toBe("ok");
  expect(await other.transaction((tx) => tx.get(things, "long", "text"))).toBe(long("a"));
});

scene("a long value that is collected from under a committed lock is no damage", async (stage) => {
  const [db, owner, operator] = [await stage.client(), await stage.actor(), await stage.actor()];
  await db.transaction((tx) => tx.set(things, "long", "text", long("a")));
  void owner.db.transaction((tx) => ["first", "long"].map((row) => tx.set(things, row, "text", "short")));
  await owner.die("before", unlocking("long"));
  await stage.sleep(deadAfterMs);
  const { versions } = await cellHistory(db, { table: things.name, row: "long", column: "text" });
  const value = operator.wire.intercept(doing("get", "data"));
  const checking = check(operator.db);
  await value.arrived;

  await db.gc({ keepMs: 0 });
  await value.release();

  expect([(await checking).messages, await collect(versions)]).toEqual([[], []]);
});
