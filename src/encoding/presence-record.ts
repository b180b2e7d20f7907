import type { Put } from "../store/contract.js";
import { encodeJson } from "./record.js";

/** What a client has done since it opened, for the dashboard. */
export type Work = Record<"commits" | "conflicts" | "observerRuns" | "rolledForward" | "rolledBack", number>;

/** A record by which a client or a worker says that it is alive. It lapses unless it is renewed. */
export interface Presence<Body> {
  readonly wallMs: number;
  readonly lifeMs: number;
  readonly body: Body;
  readonly work?: Work;
}

export function putPresence<Body>(row: string, name: string, presence: Presence<Body>): Put {
  return { kind: "put", row, column: name, value: encodeJson(presence) };
}
