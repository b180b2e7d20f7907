import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import { invalid, messageOf } from "../../base/errors.js";

/** What a URL says. */
export interface Endpoint {
  readonly host: string;
  readonly port: number;
  readonly username: string | undefined;
  readonly password: string;
  readonly database: number;
  readonly tls: ConnectionOptions | undefined;
  readonly buckets: number | undefined;
}

const tlsFiles = ["ca", "cert", "key"];
const form = "valkey[s]://[user][:password]@host[:port][/database], with special characters percent-encoded";

/** No error repeats any part of the URL: in a malformed one, the password can be anywhere. */
export function parseUrl(text: string, tls: ConnectionOptions | undefined): Endpoint {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url?.hostname || url.hash || !/^(valkey|redis)s?:$/.test(url.protocol) || !/^(\/\d{0,5})?$/.test(url.pathname)) {
    throw invalid(`A Valkey or Redis URL has the form ${form}.`);
  }
  const query = url.searchParams;
  if ([...query.keys()].some((name) => name !== "buckets" && !tlsFiles.includes(name))) {
    throw invalid("A Valkey or Redis URL takes only ca, cert, key and buckets; `open` adds namespace and durability.");
  }
  const secure = url.protocol === "valkeys:" || url.protocol === "rediss:";
  const files = tlsFiles.filter((name) => query.has(name));
  if (!secure && (tls || files.length > 0)) throw invalid("TLS settings need a valkeys:// or rediss:// URL.");
  return {
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || 6379),
    username: decode(url.username) || undefined,
    password: decode(url.password),
    database: Number(url.pathname.slice(1)),
    tls: secure ? { ...Object.fromEntries(files.map((name) => [name, readFile(query, name)])), ...tls } : undefined,
    buckets: query.has("buckets") ? Number(query.get("buckets")) : undefined,
  };
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw invalid("The user or password in the URL holds a stray %. Write it as %25.");
  }
}

function readFile(query: URLSearchParams, name: string): Buffer {
  try {
    return readFileSync(query.get(name) ?? "");
  } catch (error) {
    throw invalid(`The file that the URL names as "${name}" cannot be read: ${messageOf(error).split(",", 1)[0]}`);
  }
}
