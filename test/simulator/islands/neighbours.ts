import assert from "node:assert/strict";
import { catalogueRow } from "../../../src/encoding/keys.js";
import type { Table } from "../../../src/index.js";
import { withCounter, withOnePhase } from "../scenario.js";
import { collect } from "../tables.js";
import { codeOf, type Island, rowNames } from "./island.js";

const atomic = { ordered: true, optional: withOnePhase };

/** Clients of one store have different optional operations, as behind wrappers. Each hears of every other's commits. */
export async function mixClients(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const kinds = [atomic, { ordered: true, optional: [] }, { ordered: false, optional: withCounter }];
  const clients = await Promise.all(kinds.map((traits) => island.openPlainly({}, island.wire(traits))));
  const listener = clients[random.pick([1, 1, 2])];
  let heard: unknown;
  const follow = random.pick([
    () => listener.startWorker([library.observer("o", table, "", (_, { value }) => (heard = value))]),
    async () => {
      for await (const value of listener.watch((reads) => reads.get(table, "a", ""))) heard = value;
    },
  ]);
  const following = follow();
  await time.sleep(1500);
  for (const [value, db] of [...clients, clients[0]].entries()) {
    await db.transaction((tx) => tx.set(table, "a", "", value), { commit: value === 3 ? "async" : "auto" });
    await time.sleep(500);
    assert.equal(heard, value);
    await time.sleep(700);
  }
  await Promise.all([island.close(), following]);
}

/** A client loads catalogues late and out of order while it and a rival change them. It ends up with the newest. */
export async function scrambleCatalogue(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const [db, rival] = [await island.openPlainly({}, wire), await island.openPlainly()];
  let loads = 0;
  wire.intercept = (batch) => {
    const answers = wire.apply(batch);
    const isLoad = batch.some((call) => call.kind === "get" && call.row === catalogueRow);
    return random.chance(isLoad ? 0.7 / 2 ** loads++ : 0.02)
      ? time.sleep(random.next() * 1200).then(() => answers)
      : answers;
  };
  const seen = new Set<string>();
  const observing = (name: string) => library.observer(name, table, "", () => seen.add(name));
  const names = rowNames(3);
  const later = (work: () => Promise<unknown>) => time.sleep(random.next() * 300).then(work);
  await rival.ensureIndexes(library.table("first", { indexes: { by: [""] } }));
  const listing = db.observers();
  await Promise.all(
    names.flatMap((name, at) => [
      later(() => (at === 0 ? rival : db).startWorker([observing(name)])),
      later(() => rival.ensureIndexes(library.table(name, { indexes: { by: [""] } }))),
      later(() => db.observers().then(() => rival.transaction((tx) => tx.set(table, "a", "", 0)))),
      later(() => db.transaction((tx) => tx.set(library.table(name), "a", "", 0))),
    ]),
  );
  await listing;
  wire.mend();
  await time.sleep(400);
  seen.clear();
  await rival.transaction((tx) => tx.set(table, "a", "", 0));
  await rival.settled({ timeoutMs: 3000 });
  assert.deepEqual([[...seen].sort(), (await library.check(db)).messages], [names, []]);
}

/** A commit at a home that has one phase rests on a placed table, or on more notifications than one step holds. */
export async function outgrowOnePhase(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [home, placed]: Table[] = [library.table("t"), library.table("u")];
  const db = await island.openPlainly({ place: { u: island.wireAway() } }, island.wire(atomic));
  for (const changes of [true, false, true]) {
    const tx = await db.begin();
    await (random.chance(0.5) ? tx.get(placed, "a", "") : collect(tx.scan(placed)));
    tx.set(home, "a", "", 0);
    if (changes) await db.transaction((other) => other.set(placed, "a", "", 0));
    assert.equal(await codeOf(() => tx.commit()), changes ? "CONFLICT" : "ok");
  }
  await db.transaction((tx) => tx.set(home, "a", "", 1));
  assert(db.stats().onePhaseCommits > 0, "a transaction of home tables took two phases");

  const observers = rowNames(34).map((name) => library.observer(name, home, "n", () => {}));
  await (await db.startWorker(observers)).close();
  await db.transaction((tx) => rowNames(30).map((row) => tx.set(home, row, "n", 0)));
  assert.equal((await db.observers())[0].backlog, 30);
}

/** A transaction takes a row's key while it lists that index. The page is full and in order, with the row or without. */
export async function writeBesideList(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t", { indexes: { by: { columns: ["n"], unique: random.chance(0.5) } } });
  const db = await island.openPlainly();
  await db.ensureIndexes(table);
  await db.transaction((tx) => [..."abcde"].map((row) => tx.set(table, row, "n", row)));
  await time.sleep(20);
  for (const reverse of [false, true]) {
    for (const afterMs of [0.5, 2.5, 4.5]) {
      const tx = await db.begin();
      const [first, second, third] = reverse ? "edc" : "abc";
      const [gone, kept] = random.pick([
        [first, second],
        [second, first],
      ]);
      const listing = tx.list(table, { index: "by", reverse, limit: 2 });
      await time.sleep(afterMs);
      tx.delete(table, gone, "n");
      const rows = (await listing).rows.map(({ row }) => row).join("");
      assert([first + second, kept + third].includes(rows), `without ${gone} it listed ${rows}`);
      await tx.rollback();
    }
  }
}
