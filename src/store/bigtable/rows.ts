import type { protos } from "@google-cloud/bigtable";
import { ignore } from "../../base/errors.js";
import type { StoredRecord } from "../contract.js";
import { watchCluster } from "./cluster.js";
import { columns } from "./layout.js";
import { once, type Table } from "./table.js";

export type Query = protos.google.bigtable.v2.IReadRowsRequest;
type Chunk = protos.google.bigtable.v2.ReadRowsResponse.ICellChunk;

export interface Row extends StoredRecord {
  readonly rowKey: Buffer;
  cell(column: string): Buffer;
}

/** `FeatureFlags { reverse_scans: true }`. Without it the service refuses a reversed read. */
const reverseScansFlag = Buffer.from([0x08, 0x01]).toString("base64");

/** Streams the rows of one read, and cancels the rest when the caller has enough. */
export async function* readRows(table: Table, query: Query): AsyncGenerator<Row> {
  const { otherArgs, check } = watchCluster(table);
  const stream = table.data.readRows(
    { ...table.target, ...query },
    {
      ...once(),
      retryRequestOptions: { noResponseRetries: 0 },
      otherArgs: { ...otherArgs, headers: { "bigtable-features": reverseScansFlag } },
    },
  );
  let chunks: Chunk[] = [];
  try {
    for await (const response of stream.on("error", ignore)) {
      for (const chunk of response.chunks as Chunk[]) {
        // The server takes back a row that changed while it was being sent.
        if (chunk.resetRow) chunks = [];
        else chunks.push(chunk);
        if (chunk.commitRow) yield rowOf(chunks.splice(0));
      }
    }
  } finally {
    stream.cancel();
    check();
  }
  if (chunks.length > 0) throw new Error("Bigtable ended a read in the middle of a row");
}

/** Only a row's first chunk has its key, and only a cell's first chunk has its column. */
function rowOf(chunks: Chunk[]): Row {
  const cells = new Map<string, Buffer[]>();
  let parts: Buffer[] = [];
  for (const { qualifier, value } of chunks) {
    if (qualifier) {
      parts = [];
      cells.set(String(qualifier.value), parts);
    }
    if (value?.length) parts.push(value as Buffer);
  }
  const cell = (column: string): Buffer => Buffer.concat(cells.get(column) ?? []);
  return {
    rowKey: chunks[0]?.rowKey as Buffer,
    revision: String(cell(columns.revision)),
    value: cell(columns.value),
    cell,
  };
}
