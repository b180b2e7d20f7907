import { ignore, invalid } from "../base/errors.js";
import { type Runtime, systemRuntime } from "../base/runtime.js";
import { quote } from "../encoding/cell.js";
import { sweeperOf } from "../expiry/sweeper.js";
import { Collector, setRetention } from "../gc/collector.js";
import { warnOnce } from "../io/background-errors.js";
import { storeFailure } from "../io/batcher.js";
import { Client } from "../io/client.js";
import { Session } from "../io/session.js";
import { defaultTuning, type Tuning } from "../io/tuning.js";
import { joinStores } from "../placement/place.js";
import type { Store } from "../store/contract.js";
import type { UrlOptions } from "../store/from-target.js";
import type { TransactionOptions } from "../transaction/options.js";
import { atLeast, checkOptions, defaultSettings, oneOf, withOptions } from "../transaction/options.js";
import { Database } from "./database.js";
import { join } from "./join.js";
import { tryOptionalOperations } from "./probe.js";
import { checkedSettings, Targets } from "./targets.js";

/** The transaction options among these are the defaults for every transaction. */
export interface OpenOptions extends TransactionOptions {
  /** Keeps this database apart from all else on the server. Default `"percolator"`. */
  namespace?: string | undefined;
  /** `"verify"`, the default, refuses a server that can lose an acknowledged write. */
  durability?: "verify" | "trust" | undefined;
  /** When false, a database that does not exist yet is refused instead of created. */
  create?: boolean | undefined;
  /** How long the locks of a client that has stopped hold up writers. Default 3,000. */
  lockTtlMs?: number | undefined;
  /**
   * Sets how long the store keeps history, for all its clients. Without it the store's retention stands, which is ten
   * minutes at first. `Infinity` changes nothing, and this client then collects only in `db.gc`.
   */
  retentionMs?: number | undefined;
  /** Hears of errors in the background, none of which is ever thrown. By default each kind gives one process warning. */
  onError?: ((error: Error) => void) | undefined;
  /**
   * Keeps the named tables on other stores, and with `"*"` all the other tables. Every client gives the same ones.
   * A table can be added while it holds no data.
   */
  place?: Readonly<Record<string, string | Store>> | undefined;
  /**
   * May refuse the database before a new table is placed, which is for good.
   * @internal
   */
  beforePlacing?: ((client: Client) => Promise<void>) | undefined;
  /** @internal */
  runtime?: Runtime;
  /** @internal */
  tuning?: Partial<Tuning>;
}

const openOptions = ["namespace", "durability", "create", "lockTtlMs", "retentionMs", "onError", "place"];
/** A store that fails its first calls for this long is reported as unavailable. */
const openTimeoutMs = 4000;

/** Opens a folder, `"memory:"`, a URL or a `Store`. */
export async function open(target: string | Store, options: OpenOptions = {}): Promise<Database> {
  checkOptions(options, [...openOptions, ...Object.keys(defaultSettings)], ["beforePlacing", "runtime", "tuning"]);
  const targets = new Targets();
  try {
    return await openWith(targets, target, options);
  } catch (error) {
    await targets.close().catch(ignore);
    throw error;
  }
}

async function openWith(targets: Targets, home: string | Store, options: OpenOptions): Promise<Database> {
  const { store, options: fromUrl } = await targets.storeOf(home);
  const { isolation, commit, timeoutMs, maxAttempts, signal, runtime = systemRuntime } = options;
  const defaults = withOptions(defaultSettings, { isolation, commit, timeoutMs, maxAttempts, signal });
  const { namespace, durability } = checkedSettings({
    namespace: agreed("namespace", options, fromUrl),
    durability: agreed("durability", options, fromUrl),
  });
  const create = oneOf("create", options.create ?? true, [true, false]);
  const lockTtlMs = Math.ceil(atLeast("lockTtlMs", options.lockTtlMs ?? 3000, 1));
  if (!Number.isSafeInteger(lockTtlMs)) throw invalid("lockTtlMs must be finite, or a dead client's locks never go.");
  const { retentionMs } = options;
  if (retentionMs !== undefined) atLeast("retentionMs", retentionMs, 0);
  const { onError = warnOnce() } = options;
  if (typeof onError !== "function") throw invalid("onError must be a function.");
  const { place = {} } = options;
  const places = await targets.placesOf(place, { namespace, durability });
  const [fleeting] = Object.entries(place).find(([, target]) => target === "memory:") ?? [];
  if (fleeting !== undefined && typeof home === "string" && home !== "memory:")
    throw invalid(
      `Table ${quote(fleeting)} cannot be placed on "memory:", since the database would never open again once that is gone.`,
    );

  const traits = await store.connect({ namespace, durability, create }).catch((error) => {
    throw storeFailure(error);
  });
  const client = new Client(store, traits, {
    namespace,
    durability,
    lockTtlMs,
    runtime,
    onError,
    tuning: { ...defaultTuning, ...options.tuning },
  });
  try {
    const session = new Session(client, { timeoutMs: openTimeoutMs });
    await join(session, namespace, create);
    // A store that the user made may be a wrapper.
    if (store === home) await tryOptionalOperations(session, traits);
    if (places.size > 0 || client.control.latest.catalogueId)
      await joinStores(session, places, create, options.beforePlacing);
    if (retentionMs !== undefined && retentionMs !== Infinity) await setRetention(session, retentionMs);
  } catch (error) {
    client.stop(storeFailure(error));
    throw error;
  }
  const collector = new Collector(client);
  if (retentionMs !== Infinity) collector.start();
  sweeperOf(client).start(retentionMs !== Infinity);
  return new Database(client, defaults, collector, () => targets.close());
}

function agreed(name: keyof UrlOptions, options: OpenOptions, fromUrl: UrlOptions): string | undefined {
  const [given, inUrl] = [options[name], fromUrl[name]];
  if (given === undefined || inUrl === undefined || given === inUrl) return given ?? inUrl;
  throw invalid(`The URL says ${name}=${inUrl}, but the options say "${given}".`);
}
