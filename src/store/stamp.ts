/** What an atomic operation adds to the end of each swap's value. */
export const stampBytes = 16;

export function withStamp(value: Uint8Array, stamp: number): Uint8Array {
  const stamped = Buffer.allocUnsafe(value.length + stampBytes);
  stamped.set(value);
  stamped.writeDoubleLE(-stamp, stamped.writeDoubleLE(stamp, value.length));
  return stamped;
}

const copy = Buffer.alloc(stampBytes);

/** `undefined` if its two copies disagree, since no checksum of ours can cover it. */
export function stampOf(record: Uint8Array): number | undefined {
  const start = record.length - stampBytes;
  if (start < 0) return undefined;
  for (let at = 0; at < stampBytes; at++) copy[at] = record[start + at] as number;
  const stamp = copy.readDoubleLE(0);
  return stamp === -copy.readDoubleLE(8) ? stamp : undefined;
}
