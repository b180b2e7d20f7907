import type { admin, v2 } from "@google-cloud/bigtable";
import type { ServerAddress } from "../contract.js";
import { batchTimeoutMs } from "../remote/batch.js";

/**
 * Where the records are. We use the driver's generated clients, since its `Table` turns every 8-byte value
 * into a number, cannot scan backwards, and resends writes.
 */
export interface Table {
  readonly server: ServerAddress;
  readonly data: v2.BigtableClient;
  readonly admin: admin.v2.BigtableTableAdminClient;
  /** Part of every data request. */
  readonly target: { readonly tableName: string; readonly appProfileId: string | undefined };
  /** The cluster that answered first, and must answer from then on. */
  cluster?: string;
  /** When each namespace's pin is to be read again. */
  readonly pinsDueMs: Map<string, number>;
}

/** The start of a command of Google's `cbt` on this table. */
export function cbtCommand({ target }: Table, verb: string): string {
  const [, project, , instance, , tableId] = target.tableName.split("/");
  return `cbt -project ${project} -instance ${instance} ${verb} ${tableId}`;
}

/** One try, with a deadline. The driver writes into these options, so each call needs its own. */
export function once(timeout = batchTimeoutMs) {
  return { timeout, retry: null };
}

const statusCodes = { notFound: 5, alreadyExists: 6, permissionDenied: 7, failedPrecondition: 9, aborted: 10 };

export function hasStatus(error: unknown, ...names: (keyof typeof statusCodes)[]): boolean {
  return names.some((name) => (error as { code?: unknown }).code === statusCodes[name]);
}
