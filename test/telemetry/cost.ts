// Prints the CPU time of one transfer under each kind of telemetry: npx tsx test/telemetry/cost.ts
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { context, ROOT_CONTEXT } from "@opentelemetry/api";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
import { open, table, telemetryChannel } from "percolator-kv";
import { instrument } from "percolator-kv/otel";
import { Telemetry } from "../../src/io/telemetry.js";
import { Reader, registerContextManager } from "./sdk.js";

const [warmUpRounds, rounds, loops, transfers] = [3, 21, 50, 20];
const accounts = table<{ balance: number }>("accounts");
const nothing = () => {};

async function cpuMicroseconds() {
  await using db = await open("memory:");
  const loop = async (_: unknown, index: number) => {
    const rows = [`a${index}`, `b${index}`];
    for (let count = 0; count < transfers; count++) {
      await db.transaction(async (tx) => {
        const balances = await Promise.all(rows.map((row) => tx.get(accounts, row, "balance")));
        for (const [at, row] of rows.entries()) tx.set(accounts, row, "balance", (balances[at] ?? 0) + (at ? 1 : -1));
      });
    }
  };
  const before = process.cpuUsage();
  await Promise.all(Array.from({ length: loops }, loop));
  const { user, system } = process.cpuUsage(before);
  return (user + system) / (loops * transfers);
}

/** The setups take turns, so that a busy machine slows them alike. Each gives a way to undo it. */
async function compare(setups: Record<string, () => () => unknown>) {
  const results = Object.entries(setups).map(([name, setUp]) => ({ name, setUp, times: [] as number[] }));
  for (let round = -warmUpRounds; round < rounds; round++) {
    for (const { setUp, times } of results) {
      const undo = setUp();
      // A change of setup throws optimised code away.
      for (let warmUp = 0; warmUp < 4; warmUp++) await cpuMicroseconds();
      const time = await cpuMicroseconds();
      undo();
      if (round >= 0) times.push(time);
    }
  }
  for (const { name, times } of results) {
    const [low, median, high] = [1, 2, 3].map((q) => times.sort((a, b) => a - b)[(q * rounds) >> 2].toFixed(0));
    console.log(`${name}: median ${median} µs, quartiles ${low} and ${high}`);
  }
}

await compare({
  "taken out"() {
    const { count, time, enclose } = Telemetry.prototype;
    Object.assign(Telemetry.prototype, { count: nothing, time: (_, work) => work, enclose: (_, start) => start() });
    return () => Object.assign(Telemetry.prototype, { count, time, enclose });
  },
  unused: () => nothing,
  "a subscriber"() {
    subscribe(telemetryChannel, nothing);
    return () => unsubscribe(telemetryChannel, nothing);
  },
});

// These come last, since tracking async context slows every promise once it is on.
registerContextManager();
const sdk = {
  tracerProvider: new BasicTracerProvider(),
  meterProvider: new MeterProvider({ readers: [new Reader()] }),
};
await context.with(ROOT_CONTEXT, () =>
  compare({
    "context manager alone": () => nothing,
    "otel, transactions": () => instrument({ ...sdk, spans: "transactions" }).disable,
    "otel, stages": () => instrument(sdk).disable,
  }),
);
