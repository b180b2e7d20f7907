import type * as Sdk from "@aws-sdk/client-dynamodb";

/** Where the records are. */
export interface Table {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.DynamoDBClient;
  readonly TableName: string;
}

/** By name, since a user's client may come from another copy of the SDK. */
export function isException(error: unknown, name: string): boolean {
  return (error as Error).name === `${name}Exception`;
}
