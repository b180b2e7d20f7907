import { invalid, type PercolatorError } from "../base/errors.js";
import type { OptionalOperation } from "./contract.js";

/** A store's answer to an optional operation that it does not take. */
export function undeclared(kind: OptionalOperation["kind"]): PercolatorError {
  const cure = "A wrapper may list in `optional` only what its inner store lists";
  return invalid(`This store does not take the operation "${kind}". ${cure}.`);
}
