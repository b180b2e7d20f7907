import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { open, table } from "percolator-kv";
import { instrument } from "percolator-kv/otel";
import { expect, onTestFinished, test } from "vitest";
import { hasBigtable, startBigtable } from "../servers/bigtable.js";
import { startDynamo } from "../servers/dynamodb.js";
import { hasMongo, startMongod } from "../servers/mongodb.js";
import { hasPostgres, startPostgres } from "../servers/postgres.js";
import type { TestServer } from "../servers/programs.js";
import { hasValkey, startValkey } from "../servers/valkey.js";
import { registerContextManager } from "./sdk.js";

registerContextManager();

async function startStandalone(): Promise<TestServer> {
  const mongod = await startMongod();
  return { url: `mongodb://${mongod.host}/bank?durability=trust`, stop: mongod.kill };
}

test.for([
  ["Valkey", hasValkey(), startValkey],
  ["MongoDB", hasMongo(), startStandalone],
  ["PostgreSQL", hasPostgres(), startPostgres],
  ["Bigtable", hasBigtable(), startBigtable],
  ["DynamoDB", true, startDynamo],
] as const)("every span on %s names the server", async ([, installed, start], { skip }) => {
  skip(!installed);
  const server: TestServer = await start();
  onTestFinished(server.stop);
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  onTestFinished(instrument({ tracerProvider }).disable);
  const db = await open(server.url);
  await db.transaction((tx) => tx.set(table("accounts"), "wang", "balance", 1));
  await db.close();

  const [host] = /127\.0\.0\.1:\d+/.exec(JSON.stringify([server.url, server.env])) ?? [];
  const named = exporter
    .getFinishedSpans()
    .map(({ attributes }) => `${attributes["server.address"]}:${attributes["server.port"]}`);
  expect(named.length).toBeGreaterThan(1);
  expect(new Set(named)).toEqual(new Set([host]));
});
