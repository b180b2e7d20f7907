import { expect, test } from "vitest";
import { type Intent, nextStep, type Primary } from "../../src/protocol/status.js";

const intents: Intent[] = ["look", "pass", "force"];
const undecided: Primary[] = ["untouched", "locked", "pushed", "sealed", "incomplete", "complete", "overdue"];
const stepsAt = (...primaries: Primary[]) =>
  new Set(primaries.flatMap((primary) => intents.map((intent) => nextStep(primary, intent))));
const stepsFor = (intent: Intent) => new Set(undecided.map((primary) => nextStep(primary, intent)));

test("an outcome is for good, whoever asks", () => {
  expect([stepsAt("written"), stepsAt("fenced")]).toEqual([new Set(["committed"]), new Set(["rolled-back"])]);
});

test("no other primary gives an outcome without a write to the store", () => {
  expect([...stepsAt(...undecided)].filter((step) => step === "committed" || step === "rolled-back")).toEqual([]);
});

test("force always ends the transaction", () => {
  expect(stepsFor("force")).toEqual(new Set(["fence", "fence-missing-cell", "recover"]));
});

test("a live transaction is never rolled back, and a look does not push it either", () => {
  for (const intent of ["look", "pass"] as const) {
    expect([...stepsFor(intent)].filter((step) => step.startsWith("fence"))).toEqual([]);
  }
  expect(stepsFor("look")).not.toContain("push");
});

test("a reader passes at once only where the commitTs is still to be taken", () => {
  expect(undecided.filter((primary) => nextStep(primary, "pass") === "passable")).toEqual(["untouched", "pushed"]);
  expect([nextStep("locked", "pass"), nextStep("sealed", "pass")]).toEqual(["push", "pending"]);
});

test("a complete async commit may have been acknowledged, so it is neither passed nor rolled back", () => {
  expect(stepsAt("complete", "overdue")).toEqual(new Set(["committing", "recover"]));
});

test("an incomplete one is not pushed, and its missing cell is fenced before its primary", () => {
  expect(stepsAt("incomplete")).toEqual(new Set(["pass-if-still-locked", "fence-missing-cell"]));
});
