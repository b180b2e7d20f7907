import { statSync } from "node:fs";
import { PercolatorError } from "../../base/errors.js";

/** Tells a file from any other, whatever the path to it, for as long as it is open. */
export function identityOf(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}

/** An open file outlives its name, and goes on taking writes that nobody who opens the folder will find. */
export function checkInPlace(paths: readonly string[], identities: readonly (string | undefined)[]): void {
  for (const [at, path] of paths.entries()) {
    const found = identityOf(path);
    if (found !== undefined && found === identities[at]) continue;
    const fate = found === undefined ? "deleted or moved" : "replaced";
    const cure = "Close every database and store on this folder, and then open it again";
    throw new PercolatorError("CORRUPT", `${path} was ${fate} while the store was open. ${cure}.`);
  }
}
