import { resolve } from "node:path";
import { inspect } from "node:util";
import { ignore, invalid, PercolatorError, WriteRefused } from "../../base/errors.js";
import { atMost, limitTimer, systemRuntime } from "../../base/runtime.js";
import type { Answer, Operation, Store } from "../contract.js";
import { isRead } from "../room.js";
import { type Environment, type Share, shareEnvironment } from "./environment.js";
import { storeError } from "./errors.js";
import { filesIn, locksIn, prepareFolder } from "./folder.js";
import { checkInPlace } from "./identity.js";
import { maxKeyBytes, packWrites, unpackAnswer, type Write } from "./layout.js";
import { type Read, readAll } from "./reads.js";
import { stalled, stallMs } from "./writer.js";

/** A durable store in a folder of a local disk. Any number of processes, and of stores in each, may share it. */
export function embeddedStore(folder: string): Store {
  if (typeof folder !== "string" || folder === "") throw invalid(`Expected a folder's path, not ${inspect(folder)}.`);
  const path = resolve(folder);
  const files = [filesIn(path).tree, ...locksIn(path)];
  let share: Share | undefined;
  let environment: Environment | undefined;

  const connected = (): Environment => {
    if (environment) return environment;
    throw new PercolatorError("CLOSED", `The store in ${path} is not open.`);
  };
  const release = async (): Promise<void> => {
    const held = share;
    share = environment = undefined;
    await held?.release();
  };
  const explain = (error: unknown): never => {
    throw storeError(path, error);
  };
  const refusal = (failure: unknown): WriteRefused => {
    const error = storeError(path, failure);
    if (error instanceof WriteRefused) return error;
    throw error;
  };

  return {
    async connect({ create }) {
      const fileId = await prepareFolder(path, create).catch(explain);
      share ??= shareEnvironment(path, fileId);
      const mine = share;
      try {
        const opened = await unlessStalled(mine.environment);
        if (share === mine) environment = opened;
      } catch (error) {
        if (share === mine) release().catch(ignore);
        explain(error);
      }
      return { maxKeyBytes, ordered: true, optional: ["count", "time", "atomic"] };
    },
    async run(namespace, operations) {
      try {
        const { identities } = connected();
        // A process that opens the folder now makes locks of its own, and a write of ours could undo its commits.
        if (!operations.every(isRead)) checkInPlace(files, identities);
        const answers = await runInOrder(connected, namespace, operations, refusal);
        // Only afterwards does this prove that the batch used the files that others will open.
        checkInPlace(files, identities);
        return answers;
      } catch (error) {
        return explain(error);
      }
    },
    close: () => atMost(systemRuntime, stallMs, release()),
  };
}

function unlessStalled<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = limitTimer(systemRuntime, stallMs, "foreground", () => reject(stalled));
    work.then(resolve, reject).finally(cancel);
  });
}

/** Each stretch of writes is one commit. The library puts a batch's writes first, so it has only one. */
async function runInOrder(
  connected: () => Environment,
  namespace: string,
  operations: readonly Operation[],
  refusal: (failure: unknown) => WriteRefused,
): Promise<(Answer | Error)[]> {
  const answers: Answer[] = [];
  while (answers.length < operations.length) {
    const rest = operations.slice(answers.length);
    const reading = isRead(rest[0] as Operation);
    const turn = rest.findIndex((operation) => isRead(operation) !== reading);
    const stretch = turn < 0 ? rest : rest.slice(0, turn);
    if (reading) {
      answers.push(...readAll(connected().tree, namespace, stretch as Read[]));
    } else {
      const writes = stretch as Write[];
      const results = await connected().writer.write(packWrites(namespace, writes)).catch(refusal);
      if (results instanceof Error) return [...answers, ...rest.map(() => results)];
      answers.push(...writes.map((write, index) => unpackAnswer(write, results[index] as number)));
    }
  }
  return answers;
}
