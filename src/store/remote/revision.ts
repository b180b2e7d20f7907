import { randomBytes } from "node:crypto";
import type { Revision } from "../contract.js";

/** 96 random bits. A write that carries them must be sent only once, or a resend could bring them back. */
export function newRevision(): Revision {
  return randomBytes(12).toString("base64url");
}
