import type * as Sdk from "@aws-sdk/client-dynamodb";
import type { ServerAddress } from "../contract.js";

/** Where the records are. */
export interface Table {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.DynamoDBClient;
  readonly TableName: string;
  /** Known once a request has been made. */
  server?: ServerAddress;
}

/** By name, since a user's client may come from another copy of the SDK. */
export function isException(error: unknown, name: string): boolean {
  return (error as Error).name === `${name}Exception`;
}
