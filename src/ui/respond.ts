import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { hasCode, messageOf } from "../base/errors.js";
import { pathBehind } from "./secret.js";

/** Keyed by method and path. A route gives what is sent as JSON. */
export type Routes = Record<string, (query: URLSearchParams) => unknown>;

/** What one dashboard serves, and to whom. */
export interface Site {
  readonly routes: Routes;
  readonly secret: string;
}

interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string | Uint8Array;
}

/** The same folder from src/ui and from dist/ui. */
const assetFolder = new URL("../../dist/ui/assets/", import.meta.url);
const assets: Record<string, { file: string; type: string }> = {
  "GET /": { file: "index.html", type: "text/html" },
  "GET /app.js": { file: "app.js", type: "text/javascript" },
  "GET /app.css": { file: "app.css", type: "text/css" },
  "GET /icon.svg": { file: "icon.svg", type: "image/svg+xml" },
  "GET /licenses.txt": { file: "licenses.txt", type: "text/plain" },
};

const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const noSecret =
  "This address lacks the dashboard's secret, which is new at each start. " +
  "Open the whole link that `percolator ui` printed, or that `dashboard.url` holds.";

export async function respond(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { status, type, body } = await reply(site, request).catch((error) =>
    refusal(hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED") ? 400 : 500, messageOf(error)),
  );
  response.writeHead(status, {
    "content-type": `${type}; charset=utf-8`,
    "content-security-policy": policy,
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  });
  response.end(body);
}

async function reply({ routes, secret }: Site, request: IncomingMessage): Promise<Reply> {
  const url = URL.parse(request.url ?? "/", "http://localhost");
  if (!url) return refusal(401, noSecret);
  const { pathname, searchParams } = url;
  const path = pathBehind(secret, pathname);
  const name = `${request.method} ${path ?? pathname}`;
  if (isForeign(request, name)) return refusal(403, "The dashboard answers only its own page, on localhost.");
  // The page's files hold no data, and are the same in every copy of the package.
  const asset = assets[name];
  if (asset) return { status: 200, type: asset.type, body: await readFile(new URL(asset.file, assetFolder)) };
  if (path === undefined) return refusal(401, noSecret);
  const route = routes[name];
  if (!route) return refusal(404, "There is nothing here.");
  return { status: 200, type: "application/json", body: JSON.stringify((await route(searchParams)) ?? null) };
}

function isForeign({ headers }: IncomingMessage, name: string): boolean {
  const { host = "", origin, "sec-fetch-site": site } = headers;
  // Any other name may be one that a web page has rebound to loopback. The port is free, for the sake of tunnels.
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/.test(host)) return true;
  if (origin !== undefined && origin !== `http://${host}`) return true;
  // An image or script tag on another site sends no Origin. A link to the page itself is harmless.
  return (site === "cross-site" || site === "same-site") && name !== "GET /";
}

function refusal(status: number, message: string): Reply {
  return { status, type: "text/plain", body: message };
}
