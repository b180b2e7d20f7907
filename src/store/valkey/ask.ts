import { messageOf } from "../../base/errors.js";
import type { Command, Connection } from "./connection.js";

/** Gives `undefined` if the command is hidden or denied, as on managed services, or does not fit its key. */
export async function askIfAllowed(connection: Connection, command: Command): Promise<unknown> {
  try {
    return await connection.send(command);
  } catch (error) {
    if (/^(NOPERM|WRONGTYPE|ERR (?!max number))/.test(messageOf(error))) return undefined;
    throw error;
  }
}
