import type { ClientView } from "../src/ui/wire.js";
import { badge, type Child, element, grid, note } from "./dom.js";
import { rate, whole } from "./format.js";

export function clientTable(clients: ClientView[]): Child {
  if (clients.length === 0) return note("No client is writing. One shows here within a second or two of a commit.");
  return grid(
    ["client", "commits/s", "conflicts/s", "observer runs/s", "commits", "conflicts", "locks recovered"],
    clients.map((client) => [
      element("span", "", element("code", "", client.name), " ", client.isThisProcess && badge("", "this process")),
      ...[client.commitsPerSecond, client.conflictsPerSecond, client.observerRunsPerSecond].map(rate),
      ...[client.commits, client.conflicts, client.recoveredLocks].map(whole),
    ]),
  );
}
