import { hasCode, invalid } from "../base/errors.js";
import { atMost, randomName } from "../base/runtime.js";
import { quote } from "../encoding/cell.js";
import type { Control } from "../encoding/control-record.js";
import { differences, homeStore, type Placement } from "../encoding/placement.js";
import { Batcher } from "../io/batcher.js";
import type { Client } from "../io/client.js";
import { currentControl, raiseFormat, readControl, updateControl } from "../io/control.js";
import { placedElsewhere, Router } from "../io/router.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { Candidate } from "./candidate.js";
import { ComparedStore } from "./compared-store.js";
import { PlacedStore, type Target } from "./placed-store.js";
import { obstacleTo } from "./vacancy.js";

/** The store for each table. Tables that share a store share its target. */
export type Places = ReadonlyMap<string, Target>;

/** Checks `places` against the catalogue, places the tables that are new in it, and has the client route by it. */
export async function joinStores(
  session: Session,
  places: Places,
  create: boolean,
  beforePlacing?: (client: Client) => Promise<void>,
): Promise<void> {
  for (const wait = new Wait(session); ; wait.lostRace(() => "other clients that place or write these tables")) {
    const control = await currentControl(session);
    await route(session, places, control);
    const added = [...places].filter(([table]) => !control.placements.some((placement) => placement.table === table));
    if (!added[0]) {
      for (const { store, namespace, durability } of new Set(places.values())) {
        session.client.verifiers.push(() => store.connect({ namespace, durability, create: false }));
        if (durability === "trust") session.client.durability = durability;
      }
      return;
    }
    if (!create)
      throw invalid(`Table ${quote(added[0][0])} is not placed on another store. Leave it out of \`place\`.`);
    await beforePlacing?.(session.client);
    if (control.identity === undefined) await raiseFormat(session);
    else {
      await tryPlacing(session, new Map(added), control).catch(async (error) => {
        // If another client has placed tables meanwhile, we were looking at them by an old map.
        if ((await readControl(session)).placements.length === control.placements.length) throw error;
      });
    }
  }
}

/** A store that is down does not keep the client from opening, since nothing is asked of one before it is verified. */
async function route(session: Session, places: Places, { placements, identity }: Control): Promise<void> {
  const { client, runtime } = session;
  if (placements.length === 0) return;
  const batchers = new Map([[homeStore, client.batcher]]);
  const checks = placements.map(({ table, store: id }) => {
    const target = places.get(table);
    if (!target) throw placedElsewhere(table);
    const store = new PlacedStore({ ...target, table }, id, identity as string, runtime);
    if (batchers.has(id)) return () => store.verified();
    // A store that is trusted may lose writes, and the database must still open afterwards.
    const compared =
      client.durability === "verify" && target.durability === "verify" ? new ComparedStore(client, store) : undefined;
    batchers.set(id, compared?.batcher ?? new Batcher(store, target.namespace, false, runtime));
    return () => store.verified().then(() => compared?.editions.check());
  });
  const failures: unknown[] = [];
  const verifying = checks.map((check) => check().catch((error) => failures.push(error)));
  await atMost(runtime, session.timeoutMs, Promise.all(verifying));
  for (const failure of failures) if (!hasCode(failure, "STORE_UNAVAILABLE")) throw failure;
  for (const failure of failures) client.report(failure);
  client.router = new Router(placements, batchers, client.control);
}

/** Announces the placements, forces the locks of the tables that move, finds them empty, and activates it. */
async function tryPlacing(session: Session, added: Places, { placements: from, identity }: Control): Promise<void> {
  const candidates = [...new Set(added.values())].map((target) => new Candidate(session, target, identity as string));
  const placementsBy = (identities: readonly string[]): Placement[] => {
    const storeOf = (target: Target): string => identities[candidates.findIndex((c) => c.target === target)] as string;
    return [...from, ...[...added].map(([table, target]) => ({ table, store: storeOf(target) }))];
  };
  const drawn = await Promise.all(candidates.map((candidate) => candidate.examine()));
  // A move that is plainly refused marks no store, and disturbs no writer.
  const plain = await obstacleTo(session, { from, to: placementsBy(drawn) }, "leave");
  if (plain) throw plain;
  const to = placementsBy(await Promise.all(candidates.map((candidate, at) => candidate.enlist(drawn[at] as string))));

  // Clients that start together with the same map share one announcement.
  const isOurs = ({ announced }: Control): boolean =>
    announced?.placements.length === to.length && differences(announced.placements, to).length === 0;
  const isCurrent = ({ placements }: Control): boolean => placements.length === from.length;
  const control = await updateControl(session, (current) =>
    isCurrent(current) && !isOurs(current)
      ? { announced: { id: randomName(session.runtime), placements: to } }
      : undefined,
  );
  if (!isCurrent(control)) return;
  const obstacle = await obstacleTo(session, { from, to }, "force");
  await updateControl(session, ({ announced }) => {
    if (!announced || announced.id !== control.announced?.id) return undefined;
    return { announced: null, placements: obstacle ? from : announced.placements };
  });
  if (obstacle) throw obstacle;
}
