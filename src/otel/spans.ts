import { AsyncLocalStorage } from "node:async_hooks";
import { type Context, context, ROOT_CONTEXT, type Span, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import type { TelemetryEvent } from "../client/telemetry.js";
import { attributesOf } from "./attributes.js";

/** The span of a transaction or observer run that is under way. */
interface Enclosing {
  readonly span: Span;
  /** What was active when it started. */
  readonly outer: Context;
  /** The parent of its stages. */
  readonly inner: Context;
}

/** Turns events into spans. An event arrives in the async context of the work that it reports. */
export class Spans {
  readonly enclosing = new AsyncLocalStorage<Enclosing | undefined>();

  constructor(
    private readonly tracer: Tracer,
    private readonly detail: "stages" | "transactions",
  ) {}

  start(event: TelemetryEvent & { kind: "start" }): Enclosing {
    // A worker outlives the span in which it was started, whose trace would otherwise grow without end.
    const parent = event.stage === "observer" ? ROOT_CONTEXT : this.parent();
    const span = this.tracer.startSpan(`percolator ${event.stage}`, { attributes: attributesOf(event) }, parent);
    return { span, outer: context.active(), inner: trace.setSpan(parent, span) };
  }

  end(event: TelemetryEvent & { kind: "stage" }): void {
    if (event.stage === "transaction" || event.stage === "observer") {
      const span = this.enclosing.getStore()?.span;
      if (span) finish(span, event, undefined);
      return;
    }
    if (this.detail === "transactions") return;
    const parent = this.parent();
    // With no parent, each read of a snapshot would be a trace of its own.
    if (!trace.getSpan(parent)) return;
    const endMs = Date.now();
    const options = { attributes: attributesOf(event), startTime: endMs - event.durationMs };
    finish(this.tracer.startSpan(`percolator ${event.stage}`, options, parent), event, endMs);
  }

  /** The innermost span: the transaction's, unless the caller has started one of its own inside it. */
  private parent(): Context {
    const active = context.active();
    const enclosing = this.enclosing.getStore();
    return enclosing && trace.getSpan(enclosing.outer) === trace.getSpan(active) ? enclosing.inner : active;
  }
}

/** An error's message may name a cell, so only its code is kept. */
function finish(span: Span, { outcome }: TelemetryEvent & { kind: "stage" }, endMs: number | undefined): void {
  if (outcome !== "ok") span.setAttribute("error.type", outcome).setStatus({ code: SpanStatusCode.ERROR });
  span.end(endMs);
}
