import { expect } from "vitest";
import { listenForChanges } from "../../src/io/changes.js";
import { accounts } from "../suite/site.js";
import { doing } from "./calls.js";
import { countRuns } from "./counting.js";
import { type Actor, atomicScene, everyScene, scene } from "./stage.js";

function listen({ db }: Actor) {
  const listener = { heard: 0, stop: listenForChanges(db.client, () => listener.heard++) };
  return listener;
}

const write = ({ db }: Actor) => db.transaction((tx) => tx.set(accounts, "a", "balance", 1));

everyScene("idle listeners do not wake each other, and hear a commit within half a second", async (stage) => {
  const [writer, listeners] = [await stage.actor(), [listen(await stage.actor()), listen(await stage.actor())]];
  await stage.sleep(1000);
  for (const listener of listeners) listener.heard = 0;
  await stage.sleep(5000);
  expect(listeners.map(({ heard }) => heard)).toEqual([0, 0]);
  await write(writer);
  await stage.sleep(400);
  expect(listeners.map(({ heard }) => heard)).toEqual([1, 1]);
  for (const { stop } of listeners) stop();
});

everyScene("listeners share one reading, and cost nobody anything once they have left", async (stage) => {
  const [writer, idler] = [await stage.actor(), await stage.actor()];
  const isBeacon = (operation: object) => JSON.stringify(operation).includes("beacon");
  const idleCost = async () => (await idler.sends(() => stage.sleep(10 * 334))).length;
  const listeners = [listen(idler)];
  await stage.sleep(1000);
  const alone = await idleCost();
  listeners.push(...Array.from({ length: 100 }, () => listen(idler)));
  expect(await idleCost()).toBe(alone);
  for (const { stop } of listeners) stop();
  await stage.rest();
  expect(new Set(await idler.sends(() => stage.sleep(10 * 334)))).toEqual(stage.idleCalls);
  expect((await writer.sends(() => write(writer))).filter(isBeacon)).toEqual([]);
  expect(stage.errors).toEqual([]);
});

scene("a listener hears of a commit that came just after another had left", async (stage) => {
  const [writer, leaver, stayer] = [await stage.actor(), listen(await stage.actor()), listen(await stage.actor())];
  await stage.sleep(1100);
  leaver.stop();
  await stage.rest();
  stayer.heard = 0;
  await write(writer);
  await stage.sleep(400);
  expect(stayer.heard).toBe(1);
  stayer.stop();
});

atomicScene("a listener with no optional operation hears a commit in one phase", async (stage) => {
  const [writer, listener] = [await stage.actor(), listen(await stage.actor({ optional: [] }))];
  await stage.sleep(1000);
  listener.heard = 0;
  await write(writer);
  await stage.sleep(400);
  expect([writer.db.stats().onePhaseCommits, listener.heard]).toEqual([1, 1]);
  listener.stop();
});

for (const optional of [[], ["count"]] as const) {
  scene(`an idle worker hears of a notification that lands long after its timestamp [${optional}]`, async (stage) => {
    const [{ db }, writer] = [await stage.actor({ optional }), await stage.actor({ optional })];
    await db.startWorker([countRuns]);
    await stage.sleep(1000);
    const notification = writer.wire.intercept(doing("put", "notifications"));
    const writing = write(writer);
    await stage.sleep(1000);
    await notification.release();
    await writing;
    await stage.sleep(450);
    expect(db.stats().observerRuns).toBe(1);
  });
}

scene("a notification whose writer died before any sign of it is cleared in the end", async (stage) => {
  const [db, writer] = [await stage.client(), await stage.actor()];
  await db.startWorker([countRuns]);
  await stage.sleep(1000);
  void write(writer);
  await writer.die("after", doing("put", "notifications"));
  expect(await stage.records("notifications")).toHaveLength(1);
  await db.settled();
});
