import type { Pool, PoolClient } from "pg";
import { ignore, invalid, isError } from "../../base/errors.js";
import { loadPg } from "../driver.js";

/** Shorter than `reach` waits, so that the error is the driver's. */
const connectionTimeoutMillis = 4000;

export async function poolFor(url: string): Promise<Pool> {
  const { Client, Pool } = await loadPg();
  const malformed = invalid(
    "The PostgreSQL URL is not valid: check its options and the files that they name, and percent-encode the password",
  );
  // The driver would take the parts of such a password for a host, a port and a database, which errors quote.
  if (/\/\/[^/?#]*[/?#].*@/s.test(url)) throw malformed;
  const config = { connectionString: url, connectionTimeoutMillis, allowExitOnIdle: true };
  try {
    new Client(config);
  } catch {
    // Its error may quote the URL.
    throw malformed;
  }
  // The pool replaces an idle connection that breaks, but reports it as an event that would end the process.
  return new Pool(config).on("error", ignore);
}

/** Lends a connection. One that fails, or is still at work when `signal` aborts, is closed and not used again. */
export async function withClient<T>(
  pool: Pool,
  signal: AbortSignal,
  work: (client: PoolClient) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  const connecting = pool.connect();
  const client = await Promise.race([connecting, aborted]).catch((error: unknown) => {
    connecting.then((late) => late.release(), ignore);
    throw error;
  });
  // A connection that breaks fails its query too.
  client.on("error", ignore);
  let isSound = false;
  try {
    const result = await Promise.race([work(client), aborted]);
    isSound = true;
    return result;
  } finally {
    client.release(!isSound);
    client.off("error", ignore);
  }
}

const asText = { getTypeParser: () => String };

/** The first row of a statement's result, as text, whatever parsers the application has given the driver. */
export async function firstRow<Row>(client: PoolClient, text: string, values: unknown[] = []): Promise<Row> {
  return (await client.query({ text, values, types: asText })).rows[0];
}

/** The SQLSTATE of an error that the server sent. */
export function stateOf(error: unknown): unknown {
  return isError(error) && "code" in error ? error.code : undefined;
}

export const insufficientPrivilege = "42501";
