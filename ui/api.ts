import type { Query } from "../src/ui/wire.js";
import { showProblem } from "./problems.js";

const pollMs = 500;
/** Aborts when an action has changed something, which outdates the polls that are under way. */
let unchanged = new AbortController();

export function searchOf(query: Query): URLSearchParams {
  return new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
}

async function call<Answer>(method: string, path: string, query: Query, signal: AbortSignal | null): Promise<Answer> {
  const response = await fetch(`api/${path}?${searchOf(query)}`, { method, signal }).catch(() => {
    throw new Error("The dashboard's server does not answer.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function get<Answer>(path: string, query: Query = {}, signal: AbortSignal | null = null): Promise<Answer> {
  return call("GET", path, query, signal);
}

export async function post<Answer>(path: string, query: Query = {}): Promise<Answer> {
  const answer = await call<Answer>("POST", path, query, null);
  showProblem("action", undefined);
  unchanged.abort();
  unchanged = new AbortController();
  return answer;
}

export function pause(delayMs: number, signal?: AbortSignal): Promise<unknown> {
  return new Promise<void>((resolve) => {
    const end = (): void => {
      signal?.removeEventListener("abort", end);
      resolve();
    };
    setTimeout(end, signal?.aborted ? 0 : delayMs);
    signal?.addEventListener("abort", end);
  });
}

/** Polls until `signal` aborts. The server rests a demonstration that no page asks for, so a hidden page does not. */
export async function watch<Answer extends { problem: string | undefined }>(
  path: string,
  signal: AbortSignal,
  render: (answer: Answer) => void,
): Promise<void> {
  while (!signal.aborted) {
    const outdated = AbortSignal.any([signal, unchanged.signal]);
    try {
      const answer = document.hidden ? undefined : await get<Answer>(path);
      if (answer && !outdated.aborted) {
        render(answer);
        showProblem("view", answer.problem);
      }
    } catch (error) {
      if (!outdated.aborted) showProblem("view", (error as Error).message);
    }
    await pause(pollMs, outdated);
  }
}
