import { randomBytes, timingSafeEqual } from "node:crypto";

/**
 * The first part of every path in a dashboard's link. The page's own requests are relative, so they carry it too.
 * A cookie would not do: the browser sends it to every other port of the machine.
 */
export function newSecret(): string {
  return randomBytes(16).toString("hex");
}

/** What follows the secret in a path, or `undefined` if the path does not start with it. */
export function pathBehind(secret: string, path: string): string | undefined {
  const expected = Buffer.from(`/${secret}/`);
  const given = Buffer.from(path).subarray(0, expected.length);
  const matches = given.length === expected.length && timingSafeEqual(given, expected);
  return matches ? path.slice(expected.length - 1) : undefined;
}
