import type { Pool, PoolClient } from "pg";
import { ignore, messageOf, PercolatorError } from "../../base/errors.js";
import { limitTimer, systemRuntime } from "../../base/runtime.js";
import { performance } from "../../base/unfaked.js";
import type { Store } from "../contract.js";
import { checkDriver } from "../driver.js";
import { batchTimeoutMs } from "../remote/batch.js";
import { denied, reachTimeoutMs } from "../remote/store.js";
import { settingsLastMs } from "../settings.js";
import { answersOf } from "./answers.js";
import { maxKeyBytes } from "./layout.js";
import { firstRow, insufficientPrivilege, poolFor, stateOf, withClient } from "./pool.js";
import { prepare, verifyAgain } from "./prepare.js";
import { isChange, programOf } from "./program.js";
import { refusedAnswers } from "./refusals.js";
import { procedureName } from "./schema.js";
import { argumentsOf } from "./steps.js";
import { Writers } from "./writers.js";

/** A store on a PostgreSQL database, given as a URL or as a pool of `pg`, which `close` leaves open. */
export function postgresStore(urlOrPool: string | Pool): Store {
  let pool: Promise<Pool> | undefined;
  /** Fixed by `connect`, since the application may change the search path of a connection that it shares with us. */
  let schema: string | undefined;
  const running = new Set<AbortController>();
  const writers = new Writers();
  /** The namespaces that some `open` has not trusted. */
  const verified = new Set<string>();
  let verifiedAtMs = new WeakMap<PoolClient, number>();
  const closed = (): Error => new PercolatorError("CLOSED", "The PostgreSQL store is closed, or was never connected");

  async function request<T>(
    timeoutMs: number,
    work: (client: PoolClient) => Promise<T>,
    turn?: Promise<void>,
  ): Promise<T> {
    const opening = pool;
    if (!opening) throw closed();
    const stop = new AbortController();
    running.add(stop);
    const cancelTimer = limitTimer(systemRuntime, timeoutMs, "foreground", () =>
      stop.abort(new Error(`no answer within ${timeoutMs} ms`)),
    );
    try {
      await turn;
      return await withClient(await opening, stop.signal, work);
    } catch (error) {
      throw stateOf(error) === insufficientPrivilege ? denied("Postgres", error) : error;
    } finally {
      cancelTimer();
      running.delete(stop);
    }
  }

  /** Each new connection may lead to a server that was restarted, or to another. */
  async function verifyIfDue(client: PoolClient, inSchema: string): Promise<void> {
    const nowMs = performance.now();
    if (nowMs - (verifiedAtMs.get(client) ?? -Infinity) < settingsLastMs) return;
    await verifyAgain(client, inSchema).catch((error) => {
      // The other connections lead to the same server.
      verifiedAtMs = new WeakMap();
      throw error;
    });
    verifiedAtMs.set(client, nowMs);
  }

  return {
    async connect(options) {
      if (typeof urlOrPool !== "string") checkDriver("pg");
      pool ??= typeof urlOrPool === "string" ? poolFor(urlOrPool) : Promise.resolve(urlOrPool);
      try {
        return await request(reachTimeoutMs, async (client) => {
          schema = await prepare(client, options);
          if (options.durability === "verify") {
            verified.add(options.namespace);
            verifiedAtMs.set(client, performance.now());
          }
          const server = { address: client.host, port: client.port };
          return { maxKeyBytes, ordered: true, optional: ["count", "time", "atomic"], server };
        });
      } catch (cause) {
        if (cause instanceof PercolatorError) throw cause;
        throw new PercolatorError("STORE_UNAVAILABLE", `Cannot connect to PostgreSQL: ${messageOf(cause)}`, { cause });
      }
    },
    async run(namespace, operations) {
      if (schema === undefined) throw closed();
      const call = `CALL ${schema}.${procedureName}($1, $2, $3, $4, $5, $6, $7, $8, $9, NULL)`;
      const values = [schema, namespace, ...argumentsOf(programOf(namespace, operations))];
      const work = async (client: PoolClient): Promise<{ answer: string }> => {
        if (verified.has(namespace)) await verifyIfDue(client, schema as string);
        return firstRow(client, call, values);
      };
      const send = (turn?: Promise<void>): Promise<{ answer: string }> => request(batchTimeoutMs, work, turn);
      return (operations.some(isChange) ? writers.enqueue(namespace, send) : send()).then(
        ({ answer }) => answersOf(namespace, operations, answer),
        (error: unknown) => refusedAnswers(operations, error),
      );
    },
    async close() {
      for (const stop of running) stop.abort(closed());
      const closing = pool;
      pool = undefined;
      verified.clear();
      if (typeof urlOrPool === "string") await (await closing?.catch(ignore))?.end();
    },
  };
}
