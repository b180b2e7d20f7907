import type { protos } from "@google-cloud/bigtable";
import { invalid, messageOf, PercolatorError } from "../../base/errors.js";
import { sleep } from "../../base/unfaked.js";
import type { ConnectOptions } from "../contract.js";
import { reach, reachTimeoutMs } from "../remote/store.js";
import { onOneCluster } from "./cluster.js";
import { counterKeyOf, familyName, newCounterCell } from "./layout.js";
import { pinCluster } from "./pin.js";
import { cbtCommand, hasStatus, once, type Table } from "./table.js";

type GcRule = protos.google.bigtable.admin.v2.IGcRule;

const createTimeoutMs = 60_000;
const family = { gcRule: { maxNumVersions: 1 } };

/** Checks the table and the app profile, and creates the table, its family and the counter where they are missing. */
export async function prepare(table: Table, options: ConnectOptions): Promise<void> {
  // The driver lets a failure here escape as an unhandled rejection, unless it comes before any request.
  await reach(Promise.all([table.data.initialize(), table.admin.initialize()]));
  const missing = await reach(inspect(table, options));
  if (missing && !options.create) throw notCreated(table, missing, "it was not to be created");
  if (missing) await create(table, missing);
  await createCounter(table, options.namespace);
  await pinCluster(table, options.namespace);
}

type Missing = "table" | "family";

async function inspect({ admin, target }: Table, { durability }: ConnectOptions): Promise<Missing | undefined> {
  try {
    const [found] = await admin.getTable({ name: target.tableName, view: "SCHEMA_VIEW" }, once(reachTimeoutMs));
    const ours = found.columnFamilies?.[familyName];
    if (!ours) return "family";
    if (!dropsNewest(ours.gcRule)) return undefined;
  } catch (cause) {
    if (hasStatus(cause, "notFound")) return "table";
    if (!hasStatus(cause, "permissionDenied")) throw cause;
    if (durability === "trust") return undefined;
    const advice = 'Grant bigtable.tables.get, or pass durability: "trust"';
    throw new PercolatorError("STORE_UNSAFE", `Cannot read the settings of ${target.tableName}. ${advice}.`, { cause });
  }
  throw new PercolatorError(
    "STORE_UNSAFE",
    `The family "${familyName}" of ${target.tableName} drops cells by age. Set its policy to maxversions=1.`,
  );
}

function dropsNewest(rule: GcRule | null | undefined): boolean {
  if (rule?.union) return rule.union.rules?.some(dropsNewest) ?? false;
  if (rule?.intersection) return rule.intersection.rules?.every(dropsNewest) ?? false;
  return Boolean(rule?.maxAge);
}

async function create(table: Table, missing: Missing): Promise<void> {
  const { admin, target } = table;
  const [parent, tableId] = target.tableName.split("/tables/");
  const modifications = [{ id: familyName, create: family }];
  try {
    await (missing === "table"
      ? admin.createTable(
          { parent, tableId, table: { columnFamilies: { [familyName]: family } } },
          once(createTimeoutMs),
        )
      : admin.modifyColumnFamilies({ name: target.tableName, modifications }, once(createTimeoutMs)));
  } catch (error) {
    if (hasStatus(error, "permissionDenied")) throw notCreated(table, missing, "this account may not create it");
    if (hasStatus(error, "notFound")) throw invalid(`The Bigtable instance ${parent} does not exist`);
    // Another client has created it, or is doing so.
    if (!hasStatus(error, "alreadyExists", "aborted", "failedPrecondition")) throw error;
  }
}

function notCreated(table: Table, missing: Missing, reason: string): PercolatorError {
  const { target } = table;
  const start =
    missing === "table" ? `${cbtCommand(table, "createtable")} families=` : `${cbtCommand(table, "createfamily")} `;
  const what = missing === "table" ? "The Bigtable table" : `The family "${familyName}" of`;
  const command = `${start}${familyName}:maxversions=1`;
  return invalid(`${what} ${target.tableName} does not exist, and ${reason}. Create it with: ${command}`);
}

/**
 * This conditional write also tests the app profile, with no admin rights: the service allows it only to a profile
 * that routes to a single cluster, and only such a profile reads its own writes.
 */
async function createCounter(table: Table, namespace: string): Promise<void> {
  const { data, target } = table;
  const request = { ...target, rowKey: counterKeyOf(namespace), falseMutations: [newCounterCell] };
  for (let triesLeft = 40; ; triesLeft--) {
    try {
      await onOneCluster(table, (options) => data.checkAndMutateRow(request, options), reachTimeoutMs);
      return;
    } catch (cause) {
      if (/single-row transactions/i.test(messageOf(cause))) throw unsafeProfile(target.appProfileId, cause);
      // A table that another client is creating is listed before it takes requests.
      if (triesLeft === 0 || !hasStatus(cause, "notFound", "failedPrecondition")) throw cause;
    }
    await sleep(250);
  }
}

function unsafeProfile(profile = "default", cause: unknown): PercolatorError {
  const advice = "Use one with single-cluster routing that allows single-row transactions";
  return new PercolatorError("STORE_UNSAFE", `The app profile "${profile}" refuses conditional writes. ${advice}.`, {
    cause,
  });
}
