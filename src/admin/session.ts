import { Session } from "../client/session.js";
import type { Database } from "../database/database.js";

/** A way to the store for one piece of administration. */
export function sessionOf({ client }: Database): Session {
  client.checkOpen();
  return new Session(client);
}
