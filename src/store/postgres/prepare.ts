import { randomInt } from "node:crypto";
import type { PoolClient } from "pg";
import { invalid, messageOf, PercolatorError } from "../../base/errors.js";
import type { ConnectOptions } from "../contract.js";
import { firstRow, insufficientPrivilege, stateOf } from "./pool.js";
import { procedureName, schemaStatement, tableNames } from "./schema.js";

const oldestVersion = 14;

/** No right to create, no schema to create in, a read-only session, and a table or procedure that is left over. */
const barredStates: unknown[] = [insufficientPrivilege, "3F000", "25006", "42P07", "42723"];

interface Findings {
  readonly version: number;
  readonly isStandby: boolean;
  readonly fsync: boolean;
  readonly fullPageWrites: boolean;
  readonly canSkipStandby: boolean;
  /** The quoted name of the first schema on the search path that has our records. */
  readonly schema: string | null;
  /** Which of our tables and procedure it has. */
  readonly present: string[];
  readonly unlogged: string[];
}

const inspection = `
  WITH home AS (SELECT relnamespace AS id FROM pg_class WHERE oid = to_regclass($3)),
    tables AS (SELECT relname, relpersistence FROM pg_class, home WHERE relnamespace = id AND relname = ANY ($1))
  SELECT json_build_object(
    'version', current_setting('server_version_num')::int / 10000,
    'isStandby', pg_is_in_recovery(),
    'fsync', current_setting('fsync')::bool,
    'fullPageWrites', current_setting('full_page_writes')::bool,
    'canSkipStandby', current_setting('synchronous_standby_names') <> '' AND current_setting('statement_timeout') <> '0',
    'schema', (SELECT id::regnamespace::text FROM home),
    'present', ARRAY(SELECT relname FROM tables UNION SELECT proname FROM pg_proc, home WHERE pronamespace = id AND proname = $2),
    'unlogged', ARRAY(SELECT relname FROM tables WHERE relpersistence <> 'p')
  ) AS findings`;

/** Checks the server, and creates the tables and the procedure if they are missing. Gives their schema's quoted name. */
export async function prepare(client: PoolClient, { namespace, durability, create }: ConnectOptions): Promise<string> {
  let findings = await inspect(client);
  if (findings.version < oldestVersion) {
    throw invalid(`This PostgreSQL server is too old: ${oldestVersion} or later is needed`);
  }
  approve(findings, durability);

  if (findings.schema === null) {
    if (!create) throw missing(findings, "they were not to be created");
    const failure = await client.query(schemaStatement).then(
      () => undefined,
      (error: unknown) => error,
    );
    // The statement fails, as a whole, if a racing client has done the same.
    findings = await inspect(client);
    if (findings.schema === null && !barredStates.includes(stateOf(failure))) throw failure;
    if (findings.schema === null) throw missing(findings, `this role cannot create them (${messageOf(failure)})`);
  }
  // A new counter beside old records would repeat timestamps.
  if (lacks(findings).length > 0) throw missing(findings, "has only a part of what the library needs");
  if (create) await startRevisions(client, findings.schema, namespace);
  return findings.schema;
}

/** Refuses a server whose settings have changed for the worse. */
export async function verifyAgain(client: PoolClient, schema: string): Promise<void> {
  approve(await inspect(client, `${schema}.percolator_records`), "verify");
}

function approve(findings: Findings, durability: ConnectOptions["durability"]): void {
  if (findings.isStandby) throw unsafe("is a standby, whose reads can miss a commit. Connect to the primary.");
  const risk = durability === "verify" ? riskOf(findings) : undefined;
  if (risk) throw unsafe(`${risk}. For scratch data, pass durability: "trust".`);
}

/** A new namespace starts at a random revision, or a commit that was meant for an earlier one could pass its guards. */
async function startRevisions(client: PoolClient, schema: string, namespace: string): Promise<void> {
  const [counters, name] = [`${schema}.percolator_counters`, client.escapeLiteral(namespace)];
  // With no parameter, the server commits without waiting for anything more from the client.
  const statement = `INSERT INTO ${counters} SELECT ${name}, 0, ${randomInt(2 ** 40)}
    WHERE NOT EXISTS (SELECT FROM ${counters} WHERE namespace = ${name}) ON CONFLICT DO NOTHING`;
  // A server that takes no writes can still be read.
  await client.query(statement).catch((error) => (error?.severity === undefined ? Promise.reject(error) : undefined));
}

async function inspect(client: PoolClient, records = "percolator_records"): Promise<Findings> {
  const { findings } = await firstRow<{ findings: string }>(client, inspection, [tableNames, procedureName, records]);
  return JSON.parse(findings);
}

function riskOf({ fsync, fullPageWrites, canSkipStandby, unlogged: [table] }: Findings): string | undefined {
  const turnOn = (setting: string): string => `Run: ALTER SYSTEM SET ${setting} = on; and reload the server`;
  if (!fsync) return `has fsync off, so a power cut loses commits. ${turnOn("fsync")}`;
  if (!fullPageWrites) return `has full_page_writes off, so a power cut can tear pages. ${turnOn("full_page_writes")}`;
  if (table) return `has ${table} as an unlogged table, which a crash empties. Run: ALTER TABLE ${table} SET LOGGED`;
  if (!canSkipStandby) return undefined;
  return (
    "has a statement_timeout, which would end the wait for its synchronous standby and still report a commit. " +
    "Run: ALTER ROLE CURRENT_USER SET statement_timeout = 0; and give the pool none"
  );
}

function lacks({ present }: Findings): string[] {
  return [...tableNames, procedureName].filter((name) => !present.includes(name));
}

function unsafe(fault: string): PercolatorError {
  return new PercolatorError("STORE_UNSAFE", `This PostgreSQL server ${fault}`);
}

function missing(findings: Findings, reason: string): PercolatorError {
  const cure = "Check the search_path, or have an administrator run the statement in docs/stores/postgres.md";
  return invalid(`The PostgreSQL database lacks ${lacks(findings).join(", ")}, and ${reason}. ${cure}`);
}
