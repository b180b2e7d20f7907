// Prints the CPU time of one transfer under each kind of telemetry: npx tsx test/telemetry/cost.ts
import { execFileSync } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { context, ROOT_CONTEXT } from "@opentelemetry/api";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
import { open, table, telemetryChannel } from "percolator-kv";
import { instrument } from "percolator-kv/otel";
import { Telemetry } from "../../src/client/telemetry.js";
import { Reader, registerContextManager } from "./sdk.js";

function withSdk(spans: "stages" | "transactions") {
  registerContextManager();
  const meterProvider = new MeterProvider({ readers: [new Reader()] });
  instrument({ tracerProvider: new BasicTracerProvider(), meterProvider, spans });
}

const setups: Record<string, () => unknown> = {
  "taken out": () =>
    Object.assign(Telemetry.prototype, {
      count() {},
      time: (_: string, work: unknown) => work,
      enclose: (_: string, start: () => unknown) => start(),
    }),
  unused() {},
  "a subscriber": () => subscribe(telemetryChannel, () => {}),
  "context manager alone": () => {
    registerContextManager();
    context.with(ROOT_CONTEXT.setValue(Symbol(), true), () => {});
  },
  "otel, transactions": () => withSdk("transactions"),
  "otel, stages": () => withSdk("stages"),
};
const [rounds, loops, transfers] = [5, 50, 100];

async function cpuMicroseconds() {
  const accounts = table<{ balance: number }>("accounts");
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

const [, script, setup] = process.argv;
if (setup) {
  setups[setup]();
  await cpuMicroseconds();
  console.log(await cpuMicroseconds());
} else {
  // A process for each, since async context tracking slows every promise once it is on.
  const run = (name: string) => Number(execFileSync(process.execPath, [...process.execArgv, script, name]));
  const results = Array.from({ length: rounds }, () => Object.keys(setups).map(run));
  for (const [index, name] of Object.keys(setups).entries()) {
    const times = results.map((round) => Math.round(round[index])).sort((a, b) => a - b);
    console.log(`${name}: median ${times[rounds >> 1]} µs, from ${times[0]} to ${times.at(-1)}`);
  }
}
