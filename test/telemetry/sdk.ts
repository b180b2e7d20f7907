import { AsyncLocalStorage } from "node:async_hooks";
import { type Context, context, ROOT_CONTEXT } from "@opentelemetry/api";
import { MetricReader } from "@opentelemetry/sdk-metrics";

/** What OpenTelemetry's Node SDK registers, in short. */
export function registerContextManager() {
  const active = new AsyncLocalStorage<Context>();
  context.setGlobalContextManager({
    active: () => active.getStore() ?? ROOT_CONTEXT,
    with: (inner, fn, self, ...args) => active.run(inner, () => fn.apply(self, args)),
    bind: (_, target) => target,
    enable() {
      return this;
    },
    disable() {
      return this;
    },
  });
}

export class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}
