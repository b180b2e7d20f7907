import type { Put } from "../store/contract.js";
import { encodeJson } from "./record.js";

/** A record by which a client or a worker says that it is alive. It lapses unless it is renewed. */
export interface Presence<Body> {
  readonly wallMs: number;
  readonly lifeMs: number;
  readonly body: Body;
}

export function putPresence<Body>(row: string, name: string, presence: Presence<Body>): Put {
  return { kind: "put", row, column: name, value: encodeJson(presence) };
}
