import type { protos } from "@google-cloud/bigtable";
import type { Answers, Revision } from "../contract.js";
import type { Write } from "../remote/batch.js";
import { newRevision } from "../remote/revision.js";
import { onOneCluster } from "./cluster.js";
import { clockKeyOf, columns, counterKeyOf, familyName, recordCells, revisionOnly, rowKeyOf } from "./layout.js";
import { recheckPin } from "./pin.js";
import type { Table } from "./table.js";

export async function write(table: Table, namespace: string, write: Write): Promise<Answers[Write["kind"]]> {
  const { data, target } = table;
  const row = { ...target, rowKey: rowKeyOf(namespace, write) };
  const check = async (branches: object): Promise<boolean> => {
    const [reply] = await onOneCluster(table, (options) => data.checkAndMutateRow({ ...row, ...branches }, options));
    return reply.predicateMatched === true;
  };
  if (write.kind === "remove") {
    return check({ predicateFilter: hasRevision(write.expected), trueMutations: [{ deleteFromRow: {} }] });
  }
  const revision = newRevision();
  const mutations = recordCells(revision, write.value);
  if (write.kind === "put") {
    await onOneCluster(table, (options) => data.mutateRow({ ...row, mutations }, options));
    return revision;
  }
  const applied =
    write.expected === undefined
      ? !(await check({ predicateFilter: revisionOnly, falseMutations: mutations }))
      : await check({ predicateFilter: hasRevision(write.expected), trueMutations: mutations });
  return applied ? revision : undefined;
}

function hasRevision(revision: Revision): object {
  const bytes = Buffer.from(revision);
  return {
    chain: { filters: [revisionOnly, { valueRangeFilter: { startValueClosed: bytes, endValueClosed: bytes } }] },
  };
}

export async function increment(table: Table, namespace: string, amount: number): Promise<number> {
  await recheckPin(table, namespace);
  const { value } = await addTo(table, counterKeyOf(namespace), amount);
  return Number((value as Buffer).readBigInt64BE());
}

/** A sum gets the server's time, or its last version's if that is later. So that goes first, and none pile up. */
export async function time(table: Table, namespace: string): Promise<number> {
  const rowKey = clockKeyOf(namespace);
  const request = { ...table.target, rowKey, mutations: [{ deleteFromRow: {} }] };
  await onOneCluster(table, (options) => table.data.mutateRow(request, options));
  const { timestampMicros } = await addTo(table, rowKey, 1);
  return Math.floor(Number(timestampMicros) / 1000);
}

type Cell = protos.google.bigtable.v2.ICell;

async function addTo(table: Table, rowKey: Buffer, amount: number): Promise<Cell> {
  const rules = [{ familyName, columnQualifier: Buffer.from(columns.counter), incrementAmount: amount }];
  const request = { ...table.target, rowKey, rules };
  const [{ row }] = await onOneCluster(table, (options) => table.data.readModifyWriteRow(request, options));
  return row?.families?.[0]?.columns?.[0]?.cells?.[0] as Cell;
}
