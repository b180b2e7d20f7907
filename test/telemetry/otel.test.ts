import { AsyncResource } from "node:async_hooks";
import { hasSubscribers } from "node:diagnostics_channel";
import { inspect } from "node:util";
import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { observer, open, type Transaction, table, telemetryChannel } from "percolator-kv";
import { type InstrumentOptions, instrument } from "percolator-kv/otel";
import { expect, onTestFinished, test } from "vitest";
import { testDashboard } from "../ui/dashboard.js";
import { recordEvents } from "./events.js";
import { Reader, registerContextManager } from "./sdk.js";
import { workOnSecrets } from "./secrets.js";

const accounts = table<{ balance: number; copy: number }>("accounts");

registerContextManager();

function record(options: InstrumentOptions = {}) {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()];
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const { disable } = instrument({
    tracerProvider,
    meterProvider: new MeterProvider({ readers: [reader] }),
    ...options,
  });
  onTestFinished(disable);
  const spans = () => exporter.getFinishedSpans();
  const pathOf = (id: string | undefined): string[] => {
    const span = spans().find((each) => each.spanContext().spanId === id);
    return span ? [...pathOf(span.parentSpanContext?.spanId), span.name.replace(" percolator", "")] : [];
  };
  return {
    disable,
    spans,
    paths: () => spans().map((span) => pathOf(span.spanContext().spanId).join(" > ")),
    metrics: async () => (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics),
    inSpan: <T>(name: string, work: () => Promise<T>) =>
      tracerProvider.getTracer("test").startActiveSpan(name, (span) => work().finally(() => span.end())),
  };
}

test("transactions that share batches each nest under their own caller's span", async () => {
  const { inSpan, paths } = record();
  const db = await open("memory:");
  const request = (name: string) =>
    inSpan(name, () =>
      db.transaction(async (tx) => {
        await tx.get(accounts, name, "balance");
        await inSpan("inner", () => tx.get(accounts, name, "copy"));
        tx.set(accounts, name, "balance", 1);
      }),
    );
  await Promise.all([request("first"), request("second")]);
  await db.close();
  const stages = ["begin", "read", "inner", "inner > read", "commit-point"];
  const tree = (name: string) => [
    name,
    `${name} > transaction`,
    ...stages.map((each) => `${name} > transaction > ${each}`),
  ];
  expect(paths().sort()).toEqual([...tree("first"), ...tree("second")].sort());
});

test("the stages of a manual transaction go under the caller's span, and without one make no span", async () => {
  const { inSpan, paths } = record();
  await using db = await open("memory:");
  const read = async () => {
    await using tx = await db.begin();
    await tx.get(accounts, "wang", "balance");
  };
  await read();
  await inSpan("request", read);
  expect(paths()).toEqual(["request > begin", "request > read", "request"]);
});

test("an observer's run starts a trace of its own", async () => {
  const { inSpan, paths, spans } = record();
  const db = await open("memory:", { commit: "two-phase" });
  const copy = observer("copy", accounts, "balance", (tx, { row, value = 0 }) =>
    inSpan("handler", async () => tx.set(accounts, row, "copy", value)),
  );
  await inSpan("startup", () => db.startWorker([copy]));
  await db.transaction((tx) => tx.set(accounts, "wang", "balance", 1));
  await db.settled();
  await db.close();
  expect(paths()).toEqual(
    expect.arrayContaining(["observer > handler", "observer > prewrite", "transaction > notify"]),
  );
  expect(paths().filter((path) => /^startup.*(observer|handler|prewrite)/.test(path))).toEqual([]);
  expect(spans().find(({ name }) => name === "observer percolator")?.attributes).toEqual({
    "db.system.name": "percolator-kv",
    "db.namespace": "percolator",
    "db.operation.name": "observer",
    "percolator.observer": "copy",
  });
});

test("metrics agree with the stats, failures keep their code, and nothing of the data is exported", async () => {
  const { inSpan, spans, metrics } = record();
  const events = recordEvents();
  const stats = await inSpan("request", workOnSecrets);
  const all = await metrics();
  const points = (name: string) => all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
  expect(points("percolator.commits")).toMatchObject([{ value: stats.commits }]);
  expect(points("percolator.observer_failures")).toMatchObject([{ value: 1 }]);
  const timed = points("percolator.stage.duration").filter(
    (each) => each.attributes["db.operation.name"] === "transaction",
  );
  expect(timed.map(({ attributes, value }) => [attributes["error.type"], value.count])).toEqual([
    [undefined, 2],
    ["THROWN", 1],
  ]);
  const totalMs = events.reduce(
    (sum, e) => sum + (e.kind === "stage" && e.stage === "transaction" ? e.durationMs : 0),
    0,
  );
  expect(timed[0].value.sum + timed[1].value.sum).toBeCloseTo(totalMs / 1000, 6);

  const failed = spans().filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(failed.map(({ name, attributes }) => `${name} ${attributes["error.type"]}`)).toEqual(
    expect.arrayContaining(["transaction percolator THROWN", "observer percolator THROWN"]),
  );
  const exported = spans().map((span) => [span.name, span.attributes, span.status, span.events]);
  expect(inspect([exported, all], { depth: null, maxArrayLength: null })).not.toContain("secret");
});

test("spans are a database client's, named for their operation and namespace", async () => {
  const { spans } = record();
  const db = await open("memory:", { namespace: "bank" });
  await db.transaction((tx) => tx.set(accounts, "wang", "balance", 1));
  await db.close();
  expect(spans().map(({ name }) => name)).toEqual(expect.arrayContaining(["transaction bank", "commit-point bank"]));
  expect(new Set(spans().map(({ kind }) => kind))).toEqual(new Set([SpanKind.CLIENT]));
});

test("a conflict is an error only where the caller sees it", async () => {
  const { inSpan, spans } = record();
  await using db = await open("memory:");
  const failures = () =>
    spans()
      .filter(({ status, attributes }) => status.code === SpanStatusCode.ERROR || "error.type" in attributes)
      .map(({ name, attributes }) => `${name} ${attributes["error.type"]}`);
  const addOne = async (tx: Transaction, isOvertaken: boolean) => {
    const balance = (await tx.get(accounts, "wang", "balance")) ?? 0;
    if (isOvertaken) await rival();
    tx.set(accounts, "wang", "balance", balance + 1);
  };
  const rival = AsyncResource.bind(() => db.transaction((tx) => addOne(tx, false)));

  let runs = 0;
  await db.transaction((tx) => addOne(tx, ++runs === 1));
  expect(failures()).toEqual([]);
  expect(spans().map(({ attributes }) => attributes["percolator.attempt.outcome"])).toContain("CONFLICT");

  await expect(db.transaction((tx) => addOne(tx, true), { maxAttempts: 1 })).rejects.toMatchObject({
    code: "CONFLICT",
  });
  expect(failures()).toEqual(["transaction percolator CONFLICT"]);

  await inSpan("request", async () => {
    const tx = await db.begin();
    await addOne(tx, true);
    await expect(tx.commit()).rejects.toMatchObject({ code: "CONFLICT" });
  });
  expect(failures().slice(1)).toEqual(["commit-point percolator CONFLICT"]);
});

test("spans can be kept to transactions, and disable leaves the channel unused", async () => {
  const { paths, disable } = record({ spans: "transactions" });
  await using db = await open("memory:");
  const write = () => db.transaction((tx) => tx.set(accounts, "wang", "balance", 1));
  await write();
  disable();
  await write();
  expect(paths()).toEqual(["transaction"]);
  expect(hasSubscribers(telemetryChannel)).toBe(false);
  expect(() => instrument({ spans: "all" } as never)).toThrow(/spans must be/);
});

test("the dashboard's demonstrations stay out of the application's telemetry", async () => {
  const { spans, metrics } = record();
  const { get } = await testDashboard();
  expect(await get("tables")).toContain("accounts");
  expect([spans(), await metrics()]).toEqual([[], []]);
});
