import { createRequire } from "node:module";
import { promisify } from "node:util";

const require = createRequire(import.meta.url);
const { ResponseParams } = require("@google-cloud/bigtable/build/protos/protos.js").google.bigtable.v2;
const { grpc } = createRequire(require.resolve("@google-cloud/bigtable"))("google-gax");

const same = (bytes: Buffer) => bytes;
const paths = [
  ...["ReadRows", "MutateRow", "CheckAndMutateRow", "ReadModifyWriteRow"].map((name) => `v2.Bigtable/${name}`),
  ...["GetTable", "CreateTable"].map((name) => `admin.v2.BigtableTableAdmin/${name}`),
].map((path) => `/google.bigtable.${path}`);

/** A proxy in front of the emulator that names a cluster in its replies, as the service does. `id` may be changed. */
export async function startBigtableCluster(emulatorHost: string, id: string, place: "headers" | "trailers") {
  const emulator = new grpc.Client(emulatorHost, grpc.credentials.createInsecure());
  const server = new grpc.Server();
  const relay = (path: string) => async (call) => {
    const location = new grpc.Metadata();
    const params = ResponseParams.encode({ zoneId: "us-east1-b", clusterId: cluster.id, afeId: 300 }).finish();
    location.set("x-goog-ext-425905942-bin", Buffer.from(params));
    if (place === "headers") call.sendMetadata(location);
    try {
      // On the wire, a single reply is a stream of one.
      for await (const reply of emulator.makeServerStreamRequest(path, same, same, call.request)) call.write(reply);
      call.end(place === "trailers" ? location : undefined);
    } catch (error) {
      call.emit("error", error);
    }
  };
  for (const path of paths) server.register(path, relay(path), same, same, "serverStream");
  const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  const cluster = {
    id,
    host: `127.0.0.1:${port}`,
    stop() {
      server.forceShutdown();
      emulator.close();
    },
  };
  return cluster;
}
