import { context, createContextKey, type Span, SpanKind, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import { type Enclosure, outcomeOfError, type Stage, type StageOutcome, type TelemetryEvent } from "../io/telemetry.js";
import { attributesOf } from "./attributes.js";

/** Set inside a transaction or an observer's run, which starts again after these outcomes. */
const rerunsKey = createContextKey("percolator-kv reruns");
const rerunOutcomes: readonly StageOutcome[] = ["CONFLICT", "SNAPSHOT_TOO_OLD"];

/** Makes a transaction or an observer's run the active span of its stages, and of the user's code inside it. */
export function encloseInSpan(tracer: Tracer, enclosure: Enclosure): void {
  const { stage, start } = enclosure;
  // A worker outlives the span in which it was started, whose trace would otherwise grow without end.
  const options = { kind: SpanKind.CLIENT, attributes: attributesOf(enclosure), root: stage === "observer" };
  enclosure.start = () =>
    tracer.startActiveSpan(nameOf(enclosure), options, context.active().setValue(rerunsKey, true), (span) => {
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
  const attributes = attributesOf({ ...event, outcome: "ok" });
  const span = tracer.startSpan(nameOf(event), {
    kind: SpanKind.CLIENT,
    attributes,
    startTime: endMs - event.durationMs,
  });
  // If no rerun succeeds, the enclosing span shows the error.
  const isHandled = rerunOutcomes.includes(event.outcome) && context.active().getValue(rerunsKey) === true;
  if (isHandled) span.setAttribute("percolator.attempt.outcome", event.outcome).end(endMs);
  else finish(span, event.outcome, endMs);
}

/** The conventions' `{operation} {target}`. */
function nameOf({ stage, namespace }: { stage: Stage; namespace: string }): string {
  return `${stage} ${namespace}`;
}

/** An error's message may name a cell, so only its code is kept. */
function finish(span: Span, outcome: StageOutcome, endMs?: number): void {
  if (outcome !== "ok") span.setAttribute("error.type", outcome).setStatus({ code: SpanStatusCode.ERROR });
  span.end(endMs);
}
