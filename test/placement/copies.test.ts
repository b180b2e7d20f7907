import { expect } from "vitest";
import { balanceNow } from "../hazards/bank.js";
import { everyScene, type Stage, scene } from "../hazards/stage.js";
import { codeOf } from "../suite/site.js";
import { both, buy, naming, orders, placed } from "./stores.js";

const isEdition = ({ row }) => row === "medition";
const isNote = ({ row }) => row === "meditions";
const swappingNote = (call) => call.kind === "swap" && isNote(call);

async function damage(stage: Stage, isMeant: typeof isNote) {
  const record = (await stage.copy()).find(isMeant);
  await stage.store.run("percolator", [{ ...record, kind: "put", value: new Uint8Array(9) }]);
}

/** A script that buys, and closes at once. */
async function buyOnce(home: Stage, away: Stage, amount: number) {
  const { db } = await placed(home, { orders: away });
  await db.transaction((tx) => buy(tx, amount));
  await db.close();
}

for (const lost of ["placed store", "home"]) {
  everyScene(`an older copy of the ${lost} is refused at every open, and by a client that sat idle`, async (home) => {
    const away = home.another();
    const stage = lost === "home" ? home : away;
    await buyOnce(home, away, 10);
    const [reader, writer] = [await placed(home, { orders: away }), await placed(home, { orders: away })];
    const copy = await stage.copy();
    await buyOnce(home, away, 30);
    await home.sleep(1000);

    await stage.putBack(copy);

    const corrupt = naming("orders", "CORRUPT");
    await expect(writer.db.transaction((tx) => buy(tx, 1))).rejects.toMatchObject(corrupt);
    await expect(reader.db.get(orders, "o1", "amount")).rejects.toMatchObject(corrupt);
    for (let tries = 0; tries < 3; tries++) await expect(placed(home, { orders: away })).rejects.toMatchObject(corrupt);
    expect(await codeOf(balanceNow(reader.db, "wang"))).toBe(lost === "home" ? "CORRUPT" : "ok");
  });
}

for (const end of ["closes", "dies a second later"]) {
  scene(`a write that follows another at once is covered, if its client ${end}`, async (home) => {
    const away = home.another();
    const { db, process } = await placed(home, { orders: away });
    await db.transaction((tx) => buy(tx, 10));
    await home.rest();
    const copy = await away.copy();
    await db.transaction((tx) => buy(tx, 30));
    await (end === "closes" ? db.close() : home.sleep(1100));
    process.kill();

    await away.putBack(copy);

    expect(await codeOf(placed(home, { orders: away }))).toBe("CORRUPT");
  });
}

scene("a client that has not noticed yet does not cover the loss up", async (home) => {
  const away = home.another();
  await buyOnce(home, away, 10);
  const copy = await away.copy();
  const { db } = await placed(home, { orders: away });
  await buyOnce(home, away, 30);
  await away.putBack(copy);

  for (let tries = 0; tries < 5; tries++) await codeOf(db.transaction((tx) => buy(tx, 1))).then(() => home.rest());

  expect(home.errors).toContainEqual(expect.objectContaining(naming("orders", "CORRUPT")));
  expect(await codeOf(placed(home, { orders: away }))).toBe("CORRUPT");
});

scene("nor does one whose home goes back while it raises the edition", async (home) => {
  const away = home.another();
  await buyOnce(home, away, 10);
  const copy = await home.copy();
  await buyOnce(home, away, 20);
  const { db, wireTo } = await placed(home, { orders: away });
  const noting = wireTo(home).intercept(swappingNote);
  await db.transaction((tx) => tx.set(orders, "o1", "amount", 30));
  await noting.arrived;

  await home.putBack(copy);
  await noting.release();
  await home.rest();

  expect(await codeOf(placed(home, { orders: away }))).toBe("CORRUPT");
});

scene("an edition that an outage kept from being raised is raised afterwards", async (home) => {
  const away = home.another();
  await buyOnce(home, away, 10);
  const copy = await away.copy();
  const { db, wireTo, process } = await placed(home, { orders: away });
  const noting = wireTo(home).intercept(swappingNote);
  await db.transaction((tx) => tx.set(orders, "o1", "amount", 30));
  await noting.arrived;
  // The write's own turn passes in the outage too.
  wireTo(home).connected = false;
  await home.sleep(30_000);
  wireTo(home).connected = true;
  await home.sleep(60_000);
  process.kill();

  await away.putBack(copy);

  expect(await codeOf(placed(home, { orders: away }))).toBe("CORRUPT");
});

scene("and the first write after that outage gets its edition at once", async (home) => {
  const away = home.another();
  const { db, wireTo } = await placed(home, { orders: away });
  for (const amount of [10, 20]) await db.transaction((tx) => buy(tx, amount)).then(() => home.rest());
  wireTo(away).connected = false;
  await home.sleep(100_000);
  wireTo(away).connected = true;
  await db.transaction((tx) => buy(tx, 25));
  await home.rest();
  const copy = await away.copy();
  await db.transaction((tx) => buy(tx, 30));
  await home.sleep(1100);

  await away.putBack(copy);

  expect(await codeOf(placed(home, { orders: away }))).toBe("CORRUPT");
});

scene("a store that dies after a write is named once, seldom tried, and does not hold up close", async (home) => {
  const away = home.another();
  const { db, wireTo, at } = await placed(home, { orders: away }, { lockTtlMs: 30_000 });
  for (const amount of [10, 20]) await db.transaction((tx) => buy(tx, amount)).then(() => home.rest());
  wireTo(away).connected = false;

  await home.sleep(600_000);
  expect(home.errors).toMatchObject([naming("orders", "STORE_UNAVAILABLE")]);
  expect((await at(home).sends(() => home.sleep(600_000))).filter(isNote).length).toBeLessThan(600);
  expect(await home.msTaken(() => db.close())).toBeLessThan(1000);
});

scene("a slow client that mends a damaged edition raises no alarm", async (home) => {
  const away = home.another();
  const { db, wireTo } = await placed(home, { orders: away });
  const reading = wireTo(away).intercept(isEdition);
  await db.transaction((tx) => buy(tx, 10));
  await reading.arrived;
  await home.rest();
  for (const amount of [20, 30]) await buyOnce(home, away, amount);
  await damage(away, isEdition);

  await reading.release();
  await home.rest();

  expect(await both((await placed(home, { orders: away })).db)).toEqual([70, 30]);
});

scene("a check that hangs holds up no later call", async (home) => {
  const away = home.another();
  const { db, wireTo } = await placed(home, { orders: away });
  await db.transaction((tx) => buy(tx, 10));
  await home.sleep(5000);
  const held = wireTo(home).intercept(isNote);
  const first = db.get(orders, "o1", "amount");
  await held.arrived;

  expect(await home.msTaken(() => db.get(orders, "o1", "amount"))).toBeLessThan(10);
  await held.release();
  expect(await first).toBe(10);
});

scene("a slow client that mends a damaged note raises no alarm", async (home) => {
  const away = home.another();
  const { db, wireTo } = await placed(home, { orders: away });
  const raising = wireTo(away).intercept((call) => call.kind === "swap" && isEdition(call));
  await db.transaction((tx) => buy(tx, 10));
  await raising.land();
  for (const amount of [20, 30]) await buyOnce(home, away, amount);
  await damage(home, isNote);

  await raising.release();
  await home.rest();

  expect(await both((await placed(home, { orders: away })).db)).toEqual([70, 30]);
});

scene("copies of all the stores from one moment open, and so does an older one that is trusted", async (home) => {
  const away = home.another();
  await buyOnce(home, away, 10);
  const copies = [await home.copy(), await away.copy()];
  await buyOnce(home, away, 30);

  await away.putBack(copies[1]);
  expect(await both((await placed(home, { orders: away }, { durability: "trust" })).db)).toEqual([70, 10]);
  await home.putBack(copies[0]);
  expect(await both((await placed(home, { orders: away })).db)).toEqual([90, 10]);
});

scene("a check whose read of the edition is overtaken by a writer raises no alarm", async (home) => {
  const away = home.another();
  await buyOnce(home, away, 10);
  for (const [slow, isRead] of [
    [away, isEdition],
    [home, isNote],
  ]) {
    const { db, wireTo } = await placed(home, { orders: away });
    await home.sleep(1000);
    const held = wireTo(slow).intercept(isRead);
    const reading = codeOf(db.get(orders, "o1", "amount"));
    await held.arrived;
    await home.rest();
    await buyOnce(home, away, 30);
    await held.release();
    expect(await reading).toBe("ok");
  }
  expect(home.errors).toEqual([]);
});

scene("a damaged edition or note stops nobody, and is written anew", async (home) => {
  const away = home.another();
  await buyOnce(home, away, 10);
  for (const stage of [away, home]) {
    await damage(stage, stage === away ? isEdition : isNote);
    await buyOnce(home, away, 20);
  }
  const copy = await away.copy();
  await buyOnce(home, away, 30);
  await away.putBack(copy);

  expect(home.errors).toEqual([]);
  expect(await codeOf(placed(home, { orders: away }))).toBe("CORRUPT");
});

scene("a busy writer raises the edition once a second, and a reader never", async (home) => {
  const away = home.another();
  const { db, at } = await placed(home, { orders: away });
  const raises = async (work: () => Promise<unknown>) => {
    const sent = await at(away).sends(async () => {
      for (const untilMs = home.time.nowMs + 4500; home.time.nowMs < untilMs; ) await work();
      await home.sleep(3000);
    });
    return sent.filter((call) => call.kind === "swap" && isEdition(call)).length;
  };
  expect(await raises(() => db.transaction((tx) => buy(tx, 1)))).toBe(6);
  expect(await raises(() => both(db))).toBe(0);
});
