import { PercolatorError } from "../../base/errors.js";
import { once, type Table } from "./table.js";

/** The header or trailer in which a reply names its cluster, as a `ResponseParams`. An emulator sends none. */
const locationKey = "x-goog-ext-425905942-bin";

interface Metadata {
  get(key: string): Buffer[];
}

interface Listener {
  onReceiveMetadata(headers: Metadata): void;
  onReceiveStatus(status: { metadata: Metadata }): void;
}

interface Call {
  start(metadata: Metadata, listener: Listener): void;
}

/** Runs one request, and fails it if another cluster answered than before. */
export async function onOneCluster<T>(
  table: Table,
  send: (options: object) => Promise<T>,
  timeoutMs?: number,
): Promise<T> {
  const { otherArgs, check } = watchCluster(table);
  const reply = await send({ ...once(timeoutMs), otherArgs });
  check();
  return reply;
}

/** The driver shows a reply's metadata only to a gRPC interceptor. Call `check` once the reply has ended. */
export function watchCluster(table: Table) {
  let location: Buffer | undefined;
  const interceptor = (options: object, nextCall: (options: object) => Call): Call => {
    const call = nextCall(options);
    const start = call.start.bind(call);
    call.start = (metadata, listener) =>
      start(metadata, {
        ...listener,
        onReceiveMetadata(headers) {
          location ??= headers.get(locationKey)[0];
          listener.onReceiveMetadata(headers);
        },
        onReceiveStatus(status) {
          location ??= status.metadata.get(locationKey)[0];
          listener.onReceiveStatus(status);
        },
      });
    return call;
  };
  const check = (): void => {
    const cluster = location && clusterIn(location);
    if (!cluster) return;
    table.cluster ??= cluster;
    if (cluster === table.cluster) return;
    throw new PercolatorError(
      "STORE_UNSAFE",
      `Bigtable now answers from the cluster "${cluster}", which may lack writes made to "${table.cluster}". ` +
        `Route the app profile "${table.target.appProfileId ?? "default"}" back to "${table.cluster}".`,
    );
  };
  return { otherArgs: { options: { interceptors: [interceptor] } }, check };
}

/** The driver exports no decoder. The message starts with the zone, and then the cluster, each under 128 bytes. */
function clusterIn(params: Buffer): string | undefined {
  const [zoneTag, clusterTag] = [0x0a, 0x12];
  const at = params[0] === zoneTag ? 2 + (params[1] ?? 0) : 0;
  return params[at] === clusterTag ? params.toString("utf8", at + 2, at + 2 + (params[at + 1] ?? 0)) : undefined;
}
