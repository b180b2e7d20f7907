import { invalid } from "../base/errors.js";
import type { Store } from "./contract.js";
import { memoryStore } from "./memory/index.js";

type Adapter = (url: string) => Promise<Store>;

const valkey: Adapter = async (url) => (await import("./valkey/index.js")).valkeyStore(url);
const mongodb: Adapter = async (url) => (await import("./mongodb/index.js")).mongodbStore(url);
const postgres: Adapter = async (url) => (await import("./postgres/index.js")).postgresStore(url);
const adapters = new Map<string, Adapter>([
  ["valkey", valkey],
  ["valkeys", valkey],
  ["redis", valkey],
  ["rediss", valkey],
  ["mongodb", mongodb],
  ["mongodb+srv", mongodb],
  ["postgres", postgres],
  ["postgresql", postgres],
  ["bigtable", async (url) => (await import("./bigtable/index.js")).bigtableStore(url)],
  ["dynamodb", async (url) => (await import("./dynamodb/index.js")).dynamodbStore(url)],
]);

/** The options of `open` that a URL may carry. */
export interface UrlOptions {
  durability?: string | undefined;
  namespace?: string | undefined;
}

/** The store that a folder name or URL stands for. No message quotes the target, which may hold a password. */
export async function storeFromTarget(target: string): Promise<{ store: Store; options: UrlOptions }> {
  if (target === "memory:") return { store: memoryStore(), options: {} };
  if (isFolder(target)) return { store: (await import("./embedded/index.js")).embeddedStore(target), options: {} };

  const scheme = /^([a-z][a-z\d+.-]*):\/\//i.exec(target)?.[1]?.toLowerCase();
  const adapter = adapters.get(scheme ?? "");
  if (!scheme || !adapter) {
    const known = [...adapters.keys()].map((name) => `${name}://`).join(", ");
    const fault = scheme ? `The scheme ${scheme}:// is not supported` : "The target is neither a folder nor a URL";
    throw invalid(`${fault}. Use a folder such as "./data", "memory:", or one of ${known}`);
  }
  const { url, options } = takeOptions(scheme + target.slice(scheme.length));
  return { store: await adapter(url), options };
}

/** Not blank, and no scheme (one letter is a Windows drive). Unless it starts as a path does, no mistyped address either. */
function isFolder(target: string): boolean {
  if (/^\s*$|^\s*[a-z][a-z\d+.-]+:|:\/\//i.test(target)) return false;
  const address = /^[^/\\]*:\d+([,/]|$)|:[^/\\]*@|\b(host|server|dbname|password)\s*=/i;
  return /^(\.*|[a-z]:)[/\\]/i.test(target) || !address.test(target);
}

/** Works on the text, since a MongoDB URL with several hosts is not one that `URL` parses. */
function takeOptions(target: string): { url: string; options: UrlOptions } {
  const [base = "", query = ""] = target.split(/\?(.*)/s);
  const options: UrlOptions = {};
  const others = query.split("&").filter((pair) => {
    const [[name, value] = []] = new URLSearchParams(pair);
    if (name !== "durability" && name !== "namespace") return pair !== "";
    options[name] = value;
    return false;
  });
  return { url: others.length > 0 ? `${base}?${others.join("&")}` : base, options };
}
