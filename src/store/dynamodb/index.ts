import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { invalid } from "../../base/errors.js";
import type { Store } from "../contract.js";
import { loadDynamodb } from "../driver.js";
import { remoteStore } from "../remote/store.js";
import { maxKeyBytes } from "./layout.js";
import { prepare } from "./prepare.js";
import { count, get, maxGets, scan, time } from "./reads.js";
import { checkRights } from "./rights.js";
import { isException, type Table } from "./table.js";
import { increment, write } from "./writes.js";

/** Which table a client is to use. */
export interface DynamodbOptions {
  readonly table: string;
}

/** A store on the table at `dynamodb://table`, with the SDK's usual region, endpoint and credential settings. */
export function dynamodbStore(url: string): Store;
/** A store on a client, which `close` leaves open. */
export function dynamodbStore(client: DynamoDBClient, options: DynamodbOptions): Store;
export function dynamodbStore(urlOrClient: string | DynamoDBClient, options?: DynamodbOptions): Store {
  return remoteStore("DynamoDB", maxKeyBytes, async () => {
    const table = await tableOf(urlOrClient, options);
    return {
      maxGets,
      // A conditional write has no batch form.
      maxWrites: 1,
      async prepare(connectOptions) {
        await prepare(table, connectOptions);
        await checkRights(table, connectOptions.namespace);
        return table.server;
      },
      get: (gets, batch) => get(table, gets, batch),
      write: (writes, batch) => Promise.all(writes.map((one) => write(table, one, batch))),
      scan: (range, batch) => scan(table, range, batch),
      increment: (amount, batch) => increment(table, amount, batch),
      count: (batch) => count(table, batch),
      time: (batch) => time(table, batch),
      isDenied: (error) => isException(error, "AccessDenied"),
      close: async () => (table.client === urlOrClient ? undefined : table.client.destroy()),
    };
  });
}

/** More than one batch can take, so that a timestamp finds a free socket. The SDK's default is 50. */
const agent = { keepAlive: true, maxSockets: 256 };

async function tableOf(urlOrClient: string | DynamoDBClient, options: DynamodbOptions | undefined): Promise<Table> {
  const sdk = await loadDynamodb();
  if (typeof urlOrClient !== "string") {
    const TableName = options?.table ?? "";
    if (!/^[\w.-]{3,255}$/.test(TableName)) throw invalid(`With a DynamoDB client, pass { table }, ${nameRule}`);
    return { sdk, client: urlOrClient, TableName };
  }
  const TableName = /^dynamodb:\/\/([\w.-]{3,255})\/?$/.exec(urlOrClient)?.[1];
  if (!TableName) throw invalid(`A DynamoDB URL is dynamodb://table, with ${nameRule}`);
  const client = new sdk.DynamoDBClient({ requestHandler: { httpAgent: agent, httpsAgent: agent } });
  return { sdk, client, TableName };
}

const nameRule = "a name of 3 to 255 letters, digits and _ . -";
