import { PercolatorError } from "../base/errors.js";
import { randomName } from "../base/runtime.js";
import { type Control, encodeControl, formatVersion, isOfCatalogue } from "../encoding/control-record.js";
import { controlKey } from "../encoding/keys.js";
import { homeStore } from "../encoding/placement.js";
import { corrupt } from "../encoding/record.js";
import type { Timestamp } from "../protocol/head.js";
import { loadCatalogue, removeOldCatalogues, saveCatalogue } from "./catalogue.js";
import { getControl } from "./known-control.js";
import { Router } from "./router.js";
import type { Session } from "./session.js";
import { Wait } from "./wait.js";

type ControlChange = Partial<Control> | undefined;

/** The control record as of some moment after every answer so far. An ordered home sends it with each batch. */
export function currentControl(session: Session): Control | Promise<Control> {
  const { batcher, control } = session.client;
  if (!batcher.ordered || session.hasLeftHome) return readControl(session);
  return control.isWhole ? control.latest : withCatalogue(session);
}

export async function readControl(session: Session): Promise<Control> {
  const { control } = session.client;
  const { version } = control;
  control.accept(await session.share(getControl), version);
  return control.isWhole ? control.latest : withCatalogue(session);
}

async function withCatalogue(session: Session, wait = new Wait(session)): Promise<Control> {
  const { client } = session;
  const { control: known } = client;
  const control = known.latest;
  const id = control.catalogueId as string;
  const catalogue = await loadCatalogue(session, id);
  if (catalogue) {
    const whole = { ...control, ...catalogue };
    known.learn(whole);
    // A client that was given no other store must now tell the records that it cannot reach.
    if (catalogue.placements.length > 0)
      client.router ??= new Router([], new Map([[homeStore, client.batcher]]), known);
    return whole;
  }
  // It has been replaced since.
  wait.lostRace(() => "the catalogue, which others keep changing");
  const { version } = known;
  known.accept(await session.share(getControl), version);
  if (known.latest.catalogueId === id) throw corrupt("The store's catalogue is gone");
  return known.isWhole ? known.latest : withCatalogue(session, wait);
}

/** Applies `change` until it has nothing left to do, which also covers a swap whose answer was lost. */
export async function updateControl(
  session: Session,
  change: (control: Control) => ControlChange | Promise<ControlChange>,
): Promise<Control> {
  let hasSaved = false;
  for (const wait = new Wait(session); ; wait.lostRace(() => "the control record")) {
    const control = await readControl(session);
    const changes = await change(control);
    if (!changes) {
      if (hasSaved) await removeOldCatalogues(session, control);
      return control;
    }
    let next = { ...control, ...changes, version: control.version + 1 };
    if (Object.keys(changes).some(isOfCatalogue)) {
      const identity = control.identity ?? randomName(session.runtime);
      next = { ...next, format: formatVersion, identity, catalogueId: await saveCatalogue(session, next) };
      hasSaved = true;
    }
    await session.call({ kind: "swap", ...controlKey, expected: control.revision, value: encodeControl(next) });
  }
}

/** Comes before a client's first write, so that clients of the older format stop before they can misread. */
export function raiseFormat(session: Session): Promise<Control> | undefined {
  if (session.client.control.latest.format === formatVersion) return undefined;
  return updateControl(session, ({ format, observers }) => (format < formatVersion ? { observers } : undefined));
}

/** Rejects unless everything that was read so far at `ts` is known to have been safe from collection. */
export async function checkSafePoint(session: Session, ts: Timestamp, what: () => string): Promise<Control> {
  return requireAboveSafePoint(session, await currentControl(session), ts, what);
}

export function requireAboveSafePoint(session: Session, control: Control, ts: Timestamp, what: () => string): Control {
  if (ts >= control.safePoint) return control;
  session.telemetry.count("tooOld");
  const fault = `Cannot ${what()}: timestamp ${ts} is below the collector's safe point ${control.safePoint}`;
  throw new PercolatorError("SNAPSHOT_TOO_OLD", `${fault}. Start again, or raise retentionMs.`);
}
