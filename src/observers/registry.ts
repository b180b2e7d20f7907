import { invalid, PercolatorError } from "../base/errors.js";
import { quote } from "../encoding/cell.js";
import { type Catalogue, type Registration, type Removal, versionOf } from "../encoding/control-record.js";
import { signalChange } from "../io/changes.js";
import { readControl, updateControl } from "../io/control.js";
import { newId } from "../io/placed.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";

/** The catalogue is one record, which every client loads. Its observers and its removals get this much each. */
const maxRegistryBytes = 64 * 1024;

/** Once a version has taken over, only a late notification can still lie under their ids, and only until it is collected. */
const keptPredecessors = 8;

export type Watch = Pick<Registration, "name" | "table" | "column" | "version" | "outputs">;

/**
 * From then on, every client's writes notify these observers. Gives their registrations, in the same order.
 * A restore gives `madeBy`. It brings the outputs along, so it clears none, and it may bring back a removed observer.
 */
export async function register(
  session: Session,
  observers: readonly Watch[],
  madeBy?: Timestamp,
): Promise<Registration[]> {
  let hasReplaced = false;
  const control = await updateControl(session, async (current) => {
    const all = byName(current.observers);
    const removed = byName(current.removedObservers);
    const next = async (watch: Watch): Promise<Registration> => {
      const known = all.get(watch.name);
      if (known && versionOf(watch) <= versionOf(known)) return joined(known, watch, madeBy);
      const removal = madeBy === undefined ? removed.get(watch.name) : undefined;
      if (removal && versionOf(watch) <= removal.version) throw wasRemoved(removal);
      const last = madeBy === undefined ? (known ?? removal ?? formerOwner(current, watch)) : undefined;
      if (last?.outputs?.length && !watch.outputs) throw lacksOutputs(last);
      hasReplaced ||= known !== undefined;
      const clearing = last && union(watch.outputs, known?.clearing);
      const predecessors = known?.table === watch.table ? lineOf(known) : undefined;
      // New for each try: an earlier one may have been applied unheard, and its observer removed since.
      return { ...(await newRegistration(session, current, watch)), clearing, predecessors, madeBy };
    };
    const changed = (await Promise.all(observers.map(next))).filter((each) => each !== all.get(each.name));
    if (changed.length === 0) return undefined;
    for (const each of changed) all.set(each.name, each);
    const removedObservers = current.removedObservers.filter(({ name }) => !all.has(name));
    return { observers: checked([...all.values()]), removedObservers };
  });
  if (hasReplaced) signalChange(session.client);
  const registered = byName(control.observers);
  return observers.map(({ name }) => registered.get(name) as Registration);
}

async function newRegistration(session: Session, catalogue: Catalogue, watch: Watch): Promise<Registration> {
  const { name, table, column, version, outputs } = watch;
  const id = await newId(session, catalogue, table);
  return { id, name, table, column, version, outputs, backfilled: false };
}

/** The ids under which a weak notification for it may lie, its own last. */
function lineOf({ id, backfilled, predecessors = [] }: Registration): string[] {
  return [...(backfilled ? predecessors.slice(-keptPredecessors) : predecessors), id];
}

/** The registration as it is once someone else relies on it too. */
function joined(known: Registration, watch: Watch, madeBy: Timestamp | undefined): Registration {
  const [name, version] = [quote(known.name), versionOf(known)];
  if (versionOf(watch) < version) {
    const fault = `Observer ${name} has version ${version} in the store, and this is version ${versionOf(watch)}`;
    throw invalid(`${fault}. Run the code of version ${version}, or give this one version ${version + 1} to rebuild.`);
  }
  if (known.table !== watch.table || known.column !== watch.column) {
    const watched = `${known.column === null ? "every column" : `column ${quote(known.column)}`} of table ${quote(known.table)}`;
    const cure = `Give it version ${version + 1}, or use another name and call db.removeObserver for this one`;
    throw invalid(`Observer ${name} already watches ${watched}. ${cure}.`);
  }
  const outputs = union(known.outputs, watch.outputs);
  if (outputs.length > (known.outputs?.length ?? 0)) return { ...known, outputs, madeBy: undefined };
  return known.madeBy !== undefined && known.madeBy !== madeBy ? { ...known, madeBy: undefined } : known;
}

/** A new name takes the outputs of a removed observer only as a higher version of it, which empties them. */
function formerOwner({ removedObservers }: Catalogue, watch: Watch): Removal | undefined {
  const sharedWith = ({ outputs }: Removal): string | undefined =>
    outputs?.find((each) => watch.outputs?.includes(each));
  const [last] = removedObservers.filter(sharedWith).sort((a, b) => b.version - a.version);
  if (!last || versionOf(watch) > last.version) return last;
  const fault = `Table ${quote(sharedWith(last) as string)} was an output of the removed observer ${quote(last.name)}`;
  const cure = `Give it version ${last.version + 1} to have its outputs emptied, or leave that table out of \`outputs\` to keep it`;
  throw invalid(`${fault}, and ${quote(watch.name)} would count on top of what is left there. ${cure}.`);
}

function wasRemoved({ name, version }: Removal): PercolatorError {
  const fault = `Observer ${quote(name)} was removed at version ${version}, so this is probably old code`;
  const outputs = "It then processes every cell again, so list the tables that it adds to in `outputs`";
  return invalid(`${fault}. To start it afresh, give it version ${version + 1}. ${outputs}.`);
}

function lacksOutputs({ name, outputs = [] }: Registration | Removal): PercolatorError {
  const fault = `The new version of observer ${quote(name)} has no \`outputs\`, so it would count on top of what the last one wrote`;
  return invalid(
    `${fault}. List ${outputs.map(quote).join(", ")} to have that emptied, or pass \`outputs: []\` to keep it.`,
  );
}

function checked(observers: Registration[]): Registration[] {
  const owners = new Map<string, string>();
  for (const { name, outputs, clearing } of observers) {
    for (const table of union(outputs, clearing)) {
      const owner = owners.get(table);
      owners.set(table, name);
      if (owner === undefined) continue;
      const fault = `Table ${quote(table)} is among the outputs of both ${quote(owner)} and ${quote(name)}`;
      throw invalid(`${fault}, so a rebuild of one would erase the other's work. Give each its own, or remove one.`);
    }
  }
  if (bytesOf(observers.map(counted)) <= maxRegistryBytes) return observers;
  const fault = `The names of all observers and their columns exceed ${maxRegistryBytes} bytes`;
  throw new PercolatorError("LIMIT_EXCEEDED", `${fault}. Remove those that are not needed with db.removeObserver.`);
}

/** A higher version must find room where its observer did, so its line counts only if it grows for want of a backfill. */
function counted(observer: Registration): Registration {
  return (observer.predecessors?.length ?? 0) > keptPredecessors + 1
    ? observer
    : { ...observer, predecessors: undefined };
}

/** The catalogue's removals with these too. When there is no room, the oldest are forgotten. */
export function withRemovals({ removedObservers }: Catalogue, added: readonly Removal[]): Removal[] {
  const all = byName(removedObservers);
  for (const { name, version, outputs } of added)
    if (version > (all.get(name)?.version ?? 0)) all.set(name, { name, version, ...(outputs?.length && { outputs }) });
  let bytes = bytesOf([...all.values()]);
  for (const [name, removal] of all) {
    if (bytes <= maxRegistryBytes) break;
    all.delete(name);
    bytes -= bytesOf(removal) + 1;
  }
  return [...all.values()];
}

/** The observers with these names, or all of them. */
export async function registrations(session: Session, names?: readonly string[]): Promise<readonly Registration[]> {
  const { observers } = await readControl(session);
  if (!names) return observers;
  const known = byName(observers);
  return names.map((name) => {
    const observer = known.get(name);
    if (!observer) throw invalid(`There is no observer named ${quote(String(name))}.`);
    return observer;
  });
}

function byName<Named extends { name: string }>(all: readonly Named[]): Map<string, Named> {
  return new Map(all.map((each) => [each.name, each]));
}

function union(a: readonly string[] = [], b: readonly string[] = []): string[] {
  return [...new Set([...a, ...b])];
}

function bytesOf(json: unknown): number {
  return Buffer.byteLength(JSON.stringify(json));
}
