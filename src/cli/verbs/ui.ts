import { once } from "node:events";
import type { Command } from "commander";
import { wholeNumber } from "../arguments.js";
import type { Context } from "../context.js";

export function addUiVerb(program: Command, context: Context): void {
  program
    .command("ui")
    .description("serve the dashboard on loopback; it inspects a store only if one is named")
    .option("--port <port>", "the port to listen on (default: any free one)", wholeNumber)
    .action(({ port }) => serve(context, port));
}

async function serve(context: Context, port: number | undefined): Promise<void> {
  const { startDashboard } = await import("../../ui/index.js");
  const db = context.target === undefined ? undefined : await context.open("existing");
  const dashboard = await startDashboard({ port, db });
  try {
    const interrupted = once(context.host.catchInterrupt(), "abort");
    await context.output.line({ url: dashboard.url }, `The dashboard is at ${dashboard.url} (Ctrl-C stops it)`);
    await context.output.flush();
    await interrupted;
  } finally {
    await dashboard.close();
  }
}
