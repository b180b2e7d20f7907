import assert from "node:assert/strict";
import { editionNoteKey } from "../../../src/encoding/keys.js";
import type { Database, Table } from "../../../src/index.js";
import type { Operation } from "../../../src/store/contract.js";
import type { SimulatedStore } from "../store.js";
import { codeOf, type Island } from "./island.js";

/** Gives a way to put the store back to what it holds now. */
function backUp(island: Island, store: SimulatedStore): () => void {
  const count = () => store.apply({ kind: "count" }) as number;
  const [records, counter] = [island.records("", store), count()];
  return () => {
    island.remove(island.records("", store), store);
    for (const record of records) store.apply({ kind: "put", ...record });
    store.apply({ kind: "increment", amount: counter - count() });
  };
}

/** A read that takes no timestamp of its own gives nothing from an older copy of the store. */
export async function readOlderCopy(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({}, island.wire({ optional: ["count"] }));
  await db.transaction((tx) => tx.set(table, "a", "", "old"));
  await time.sleep(100);
  const putBack = backUp(island, island.store);
  await db.transaction((tx) => tx.set(table, "a", "", "new"));
  const reads = await random.pick([() => db, () => db.snapshot(), () => db.begin()])();
  await time.sleep(100);
  putBack();
  await time.sleep(1000);
  const read = random.pick([() => reads.get(table, "a", ""), () => reads.getRow(table, "a")]);
  assert.equal(await codeOf(read), "CORRUPT");
  island.excuse();
}

/** Of two stores, one or both go back to a copy. No client, old or new, then sees half of a transfer. */
export async function putBackOneOfTwo(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const tables: Table[] = [library.table("t"), library.table("u")];
  const away = island.wireAway();
  const open = () => island.openPlainly({ place: { u: away } });
  const write = (db: Database, value: number) =>
    db.transaction((tx) => tables.map((table) => tx.set(table, "a", "", value)));
  const read = (db: Database) => db.transaction((tx) => Promise.all(tables.map((table) => tx.get(table, "a", ""))));
  const [writer, idle] = [await open(), await open()];
  await write(writer, 1);
  await time.sleep(random.pick([100, 3000]));
  const backups = [island.store, away.store].map((store) => backUp(island, store));
  await write(writer, 2);
  await (random.chance(0.5) ? writer.close() : time.sleep(1200));
  const lost = random.pick([[0], [1], [1], [0, 1]]);
  if (lost.length === 2) await island.close();
  for (const at of lost) backups[at]();
  // A copy holds the leases and locks of its time.
  island.excuse();
  if (lost.length === 2) return assert.deepEqual(await read(await open()), [1, 1]);

  await time.sleep(1000);
  // The home may have lost nothing that the idle client had seen, but the other store then holds a write from its future.
  const uses = [open, () => idle.get(tables[1], "a", ""), () => read(idle), () => write(idle, 3)];
  // Each may be the first, and none may cover the loss up.
  for (const use of [random.pick(uses), ...uses]) assert.equal(await codeOf(use), "CORRUPT", String(use));
}

/** While a client raises an edition, the home goes back, fails for a while, or has its note damaged. */
export async function disturbEdition(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, away, home] = [library.table("u") as Table, island.wireAway(), island.wire()];
  const open = (wire = island.wire()) => island.openPlainly({ place: { u: away } }, wire);
  const write = (db: Database) => db.transaction((tx) => tx.set(table, "a", "", time.nowMs));
  const writeOnce = () => open().then((db) => write(db).then(() => db.close()));
  const isNote = (call: Operation) => "row" in call && call.row === editionNoteKey("").row;
  await writeOnce();
  const putBackHome = backUp(island, island.store);
  await writeOnce();
  const putBackAway = backUp(island, away.store);
  const db = await open(home);
  const fault = random.pick(["goes back", "fails", "is damaged"]);
  let skip = fault === "goes back" ? 1 : fault === "fails" ? random.integer(0, 1) : random.integer(1, 4);
  home.intercept = (batch) => {
    if (!batch.some(isNote) || skip-- > 0) return undefined;
    home.mend();
    if (fault === "fails") {
      home.cut(10_000);
      return home.intercept?.(batch);
    }
    const disturb = async () => {
      if (fault === "is damaged")
        await writeOnce().then(() => island.garble(island.records(editionNoteKey("").row)[0]));
      else {
        // Others may have moved the counter on by the time that it is read.
        const count = island.store.apply({ kind: "count" }) as number;
        putBackHome();
        island.store.apply({ kind: "increment", amount: count });
      }
    };
    return disturb().then(() => home.apply(batch));
  };
  await codeOf(() => write(db));
  await time.sleep(fault === "fails" ? 20_000 : 3000);
  await db.close();
  if (fault === "fails") putBackAway();
  assert.equal(await codeOf(open), fault === "is damaged" ? "ok" : "CORRUPT", fault);
  island.excuse();
}
