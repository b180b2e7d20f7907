import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { test } from "vitest";

// What becomes of a rejection that nobody handles depends on the process, so each case has one of its own.

async function run(...args: string[]) {
  const command = ["--import", "tsx", join(import.meta.dirname, "strays-child.ts"), ...args];
  return JSON.parse((await promisify(execFile)(process.execPath, command, { timeout: 50_000 })).stdout);
}

test.concurrent.for([
  ["none", "writes", "alone", /A write to cell \("wallets", "a", "n"\) came after/],
  ["unhandledRejection", "throws", "alone", /no such payee.*An await is missing/],
  ["unhandledRejection", "throws", "group", /no such payee.*An await is missing/],
  ["unhandledRejection", "throws", "late", /no such payee.*An await is missing/],
  ["uncaughtException", "throws", "alone", /no such payee.*An await is missing/],
] as const)("with the listener %s, stray work that %s (%s) commits nothing", async (given, { expect }) => {
  const [listener, fault, shape, message] = given;
  expect(await run(listener, fault, shape)).toEqual({
    outcome: expect.stringMatching(message),
    balances: [10, 10, 10],
    listeners: listener === "unhandledRejection" ? 1 : 0,
  });
});

test.concurrent("stray work that only reads is harmless", async ({ expect }) => {
  expect(await run("unhandledRejection", "reads")).toEqual({ balances: [10, 10, 8], listeners: 1 });
});

test.concurrent("a transaction that writes nothing is not failed for a rejection", async ({ expect }) => {
  expect(await run("unhandledRejection", "throws", "reader")).toEqual({ balances: [10, 10, 10], listeners: 1 });
});

test.concurrent("with no listener, stray work that throws still ends the process", async ({ expect }) => {
  await expect(run("none", "throws")).rejects.toMatchObject({ code: 1, stdout: "" });
});
