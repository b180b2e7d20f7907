import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { inspect } from "node:util";
import type { Database } from "../api/database.js";
import { invalid, messageOf } from "../base/errors.js";
import { checkOptions } from "../transaction/options.js";
import { respond } from "./respond.js";
import { createApi } from "./routes.js";
import { newSecret } from "./secret.js";

export interface DashboardOptions {
  /** Default: any free port. */
  port?: number | undefined;
  /** The inspector shows its store, and the pipeline and curves its events. The dashboard never changes or closes it. */
  db?: Database | undefined;
}

export interface Dashboard {
  /** Holds a secret, which is new at each start. Whoever has this link can read the inspected store. */
  readonly url: string;
  /** Stops the server and every demonstration. */
  close(): Promise<void>;
}

/** Room for a URL that names the longest cell, and a prefix as long. */
const maxHeaderSize = 128 * 1024;

/** Serves the dashboard on loopback. Nothing else runs until a page is open. */
export async function startDashboard(options: DashboardOptions = {}): Promise<Dashboard> {
  checkOptions(options, ["port", "db"]);
  const { port = 0, db } = options;
  if (!Number.isInteger(port) || port < 0 || port > 65_535)
    throw invalid(`port must be a whole number from 0 to 65535, not ${inspect(port)}.`);
  if (db !== undefined && !db?.client) throw invalid("db must be a database, as `await open(...)` gives it.");

  const api = createApi(db);
  const site = { routes: api.routes, secret: newSecret() };
  const server = createServer({ maxHeaderSize }, (request, response) => void respond(site, request, response));
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw invalid(`The dashboard cannot listen on port ${port}; choose another. ${messageOf(error)}`);
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.address}:${bound.port}/${site.secret}/`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, api.close()]);
    },
  };
}
