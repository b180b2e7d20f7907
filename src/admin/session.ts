import type { Database } from "../api/database.js";
import { Session } from "../io/session.js";

/** A way to the store for one piece of administration. */
export function sessionOf({ client }: Database): Session {
  client.checkOpen();
  return new Session(client);
}
