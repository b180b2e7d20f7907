// Clusters replicate asynchronously, so clients on two of them can both win one conditional write.
import { PercolatorError } from "../../base/errors.js";
import { performance } from "../../base/unfaked.js";
import { newRevision } from "../remote/revision.js";
import { onOneCluster } from "./cluster.js";
import { pinKeyOf, recordCells } from "./layout.js";
import { readRows } from "./rows.js";
import { cbtCommand, type Table } from "./table.js";

const recheckMs = 5000;

/** Ties the namespace to the cluster that has answered this store, unless it is tied to one already. */
export async function pinCluster(table: Table, namespace: string): Promise<void> {
  const { data, target, cluster } = table;
  if (cluster === undefined) return;
  const falseMutations = recordCells(newRevision(), Buffer.from(cluster));
  const request = { ...target, rowKey: pinKeyOf(namespace), falseMutations };
  await onOneCluster(table, (options) => data.checkAndMutateRow(request, options));
  await checkPin(table, namespace);
}

/** Two first clients may each pin their own cluster. Replication keeps one pin, and the other client must stop. */
export async function recheckPin(table: Table, namespace: string): Promise<void> {
  if (performance.now() > (table.pinsDueMs.get(namespace) ?? Infinity)) await checkPin(table, namespace);
}

async function checkPin(table: Table, namespace: string): Promise<void> {
  const rowKey = pinKeyOf(namespace);
  for await (const { value } of readRows(table, { rows: { rowKeys: [rowKey] } })) {
    if (String(value) === table.cluster) continue;
    throw new PercolatorError(
      "STORE_UNSAFE",
      `The namespace "${namespace}" lives on the Bigtable cluster "${value}", but this client reaches ` +
        `"${table.cluster}". Use an app profile that routes to "${value}". To move it, stop every client, let ` +
        `replication catch up, and run: ${cbtCommand(table, "deleterow")} '${rowKey}'`,
    );
  }
  table.pinsDueMs.set(namespace, performance.now() + recheckMs);
}
