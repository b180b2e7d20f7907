// What a link does to records on their way, so that a client meets a store that the simulated library cannot make.
import { crc32 } from "node:zlib";
import { cellOfKey, space } from "../../src/encoding/cell.js";
import { decodeHead, encodeHead, legibleLock } from "../../src/encoding/head-record.js";
import { controlKey } from "../../src/encoding/keys.js";
import { decodeJson, encodeJson } from "../../src/encoding/record.js";
import type { Answer, Key, Operation, Page, StoredRecord } from "../../src/store/contract.js";

/** A third of the heads read as damaged. It is as if they were, and were mended before anybody else looked. */
export function damaged(salt: number, call: Operation, answer: Answer): Answer {
  const damage = <Found extends StoredRecord>(key: Key, record: Found): Found => {
    if (!isDamaged(salt, key)) return record;
    const value = Uint8Array.from(record.value);
    value[legibleLock(value) ? value.length - 1 : 1] ^= 1;
    return { ...record, value };
  };
  if (call.kind === "get") return answer && damage(call, answer as StoredRecord);
  if (call.kind !== "scan" && call.kind !== "scanRow") return answer;
  const { records, more } = answer as Page;
  return { records: records.map((record) => damage(record, record)), more };
}

export function isDamaged(salt: number, { row, column }: Key): boolean {
  return row[0] === space.heads && crc32(row + column, salt) % 3 === 0;
}

/** The store has been raised from format 1, and a client that `isOld` still locks in that format. */
export function raised(call: Operation, isOld: boolean): Operation {
  if (call.kind !== "swap") return call;
  if (call.row === controlKey.row && call.expected === undefined)
    return { ...call, value: encodeJson({ ...decodeJson<object>(call.value, "control"), oldLocksBelow: undefined }) };
  if (!isOld || call.row[0] !== space.heads) return call;
  const cell = cellOfKey(call);
  return { ...call, value: encodeHead(decodeHead(call.value, cell), cell, 1) };
}
