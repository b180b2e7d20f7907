/** What an atomic operation adds to the end of each swap's value. */
export const stampBytes = 16;

export function withStamp(value: Uint8Array, stamp: number): Uint8Array {
  const stamped = Buffer.allocUnsafe(value.length + stampBytes);
  stamped.set(value);
  stamped.writeDoubleLE(-stamp, stamped.writeDoubleLE(stamp, value.length));
  return stamped;
}

/** `undefined` if its two copies disagree, since no checksum of ours can cover it. */
export function stampOf(record: Uint8Array): number | undefined {
  if (record.length < stampBytes) return undefined;
  const view = new DataView(record.buffer, record.byteOffset + record.length - stampBytes, stampBytes);
  const stamp = view.getFloat64(0, true);
  return stamp === -view.getFloat64(8, true) ? stamp : undefined;
}
