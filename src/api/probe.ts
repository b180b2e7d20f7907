import { ignore, PercolatorError, WriteRefused } from "../base/errors.js";
import { controlKey, probeKey } from "../encoding/keys.js";
import { encodeJson } from "../encoding/record.js";
import { readControl } from "../io/control.js";
import { getControl } from "../io/known-control.js";
import type { Session } from "../io/session.js";
import type { OptionalOperation, Put, StoreTraits } from "../store/contract.js";

/** So many failures in a row, each followed by a plain read that works, are no fault of the network. */
const maxFailures = 8;

/**
 * A wrapper that passes on its inner store's traits claims operations that it may not know. One that changes keys or
 * values would then store some of them unchanged, so each operation is tried before anything rests on it.
 */
export async function tryOptionalOperations(session: Session, { optional = [] }: StoreTraits): Promise<void> {
  // One at a time, since an ordered batch fails as a whole.
  for (const kind of optional) await tryOperation(session, kind);
}

async function tryOperation(session: Session, kind: OptionalOperation["kind"]): Promise<void> {
  let cause: unknown;
  for (let failures = 0; failures < maxFailures; ) {
    try {
      if (await works(session, kind).catch(() => works(session, kind))) return;
    } catch (error) {
      if (kind === "atomic" && error instanceof WriteRefused) {
        // The store can still be read. Once it takes writes again, they go in two phases.
        session.client.isAtomic = false;
        return;
      }
      cause = error;
    }
    failures = (await session.callOnce(getControl).catch(ignore)) ? failures + 1 : 0;
    // This gives up on a store that is down.
    await readControl(session);
  }
  // It may have been stored in a form that the wrapper cannot read.
  if (kind === "atomic") await session.call(probe).catch(ignore);
  const fault = `The store lists the optional operation "${kind}" in its traits, but does not carry it out`;
  const cure = "If it wraps another store, have its connect return { ...traits, optional: [] }";
  throw new PercolatorError("INVALID_ARGUMENT", `${fault}. ${cure}.`, { cause });
}

const probe: Put = { kind: "put", ...probeKey, value: encodeJson({}) };

async function works(session: Session, kind: OptionalOperation["kind"]): Promise<boolean> {
  if (kind !== "atomic") return typeof (await session.callOnce({ kind })) === "number";
  if (!session.client.isAtomic) return true;
  const guards = [{ ...controlKey, expected: session.client.control.latest.revision }];
  const [stamp, record] = await Promise.all([
    session.callOnce({
      kind,
      guards,
      ranges: [],
      counterAtLeast: 0,
      amount: 1,
      swaps: [],
      puts: [probe],
      essential: true,
    }),
    session.callOnce({ kind: "get", ...probeKey }),
  ]);
  return typeof stamp === "number" && record !== undefined && Buffer.compare(record.value, probe.value) === 0;
}
