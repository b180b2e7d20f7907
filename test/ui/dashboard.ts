import { type DashboardOptions, startDashboard } from "percolator-kv/ui";
import { onTestFinished } from "vitest";

/** A dashboard that closes with the test, and calls to it. */
export async function testDashboard(options?: DashboardOptions) {
  const dashboard = await startDashboard(options);
  onTestFinished(() => dashboard.close());
  const call = async (method: string, path: string) => {
    const response = await fetch(`${dashboard.url}api/${path}`, { method });
    if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
    return response.json();
  };
  return { ...dashboard, get: (path: string) => call("GET", path), post: (path: string) => call("POST", path) };
}
