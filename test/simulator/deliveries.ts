import type { Worker } from "../../src/index.js";
import type { Delivery, Outbox } from "../../src/recipes/index.js";
import type { Client } from "./client.js";
import type { Link } from "./link.js";
import { type Fate, runInManner } from "./runs.js";
import type { Manner } from "./scenario.js";
import type { World } from "./world.js";

interface Message {
  key: string;
  fate: Fate;
  /** Its first delivery. */
  delivery?: Delivery<number>;
  /** A call of `deliver` for it has returned. */
  done?: boolean;
  /** The link of the client that is delivering it now. */
  caller?: Link;
}

/** The outbox recipe. A message is its own number. */
export class Deliveries {
  private readonly outbox: Outbox<number>;
  private readonly messages: Message[] = [];

  constructor(private readonly world: World) {
    this.outbox = world.library.outbox("outbox");
  }

  start({ db, process, link }: Client, concurrency: number): Promise<Worker> {
    const { world } = this;
    const deliver = async (delivery: Delivery<number>) => {
      if (link.cut) throw new Error("the process is dead");
      const message = this.noteDelivery(delivery);
      if (message.caller && this.keepsLocks(message.caller) && this.keepsLocks(link))
        this.violate(`message ${delivery.message} is being delivered twice at once`);
      message.caller = link;
      if (!world.healed) await process.sleep(process.random() ** 2 * (world.settings.handlerMs ?? 0));
      if (message.caller === link) message.caller = undefined;
      if (!world.healed && process.random() < 0.1) throw new Error("the delivery fails on purpose");
      message.done = true;
    };
    return this.outbox.startWorker(db, deliver, { concurrency });
  }

  enqueue(client: Client, { keys, manner }: { keys: string[]; manner: Manner }, signal?: AbortSignal): Promise<void> {
    return runInManner(this.world, client, manner, signal, (tx, fate) =>
      Promise.all(keys.map((key) => this.outbox.enqueue(tx, key, this.messages.push({ key, fate }) - 1))),
    );
  }

  /** After `settled`. What was acknowledged was delivered, in the order of the commits, and nothing that failed. */
  check(): void {
    for (const [number, { key, fate, delivery, done }] of this.messages.entries()) {
      if (fate.failed ? delivery : fate.acknowledged < Infinity && !done)
        this.violate(`message ${number} was ${fate.failed ? "delivered, though it failed" : "never delivered"}`);
      const overtook = (other: Message, at: number) =>
        other.key === key &&
        (other.fate === fate ? at < number : other.fate.acknowledged < fate.began) &&
        (other.delivery?.sequence ?? Infinity) > (delivery?.sequence ?? Infinity);
      if (this.messages.some(overtook)) this.violate(`message ${number} overtook an earlier one`);
    }
  }

  private keepsLocks(link: Link): boolean {
    const { skewed, settings } = this.world;
    return (
      link.calmAtMs === -Infinity &&
      !skewed &&
      !settings.hiddenLeases &&
      !settings.echoes &&
      settings.lockTtlMs > 200 * settings.latencyMs
    );
  }

  private noteDelivery(delivery: Delivery<number>): Message {
    const { key, sequence, idempotencyKey } = delivery;
    const message = this.messages[delivery.message];
    const others = this.messages.filter((other) => other !== message && other.delivery);
    const isNext = sequence === others.filter((other) => other.key === key && other.done).length + 1;
    const isRight = message.delivery
      ? message.delivery.sequence === sequence && message.delivery.idempotencyKey === idempotencyKey
      : isNext && others.every((other) => other.delivery?.idempotencyKey !== idempotencyKey);
    if (!isRight || message.key !== key) this.violate(`${JSON.stringify(delivery)} is out of order, or misnamed`);
    message.delivery ??= delivery;
    return message;
  }

  private violate(message: string): void {
    this.world.violate("recipe", message);
  }
}
