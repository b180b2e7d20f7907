import { expect, test } from "vitest";
import { seededRandom } from "../../src/testing/seeded-random.js";
import { Scene } from "../../src/ui/steps/scene.js";
import { roles, type Walkthrough } from "../../src/ui/wire.js";

const commitPointStep = 7;

async function afterSteps(steps: number) {
  const scene = await Scene.open();
  for (let step = 0; step < steps; step++) await scene.act("transfer", "step");
  return scene;
}

async function play(scene: Scene, role: "reader" | "rival") {
  await scene.act(role, "start");
  return scene.act(role, "run");
}

const marksOf = ({ log }: Walkthrough) => log.flatMap(({ mark }) => mark ?? []);
const balancesOf = ({ cells }: Walkthrough) =>
  cells.map(({ versions }) => versions.find((each) => each.commitTs)?.value);

test("the transfer takes the paper's steps", async () => {
  const scene = await Scene.open();
  const plans = [];
  for (
    let view = await scene.view();
    view.actors.transfer.state === "running";
    view = await scene.act("transfer", "step")
  )
    plans.push(view.actors.transfer.status.replace("Next: ", ""));
  expect(plans).toEqual([
    "take a start timestamp",
    "read wang",
    "read li",
    "prewrite wang",
    "prewrite li",
    "take a commit timestamp",
    "commit the primary, wang",
    "commit the secondary, li",
  ]);
});

test("after the prewrites, the data stands under locks that name the primary", async () => {
  const [wang, li] = (await (await afterSteps(5)).view()).cells;
  const startTs = wang.lock?.startTs;
  expect(wang).toMatchObject({
    lock: { primary: null },
    versions: [{ startTs, commitTs: null, value: 70 }, { value: 100 }],
  });
  expect(li).toMatchObject({
    lock: { startTs, primary: "wang" },
    versions: [{ commitTs: null, value: 80 }, { value: 50 }],
  });
});

test.each([0, 1, 2, 3, 4, 5, 6, 7])("a crash after step %i leaves all of the transfer or none", async (steps) => {
  const isCommitted = steps >= commitPointStep;
  const [wang, li] = isCommitted ? [70, 80] : [100, 50];
  const rolledBack = Array(Math.min(2, Math.max(0, steps - 3))).fill("roll back");
  const recovery = isCommitted ? ["commit point", "roll forward"] : rolledBack;
  for (const role of ["reader", "rival"] as const) {
    const scene = await afterSteps(steps);
    await scene.act("transfer", "crash");
    await scene.expire();
    const view = await play(scene, role);
    expect(view.cells.map(({ lock }) => lock)).toEqual([null, null]);
    expect(marksOf(view)).toEqual(role === "reader" ? recovery : [...recovery, "commit point"]);
    expect(balancesOf(view)).toEqual(role === "reader" ? [wang, li] : [wang + 5, li - 5]);
    if (role === "reader") expect(view.actors.reader.status).toBe(`Sees wang ${wang} and li ${li}: 150 in all.`);
  }
});

test("a reader passes live locks, a rival gives way to them, and the transfer still commits", async () => {
  const scene = await afterSteps(6);
  expect((await play(scene, "reader")).actors.reader.status).toContain("wang 100 and li 50");
  expect((await play(scene, "rival")).actors.rival.status).toContain("CONFLICT");
  const view = await scene.act("transfer", "run");
  expect(view.log.map(({ text }) => text).join()).toMatch(/compare-and-set fails.*Seals its primary.*Takes commit/);
  expect(balancesOf(view)).toEqual([70, 80]);
});

test.each([0, 3, 4, 5, 6, 7])(
  "each line of a reader that comes after step %i is new, and it commits nothing",
  async (steps) => {
    const { log } = await play(await afterSteps(steps), "reader");
    const lines = log.filter(({ who }) => who === "reader").map(({ text }) => text);
    expect(lines).toEqual([...new Set(lines)]);
    expect(lines.filter((line) => /Takes/.test(line))).toEqual([expect.stringMatching(/^Takes start timestamp/)]);
    expect(lines.at(-1)).toContain("150 in all");
  },
);

test("a long wait is one line, with a count", async () => {
  const scene = await Scene.open();
  // The older of two writers is the one that waits.
  for (const action of ["start", "step", "step", "step"] as const) await scene.act("rival", action);
  for (let step = 0; step < 5; step++) await scene.act("transfer", "step");
  const { log } = await scene.act("rival", "run");
  expect(log.some(({ looks = 0 }) => looks > 10)).toBe(true);
  expect(log.filter(({ text }, at) => text === log[at - 1]?.text)).toEqual([]);
});

test("an old snapshot's value is explained", async () => {
  const scene = await afterSteps(5);
  for (const action of ["start", "step"] as const) await scene.act("reader", action);
  await scene.act("transfer", "run");
  const { log } = await scene.act("reader", "run");
  expect(log.at(-3)?.text).toMatch(/^Reads li.*newest write, 80.*too late for its snapshot.*holds 50/);
  expect(log.at(-1)?.text).toContain("wang 100 and li 50");
});

test("a rival that commits between the transfer's reads and its prewrites wins", async () => {
  const scene = await afterSteps(3);
  await play(scene, "rival");
  const view = await scene.act("transfer", "run");
  expect(view.actors.transfer.status).toContain("CONFLICT");
  expect(balancesOf(view)).toEqual([105, 45]);
});

test("a transfer that was only slow cannot commit once it is rolled back", async () => {
  const scene = await afterSteps(6);
  await scene.expire();
  await play(scene, "reader");
  const view = await scene.act("transfer", "run");
  expect(view.actors.transfer.status).toContain("CONFLICT");
  expect(balancesOf(view)).toEqual([100, 50]);
});

test.each([1, 2, 3])("whatever is pressed, the money adds up and every step has its words (seed %i)", async (seed) => {
  const random = seededRandom(seed);
  const pick = <T>(choices: readonly T[]) => choices[Math.floor(random() * choices.length)];
  const scene = await Scene.open();
  const endings = new Set<string>();
  for (let presses = 0; presses < 300; presses++) {
    const action = random() < 0.03 ? "crash" : pick(["start", "step", "step", "step"] as const);
    const { log, actors } = await (random() < 0.02 ? scene.expire() : scene.act(pick(roles), action));
    expect(log.at(-1)?.text ?? "").not.toMatch(/undefined|Gave up/);
    for (const { state, status } of Object.values(actors)) if (state === "done") endings.add(status);
  }
  for (const ending of endings) expect(ending).toMatch(/: 150 in all|committed at \d|CONFLICT/);
  for (const kind of [/150 in all/, /committed at/]) expect([...endings]).toContainEqual(expect.stringMatching(kind));
});
