import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { setBalances } from "../suite/site.js";
import { locking } from "./calls.js";
import { type Actor, play, type Stage } from "./stage.js";

const lines = readFileSync(import.meta.filename, "utf8").split("\n");

/** The lines of this file that the scene's failure names. */
async function blamed(body: (stage: Stage) => Promise<void>) {
  const { message } = await play(true, body).then(
    () => expect.unreachable("The scene passed."),
    (error) => error,
  );
  expect(message).toMatch(/^An intercept never fired/);
  return [...message.matchAll(/ test\/hazards\/stage\.test\.ts:(\d+)/g)].map(([, line]) => lines[line - 1].trim());
}

const writeWang = ({ db, wire }: Actor) =>
  Promise.all([wire.intercept(locking("wang")).release(), setBalances(db, { wang: 1 })]);

test("a scene fails if an intercept never fires, and names that one alone", async () => {
  const places = await blamed(async (stage) => {
    const actor = await stage.actor();
    actor.wire.intercept(locking("li"));
    await writeWang(actor);
  });
  expect(places).toEqual(['actor.wire.intercept(locking("li"));']);
});

test("so does a death that never comes, and an intercept on another stage", async () => {
  const places = await blamed(async (stage) => {
    const [near, far] = [await stage.actor(), await stage.another().actor()];
    void near.die("before", locking("li"));
    far.wire.intercept(locking("li"));
  });
  expect(places).toEqual(['void near.die("before", locking("li"));', 'far.wire.intercept(locking("li"));']);
});

test("a scene that hangs on an intercept names it", async () => {
  const places = await blamed(async (stage) => {
    const { wire } = await stage.actor();
    await wire.intercept(locking("li")).arrived;
  });
  expect(places).toEqual(['await wire.intercept(locking("li")).arrived;']);
});

test("a scene's own failure is not hidden by the intercept that it did not reach", async () => {
  const failure = new Error("mine");
  const playing = play(true, async (stage) => {
    (await stage.actor()).wire.intercept(locking("li"));
    throw failure;
  });
  await expect(playing).rejects.toBe(failure);
});

test("a scene passes if each intercept fired or was taken back, and one taken back catches nothing", () =>
  play(true, async (stage) => {
    const actor = await stage.actor();
    actor.wire.intercept(locking("li"));
    await writeWang(actor);
    expect(actor.wire.disarm()).toBe(1);
    expect(await stage.msTaken(() => setBalances(actor.db, { li: 1 }))).toBeLessThan(10);
  }));
