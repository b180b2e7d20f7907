import { Bag } from "../../base/bag.js";
import { ignore } from "../../base/errors.js";
import { limitParts } from "../../base/runtime.js";
import { clearTimeout, setTimeout } from "../../base/unfaked.js";

export type Command = readonly (string | Buffer)[];

/** The part of a node-redis client that we use. Raw commands pass by its client-side cache and its key prefix. */
export interface Client {
  readonly isReady: boolean;
  /** Goes up with each reconnection. */
  readonly socketEpoch: number;
  sendCommand(command: Command, options: object): Promise<unknown>;
}

/** A client on its way to being ready. */
export interface Line {
  readonly client: Promise<Client>;
  hangUp(): void;
}

/** Where clients come from: we open them, or the user has. */
export interface Dialer {
  /** Servers to ask first, as `host:port`. */
  readonly seeds: readonly string[];
  readonly keyPrefix: string;
  /** False if `dial` gives the same client for every address. */
  readonly reachesCluster: boolean;
  /** True if connections may be in READONLY mode, where a primary that became a replica still answers plain reads. */
  readonly readsReplicas: boolean;
  dial(address: string): Line;
}

/** A server that owes a reply and says nothing for this long counts as gone. */
export const silenceMs = 4_000;

/** Whatever the client's own options are: strings come as bytes, maps as flat lists, and the timeout is ours. */
const sendOptions = {
  typeMapping: { ["$".charCodeAt(0)]: Buffer, ["%".charCodeAt(0)]: Array },
  timeout: undefined,
  asap: false,
};

/**
 * One socket's life. Nothing is sent again after it ends, and no reply from a later socket is accepted,
 * since the server may have come back with other settings.
 */
export class Connection {
  readonly opened: Promise<void>;
  private client: Client | undefined;
  private epoch = 0;
  private failure: Error | undefined;
  private readonly waiting = new Bag<(error: Error) => void>();
  /** Also what keeps the process alive while a reply is owed, as our sockets never do. */
  private readonly watchdog: NodeJS.Timeout;
  /** How many parts of `silenceMs` have passed since a reply was last given, or first owed. */
  private silentParts = 0;

  constructor(
    private readonly line: Line,
    onSilence: () => void,
  ) {
    this.watchdog = setTimeout(() => {
      if (this.idle) return;
      if (++this.silentParts < limitParts) return void this.watchdog.refresh();
      onSilence();
      this.close(new Error(`no answer for ${silenceMs} ms`));
    }, silenceMs / limitParts);
    this.opened = this.watch(line.client).then((client) => {
      this.client = client;
      this.epoch = client.socketEpoch;
    });
  }

  get usable(): boolean {
    return this.failure === undefined && this.client?.isReady === true && this.client.socketEpoch === this.epoch;
  }

  get idle(): boolean {
    return this.waiting.size === 0;
  }

  send(command: Command): Promise<unknown> {
    if (!this.client || !this.usable) return Promise.reject(this.failure ?? lost());
    return this.watch(this.client.sendCommand(command, sendOptions));
  }

  /** Sends to a node that is importing the command's slot. */
  sendAsking(command: Command): Promise<unknown> {
    this.send(["ASKING"]).catch(ignore);
    return this.send(command);
  }

  close(reason: Error = lost()): void {
    this.failure ??= reason;
    clearTimeout(this.watchdog);
    for (const reject of this.waiting.takeAll()) reject(reason);
    this.line.hangUp();
  }

  private watch<T>(reply: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.idle) this.watchdog.refresh().ref();
      const slot = this.waiting.add(reject);
      const settle = (): void => {
        if (!this.waiting.remove(reject, slot)) return;
        this.silentParts = 0;
        if (this.idle) this.watchdog.unref();
        else this.watchdog.refresh();
      };
      reply.then(
        (value) => {
          settle();
          // A user's client keeps what it had not yet written, and sends it after it has reconnected.
          if (this.client && this.client.socketEpoch !== this.epoch) reject(lost());
          else resolve(value);
        },
        (error) => {
          settle();
          reject(error);
        },
      );
    });
  }
}

function lost(): Error {
  return new Error("the connection was lost");
}
