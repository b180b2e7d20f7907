import { expect, onTestFinished } from "vitest";

/** Fails the test if a rejection from now on is left unhandled, which would end a user's process. */
export function forbidUnhandled() {
  const unhandled: unknown[] = [];
  const note = (error: unknown) => unhandled.push(error);
  process.on("unhandledRejection", note);
  // Node reports rejections only once virtual time stands still.
  onTestFinished(async () => {
    await new Promise(setImmediate);
    process.off("unhandledRejection", note);
    expect(unhandled).toEqual([]);
  });
}
