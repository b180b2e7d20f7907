import { byId } from "./dom.js";

type Query = Record<string, string | number>;

const pollMs = 500;

export async function call<Answer>(method: "GET" | "POST", path: string, query: Query = {}): Promise<Answer> {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const response = await fetch(`api/${path}?${search}`, { method }).catch(() => {
    throw new Error("The dashboard's server does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function showProblem(message: string | undefined): void {
  const banner = byId("problem");
  if (banner.textContent !== (message ?? "")) banner.textContent = message ?? "";
}

/** Polls until `signal` aborts. The server stops a demonstration that no page asks for, so a hidden page does not. */
export async function watch<Answer extends { problem: string | undefined }>(
  path: string,
  signal: AbortSignal,
  render: (answer: Answer) => void,
): Promise<void> {
  for (; !signal.aborted; await new Promise((resolve) => setTimeout(resolve, pollMs))) {
    if (document.hidden) continue;
    try {
      const answer = await call<Answer>("GET", path);
      if (signal.aborted) return;
      render(answer);
      showProblem(answer.problem);
    } catch (error) {
      showProblem((error as Error).message);
    }
  }
}
