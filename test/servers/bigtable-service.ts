import { createRequire } from "node:module";
import { promisify } from "node:util";
import { trappedHooks } from "../hazards/traps.js";

const require = createRequire(import.meta.url);
const { v2, admin } = require("@google-cloud/bigtable/build/protos/protos.js").google.bigtable;
// The copy of gRPC that the driver uses.
const { grpc } = createRequire(require.resolve("@google-cloud/bigtable"))("google-gax");

export function status(name: string, details = name) {
  return Object.assign(new Error(details), { code: grpc.status[name], details });
}

function method(path: string, Request, Response, responseStream = false) {
  const encoder = (Type) => (message: object) => Buffer.from(Type.encode(message).finish());
  return {
    path,
    requestStream: false,
    responseStream,
    requestSerialize: encoder(Request),
    requestDeserialize: (bytes: Buffer) => Request.decode(bytes),
    responseSerialize: encoder(Response),
    responseDeserialize: (bytes: Buffer) => Response.decode(bytes),
  };
}

const methods = Object.fromEntries([
  ...["ReadRows", "MutateRow", "CheckAndMutateRow", "ReadModifyWriteRow"].map((name) => [
    name,
    method(`/google.bigtable.v2.Bigtable/${name}`, v2[`${name}Request`], v2[`${name}Response`], name === "ReadRows"),
  ]),
  ...["GetTable", "CreateTable", "ModifyColumnFamilies"].map((name) => [
    name,
    method(`/google.bigtable.admin.v2.BigtableTableAdmin/${name}`, admin.v2[`${name}Request`], admin.v2.Table),
  ]),
]);

/** Refuses what the service refuses. */
function checkRead(request, metadata) {
  if (v2.ReadRowsRequest.encode(request).len > 512 * 1024) throw status("INVALID_ARGUMENT", "request too large");
  const flags = v2.FeatureFlags.decode(Buffer.from(metadata.get("bigtable-features")[0] ?? "", "base64"));
  if (request.reversed && !flags.reverseScans) throw status("UNIMPLEMENTED", "the client has no reverse scans");
  for (const { startKeyClosed, endKeyOpen } of request.rows.rowRanges) {
    if (Buffer.compare(startKeyClosed, endKeyOpen) >= 0) throw status("INVALID_ARGUMENT", "empty range");
    if (Math.max(startKeyClosed.length, endKeyOpen.length) > 4096) throw status("INVALID_ARGUMENT", "key too long");
  }
}

/** A row as the service may send it: a false start that is taken back, then each cell in two pieces. */
function inPieces(cells) {
  const pieces = cells.flatMap(({ rowKey, familyName, qualifier, value }, at) => {
    const half = value.length >> 1;
    return [
      { ...(at === 0 && { rowKey, familyName }), qualifier, value: value.subarray(0, half), valueSize: value.length },
      { value: value.subarray(half), ...(at === cells.length - 1 && { commitRow: true }) },
    ];
  });
  const falseStart = { ...pieces[0], qualifier: { value: Buffer.from("v") }, value: Buffer.from("stale") };
  return [{ chunks: [falseStart, { resetRow: true }, pieces[0]] }, { chunks: pieces.slice(1) }];
}

/**
 * A proxy that adds to the emulator what the service is documented to do: reversed reads, rows in pieces, and limits.
 * A hook takes the place of a method. It gets the usual reply as a function; for a read, that is a list of messages.
 */
export async function startBigtableService(emulatorHost: string) {
  const Client = grpc.makeGenericClientConstructor(methods, "Bigtable");
  const emulator = new Client(emulatorHost, grpc.credentials.createInsecure());
  const hooks = trappedHooks<[reply: () => Promise<unknown>], Promise<unknown>>();
  const requests: { name: string; request: object }[] = [];

  async function usualReply(name: string, { request, metadata }) {
    if (name !== "ReadRows") return promisify(emulator[name]).call(emulator, request);
    checkRead(request, metadata);
    const messages = await emulator.ReadRows({ ...request, rowsLimit: 0, reversed: false }).toArray();
    // The emulator sends an empty message for a row that was emptied during the read.
    const rows = messages.filter(({ chunks }) => chunks.length > 0);
    if (request.reversed) rows.reverse();
    return rows.slice(0, Number(request.rowsLimit) || undefined).flatMap(({ chunks }) => inPieces(chunks));
  }

  const serve = (name: string) => async (call, callback) => {
    requests.push({ name, request: call.request });
    try {
      const reply = await (hooks[name] ?? ((usual) => usual()))(() => usualReply(name, call));
      if (callback) return callback(null, reply);
      for await (const message of reply) call.write(message);
      call.end();
    } catch (error) {
      if (callback) callback(error);
      else call.emit("error", error);
    }
  };
  const server = new grpc.Server();
  server.addService(methods, Object.fromEntries(Object.keys(methods).map((name) => [name, serve(name)])));
  const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  return {
    host: `127.0.0.1:${port}`,
    hooks,
    requests,
    /** Reads past the proxy and the adapter. */
    emulator,
    stop() {
      server.forceShutdown();
      emulator.close();
    },
  };
}
