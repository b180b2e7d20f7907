import { hasCode, ignore, messageOf, PercolatorError } from "../base/errors.js";
import { describeCell } from "../encoding/cell.js";
import { backgroundSession, Session } from "../io/session.js";
import type { CommittedOutcome } from "../resolve/finish.js";
import { outcomeOf } from "../resolve/status.js";
import { type Doubt, decide, formatName } from "../resolve/transaction-name.js";
import type { Work } from "./work.js";

/** The last try to learn an outcome, after the store has already failed us for the whole timeout. */
const lastTryMs = 200;

/**
 * For a commit point that may have been passed, though `cause` kept us from hearing so. It asks the primary, and
 * fences it unless it holds our write, so that a call which is still on its way can never land.
 *
 * - It holds our write: the transaction has committed, and this gives the outcome.
 * - It is fenced: the transaction never will, and this throws `cause`.
 * - The store stays silent, or the record may have been collected: this throws `COMMIT_UNKNOWN`.
 */
export async function learnOutcome(work: Work, name: Doubt, cause: unknown): Promise<CommittedOutcome> {
  const { client } = work.session;
  work.locks.stopBeat();
  const timeoutMs = hasCode(cause, "STORE_UNAVAILABLE") ? lastTryMs : work.timeoutMs;
  const outcome = await decide(new Session(client, { timeoutMs }), name, "abandon").catch(ignore);
  if (!outcome) throw unknown(work, name, cause);
  client.telemetry.count("settledCommits");
  if (outcome.kind === "committed") return outcome;
  throw cause;
}

/** The locks stay, since the transaction may have committed. One more try in the background spares others the wait. */
function unknown({ session: { client }, locks }: Work, name: Doubt, cause: unknown): PercolatorError {
  client.telemetry.count("unknownCommits");
  const session = backgroundSession(client);
  const deciding = outcomeOf(session, { ...name, intent: "force" });
  void client.background(deciding.then((outcome) => locks.commitSecondaries(session, outcome)));
  const fault = `It is not known whether the transaction on ${describeCell(name.primary)} committed`;
  const why = hasCode(cause, "CONFLICT", "SNAPSHOT_TOO_OLD") ? "It was held up for too long." : messageOf(cause);
  const message = `${fault}. Do not run it again before asking db.outcome(error.transaction). ${why}`;
  const transaction = formatName(name, client.control.latest.identity as string);
  return new PercolatorError("COMMIT_UNKNOWN", message, { cause, transaction });
}
