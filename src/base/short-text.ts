/** Up to here, a loop copies faster than a call into Node does. */
export const shortBytes = 48;

/** Writes `text` if it is short and ASCII, as most names are. Otherwise it gives false, and the bytes are undefined. */
export function writeShortAscii(target: Uint8Array, at: number, text: string): boolean {
  if (text.length > shortBytes) return false;
  let all = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    target[at + index] = code;
    all |= code;
  }
  return all < 128;
}
