import { ignore } from "../../base/errors.js";

/** One has the lock, and the others hide the round trip. More would only take connections from readers. */
const maxAtOnce = 4;

/** The batches that write, by namespace. The server runs those of one namespace one at a time. */
export class Writers {
  private readonly latest = new Map<string, Promise<void>[]>();

  /** `send` is called at once, and waits for `turn` before it takes a connection. */
  enqueue<T>(namespace: string, send: (turn: Promise<void> | undefined) => Promise<T>): Promise<T> {
    const latest = this.latest.get(namespace) ?? [];
    const sent = send(latest.length === maxAtOnce ? latest.shift() : undefined);
    this.latest.set(namespace, [...latest, sent.then(ignore, ignore)]);
    return sent;
  }
}
