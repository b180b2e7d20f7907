import { invalid, PercolatorError } from "../base/errors.js";
import { quote } from "../encoding/cell.js";
import type { Control, Registration } from "../encoding/control-record.js";
import { idBeside } from "../encoding/placement.js";
import { readControl, updateControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Observer } from "./observer.js";

/** Every client reads the registry with its commits, so it stays small. */
const maxRegistryBytes = 64 * 1024;

type Watch = Pick<Observer, "name" | "table" | "column">;

/** From then on, every client's writes notify these observers. Gives their registrations, in the same order. */
export async function register(
  session: Session,
  observers: readonly Watch[],
  madeBy?: Timestamp,
): Promise<Registration[]> {
  const control = await updateControl(session, async (current) => {
    const missing = observers.filter((observer) => !matchingRegistration(current, observer));
    const isAdopted = (known: Registration): boolean =>
      known.madeBy !== undefined && known.madeBy !== madeBy && observers.some(({ name }) => name === known.name);
    if (missing.length === 0 && !current.observers.some(isAdopted)) return undefined;
    const kept = current.observers.map((known) => (isAdopted(known) ? { ...known, madeBy: undefined } : known));
    // New for each try: an earlier one may have been applied unheard, and its observer removed since.
    const added = await Promise.all(missing.map((observer) => newRegistration(session, current, observer)));
    const all = [...kept, ...added.map((registration) => ({ ...registration, madeBy }))];
    if (Buffer.byteLength(JSON.stringify(all)) <= maxRegistryBytes) return { observers: all };
    throw new PercolatorError(
      "LIMIT_EXCEEDED",
      `The names of all observers and their columns exceed ${maxRegistryBytes} bytes.`,
    );
  });
  return observers.map((observer) => matchingRegistration(control, observer) as Registration);
}

async function newRegistration(
  session: Session,
  { placements }: Control,
  { name, table, column }: Watch,
): Promise<Registration> {
  const id = idBeside(placements, table, (await session.timestamp()).toString(36));
  return { id, name, table, column, backfilled: false };
}

function matchingRegistration(control: Control, { name, table, column }: Watch): Registration | undefined {
  const known = control.observers.find((observer) => observer.name === name);
  if (!known || (known.table === table && known.column === column)) return known;
  const watched = `${known.column === null ? "every column" : `column ${quote(known.column)}`} of table ${quote(known.table)}`;
  throw invalid(`Observer ${quote(name)} already watches ${watched}. Use another name, or db.removeObserver first.`);
}

/** The observer with this name, or all of them. */
export async function registrations(session: Session, name?: string): Promise<readonly Registration[]> {
  const { observers } = await readControl(session);
  const named = observers.filter((observer) => name === undefined || observer.name === name);
  if (name !== undefined && named.length === 0) throw invalid(`There is no observer named ${quote(String(name))}.`);
  return named;
}
