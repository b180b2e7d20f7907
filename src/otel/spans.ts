import { context, type Span, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import { type Enclosure, outcomeOfError, type StageOutcome, type TelemetryEvent } from "../client/telemetry.js";
import { attributesOf } from "./attributes.js";

/** Makes a transaction or an observer's run the active span of its stages, and of the user's code inside it. */
export function encloseInSpan(tracer: Tracer, enclosure: Enclosure): void {
  const { stage, start } = enclosure;
  // A worker outlives the span in which it was started, whose trace would otherwise grow without end.
  const options = { attributes: attributesOf(enclosure), root: stage === "observer" };
  enclosure.start = () =>
    tracer.startActiveSpan(`percolator ${stage}`, options, (span) => {
      const work = start();
      work.then(
        () => finish(span, "ok"),
        (error) => finish(span, outcomeOfError(error)),
      );
      return work;
    });
}

/** Records a stage that has just ended. Its event arrives in the async context in which it began. */
export function recordSpan(tracer: Tracer, event: TelemetryEvent & { kind: "stage" }): void {
  if (event.stage === "transaction" || event.stage === "observer") return;
  // With no parent, each read of a snapshot would be a trace of its own.
  if (!trace.getSpan(context.active())) return;
  const endMs = Date.now();
  const options = { attributes: attributesOf(event), startTime: endMs - event.durationMs };
  finish(tracer.startSpan(`percolator ${event.stage}`, options), event.outcome, endMs);
}

/** An error's message may name a cell, so only its code is kept. */
function finish(span: Span, outcome: StageOutcome, endMs?: number): void {
  if (outcome !== "ok") span.setAttribute("error.type", outcome).setStatus({ code: SpanStatusCode.ERROR });
  span.end(endMs);
}
