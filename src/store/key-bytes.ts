import type { Key } from "./contract.js";

/**
 * One byte string that orders as the key does, for stores with a single binary key. Each byte of the row is
 * raised by one (UTF-8 never uses 0xff), so a zero can end the row and no key grows by more than that byte.
 */
export function keyToBytes(key: Key): Buffer {
  const bytes = Buffer.from(`${key.row}\0${key.column}`);
  const rowBytes = Buffer.byteLength(key.row);
  for (let at = 0; at < rowBytes; at++) bytes[at] = (bytes[at] as number) + 1;
  return bytes;
}

export function keyFromBytes(stored: Uint8Array): Key {
  const bytes = Buffer.from(stored);
  const rowBytes = bytes.indexOf(0);
  for (let at = 0; at < rowBytes; at++) bytes[at] = (bytes[at] as number) - 1;
  return { row: bytes.toString("utf8", 0, rowBytes), column: bytes.toString("utf8", rowBytes + 1) };
}
