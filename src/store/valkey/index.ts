import type { ConnectionOptions } from "node:tls";
import { ignore, invalid } from "../../base/errors.js";
import { performance, sleep } from "../../base/unfaked.js";
import type { ConnectOptions, OptionalOperation, ServerAddress, Store } from "../contract.js";
import { Batch, type Namespace } from "./batch.js";
import { borrowedDialer, type ValkeyClient } from "./borrowed-dialer.js";
import { type Dialer, silenceMs } from "./connection.js";
import { closed, isStarting } from "./failure.js";
import { type Bucket, defaultBucketCount, isBucketCount, layoutKeyOf, openLayout } from "./layout.js";
import { ownDialer } from "./own-dialer.js";
import { Router } from "./router.js";
import { parseUrl } from "./url.js";

export type { ValkeyClient };

export interface ValkeyOptions {
  /** For a `valkeys://` or `rediss://` URL: options of `tls.connect`, such as `ca`, `cert` and `key`. */
  readonly tls?: ConnectionOptions;
  /**
   * How many buckets a new namespace gets, from 1 to 1,024; an existing one keeps its own. A bucket lives on one
   * shard. The default is 1 on a single server, and on a cluster 4 for each shard but at least 12.
   */
  readonly buckets?: number;
}

/**
 * A store on Valkey or Redis, single or Cluster. It takes the URL of any node, or a connected client or cluster
 * client of the `redis` package, which it never closes.
 */
export function valkeyStore(target: string | ValkeyClient, options: ValkeyOptions = {}): Store {
  const endpoint = typeof target === "string" ? parseUrl(target, options.tls) : undefined;
  const bucketCount = options.buckets ?? endpoint?.buckets;
  if (bucketCount !== undefined && !isBucketCount(bucketCount)) throw invalid("buckets must be from 1 to 1,024.");
  if (options.tls && !endpoint) throw invalid("The tls option is for a URL. A client has its own TLS settings.");
  const dialer = async (): Promise<Dialer> => (endpoint ? ownDialer(endpoint) : borrowedDialer(target as ValkeyClient));
  const namespaces = new Map<string, Namespace>();
  let routing: Promise<Router> | undefined;

  return {
    async connect(wanted) {
      routing ??= dialer().then((made) => new Router(made));
      const router = await routing.catch((error) => {
        routing = undefined;
        throw error;
      });
      const buckets = await openWhenServing(router, wanted, bucketCount);
      const ordered = buckets.length === 1;
      const optional: OptionalOperation["kind"][] = ["count", "time"];
      const mayAskTime = await router.allows((buckets[0] as Bucket).slot, ["TIME"]);
      if (ordered) optional.push("atomic");
      // Batches do not say which `open` they are from, so the stricter one decides.
      const durability = namespaces.get(wanted.namespace)?.durability === "verify" ? "verify" : wanted.durability;
      namespaces.set(wanted.namespace, { router, buckets, durability, mayAskTime });
      return { maxKeyBytes: 16_384, ordered, optional, server: serverOf(router.seed) };
    },
    async run(name, operations) {
      const namespace = namespaces.get(name);
      if (!namespace) throw routing ? invalid(`The namespace "${name}" is not connected.`) : closed();
      return new Batch(namespace, operations).run();
    },
    async close() {
      const closing = routing;
      routing = undefined;
      namespaces.clear();
      await closing?.then((router) => router.close(), ignore);
    },
  };
}

/** A seed is `host:port`, or the path of a socket. */
function serverOf(seed: string): ServerAddress {
  const [, address = seed, port] = /^(.*):(\d+)$/.exec(seed) ?? [];
  return { address, port: port === undefined ? undefined : Number(port) };
}

/** Waits a few seconds for a server that is still loading or first saving its data, or a cluster that is still forming. */
async function openWhenServing(router: Router, options: ConnectOptions, bucketCount?: number): Promise<Bucket[]> {
  const deadlineMs = performance.now() + silenceMs;
  for (;;) {
    try {
      const primaries = await router.survey(layoutKeyOf(router, options.namespace), options);
      return await openLayout(router, options, bucketCount ?? defaultBucketCount(primaries));
    } catch (error) {
      if (!isStarting(error) || performance.now() > deadlineMs) throw error;
      await sleep(100);
    }
  }
}
