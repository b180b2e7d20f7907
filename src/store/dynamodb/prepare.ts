import type { TableDescription } from "@aws-sdk/client-dynamodb";
import { invalid, PercolatorError } from "../../base/errors.js";
import { backoffMs, systemRuntime } from "../../base/runtime.js";
import { performance, sleep } from "../../base/unfaked.js";
import type { ConnectOptions } from "../contract.js";
import { reach, reachTimeoutMs } from "../remote/store.js";
import { keyAttributes } from "./layout.js";
import { isException, type Table } from "./table.js";

const createTimeoutMs = 120_000;

/** Checks the table, or creates it, and waits until it takes requests. */
export async function prepare(table: Table, { durability, create }: ConnectOptions): Promise<void> {
  let found: TableDescription | undefined;
  try {
    found = await describe(table);
  } catch (cause) {
    if (!isException(cause, "AccessDenied")) throw cause;
    if (durability === "trust") return;
    const advice = 'Allow dynamodb:DescribeTable, or pass durability: "trust"';
    throw new PercolatorError("STORE_UNSAFE", `Cannot read the settings of "${table.TableName}". ${advice}.`, {
      cause,
    });
  }
  if (!found && !create) throw notCreated(table, "it was not to be created");
  if (!found) await createTable(table);

  const deadlineMs = performance.now() + createTimeoutMs;
  // For a moment, a new table may not even be found.
  for (let tries = 1; !found || found.TableStatus === "CREATING"; tries++) {
    if (performance.now() > deadlineMs) throw new Error(`the table "${table.TableName}" is still being created`);
    await sleep(backoffMs(systemRuntime, tries, 100, 2000));
    found = await describe(table);
  }
  checkKeys(found);
  if (found.TableStatus === "DELETING") throw new Error(`the table "${table.TableName}" is being deleted`);
  if (durability === "verify") checkReplicas(found);
}

const promptly = () => ({ abortSignal: AbortSignal.timeout(reachTimeoutMs + 100) });

async function describe(table: Table): Promise<TableDescription | undefined> {
  const command = new table.sdk.DescribeTableCommand({ TableName: table.TableName });
  // The SDK works its endpoint out for each request, and shows it nowhere else.
  command.middlewareStack.add(
    (next) => (args) => {
      const { hostname, port } = args.request as { hostname: string; port?: number };
      table.server = { address: hostname, port };
      return next(args);
    },
    { step: "build" },
  );
  try {
    return (await reach(table.client.send(command, promptly()))).Table;
  } catch (error) {
    if (isException(error, "ResourceNotFound")) return undefined;
    throw error;
  }
}

async function createTable(table: Table): Promise<void> {
  const command = new table.sdk.CreateTableCommand({
    TableName: table.TableName,
    AttributeDefinitions: keyAttributes.map(({ AttributeName, AttributeType }) => ({ AttributeName, AttributeType })),
    KeySchema: keyAttributes.map(({ AttributeName, KeyType }) => ({ AttributeName, KeyType })),
    BillingMode: "PAY_PER_REQUEST",
  });
  try {
    await table.client.send(command, promptly());
  } catch (error) {
    if (isException(error, "AccessDenied")) throw notCreated(table, "this account may not create it");
    // Another client came first.
    if (!isException(error, "ResourceInUse")) throw error;
  }
}

function notCreated({ TableName }: Table, reason: string): PercolatorError {
  const list = (field: "AttributeType" | "KeyType"): string =>
    keyAttributes.map((key) => `AttributeName=${key.AttributeName},${field}=${key[field]}`).join(" ");
  return invalid(
    `The DynamoDB table "${TableName}" does not exist, and ${reason}. Create it with: ` +
      `aws dynamodb create-table --table-name ${TableName} --billing-mode PAY_PER_REQUEST ` +
      `--attribute-definitions ${list("AttributeType")} --key-schema ${list("KeyType")}`,
  );
}

function checkKeys({ TableName, KeySchema = [], AttributeDefinitions = [] }: TableDescription): void {
  const fits = keyAttributes.every(
    ({ AttributeName, AttributeType, KeyType }) =>
      KeySchema.some((key) => key.AttributeName === AttributeName && key.KeyType === KeyType) &&
      AttributeDefinitions.some((key) => key.AttributeName === AttributeName && key.AttributeType === AttributeType),
  );
  if (!fits) throw invalid(`The DynamoDB table "${TableName}" needs the partition key pk (S) and the sort key sk (B)`);
}

function checkReplicas({
  TableName,
  Replicas = [],
  GlobalTableVersion,
  MultiRegionConsistency,
}: TableDescription): void {
  // A global table of the first version lists no replicas.
  const global = Replicas.length > 0 || GlobalTableVersion === "2017.11.29";
  if (!global || MultiRegionConsistency === "STRONG") return;
  throw new PercolatorError(
    "STORE_UNSAFE",
    `"${TableName}" is an eventually consistent global table, so two regions can both win one conditional write. ` +
      "Use a regional or strongly consistent table.",
  );
}
