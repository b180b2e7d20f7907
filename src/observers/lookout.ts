import { isRegistered } from "../encoding/control-record.js";
import { observerOfKey, observerPrefix, scanRows } from "../encoding/keys.js";
import { listenForChanges } from "../io/changes.js";
import { currentControl } from "../io/control.js";
import { hasPlacements } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { Alarm } from "./alarm.js";
import type { Feed } from "./feed.js";

/** A writer that dies between its notification and the sign of change leaves one that nobody is told of. */
const unpromptedMs = 10_000;
const afterErrorMs = 1000;
const surveyRecords = 16;

/** Tells a worker's feeds of the work that other clients leave. Observers that have none cost it nothing. */
export class Lookout {
  private readonly alarm: Alarm;
  private readonly prefixes: string[];
  private stopListening: (() => void) | undefined;

  constructor(
    private readonly session: Session,
    private readonly feeds: ReadonlyMap<string, Feed>,
  ) {
    this.alarm = new Alarm(session.runtime);
    this.prefixes = [...feeds.keys()].map(observerPrefix).sort();
  }

  /** Resolves once it was stopped. */
  async run(): Promise<void> {
    const { client } = this.session;
    this.stopListening = listenForChanges(client, () => this.alarm.ringIn(0));
    for (;;) {
      this.alarm.ringIn(unpromptedMs);
      await this.alarm.sleep();
      if (!this.stopListening) return;
      await this.survey().catch((error) => {
        client.report(error);
        this.alarm.ringIn(afterErrorMs);
      });
    }
  }

  stop(): void {
    this.stopListening?.();
    this.stopListening = undefined;
    this.alarm.ringIn(0);
  }

  /** One scan finds the next observer that has a notification, however many have none. */
  private async survey(): Promise<void> {
    const { session, feeds, prefixes } = this;
    const limit = Math.min(surveyRecords, session.tuning.pageRecords);
    // Such a scan would ask every store, and one that is slow would hold up the observers of all.
    const isSpread = hasPlacements(session.client.control.latest);
    if (isSpread) for (const feed of feeds.values()) feed.lookIn(0);
    for (let next = isSpread ? undefined : prefixes[0]; next !== undefined; ) {
      const scan = { ...scanRows(prefixes.at(-1) as string, limit, true), start: { row: next, column: "" } };
      const { records, more } = await session.call(scan);
      for (const record of records) feeds.get(observerOfKey(record))?.lookIn(0);
      const last = more ? records.at(-1) : undefined;
      next = last && prefixes.find((prefix) => prefix > last.row);
    }
    const control = await currentControl(session);
    for (const [id, feed] of feeds) if (!isRegistered(control, id)) feed.cancel();
  }
}
