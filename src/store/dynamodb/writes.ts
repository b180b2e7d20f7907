import { messageOf, PercolatorError } from "../../base/errors.js";
import type { Answers, Revision } from "../contract.js";
import type { Batch, Write } from "../remote/batch.js";
import { newRevision } from "../remote/revision.js";
import { counterKeyOf, itemKeyOf } from "./layout.js";
import { isException, type Table } from "./table.js";

/** No part of a value that has several is shorter. */
const longBytes = 32 * 1024;

export async function write(table: Table, write: Write, batch: Batch): Promise<Answers[Write["kind"]]> {
  const { sdk, client, TableName } = table;
  const Key = itemKeyOf(batch.namespace, write);
  const input = { TableName, ...(write.kind !== "put" && conditionOf(write.expected)) };
  const options = { abortSignal: batch.signal };
  if (write.kind === "remove") {
    return applied(client.send(sentOnce(new sdk.DeleteItemCommand({ ...input, Key })), options));
  }
  const revision = newRevision();
  const Item = { ...Key, r: { S: revision }, ...(write.value.length > 0 && { v: { B: write.value } }) };
  const put = client.send(sentOnce(new sdk.PutItemCommand({ ...input, Item })), options);
  try {
    return (await applied(put)) ? revision : undefined;
  } catch (cause) {
    if (write.value.length < longBytes || !isThrottled(cause)) throw cause;
    const cure = "One row takes about 1 MB a second at most: raise timeoutMs, or spread long values over rows";
    throw new PercolatorError("STORE_UNAVAILABLE", `DynamoDB throttled a long value. ${cure}. ${messageOf(cause)}`, {
      cause,
    });
  }
}

function isThrottled(error: unknown): boolean {
  return isException(error, "ProvisionedThroughputExceeded") || isException(error, "Throttling");
}

function conditionOf(expected: Revision | undefined) {
  if (expected === undefined) return { ConditionExpression: "attribute_not_exists(pk)" };
  return { ConditionExpression: "r = :expected", ExpressionAttributeValues: { ":expected": { S: expected } } };
}

async function applied(request: Promise<unknown>): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    if (isException(error, "ConditionalCheckFailed")) return false;
    throw error;
  }
}

export async function increment({ sdk, client, TableName }: Table, amount: number, batch: Batch): Promise<number> {
  const command = new sdk.UpdateItemCommand({
    TableName,
    Key: counterKeyOf(batch.namespace),
    UpdateExpression: "ADD n :amount",
    ExpressionAttributeValues: { ":amount": { N: String(amount) } },
    ReturnValues: "UPDATED_NEW",
  });
  const { Attributes } = await client.send(sentOnce(command), { abortSignal: batch.signal });
  return Number(Attributes?.n?.N);
}

interface Command {
  readonly middlewareStack: { add(middleware: <Next>(next: Next) => Next, options: object): void };
}

/**
 * Takes the SDK's retries off one command, whoever made the client. A resent write could bring back a revision
 * that has since been removed. The library retries instead, throttling included, with a new revision.
 */
function sentOnce<C extends Command>(command: C): C {
  const inPlaceOfRetries = { name: "retryMiddleware", step: "finalizeRequest", priority: "high", override: true };
  command.middlewareStack.add((next) => next, inPlaceOfRetries);
  return command;
}
