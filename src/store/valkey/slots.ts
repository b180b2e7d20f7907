export const slotCount = 16_384;

/** The cluster slot of a key: CRC-16 (XMODEM) of its first `{tag}`, or of all of it. */
export function slotOf(key: string): number {
  let crc = 0;
  for (const byte of Buffer.from(/^[^{]*\{([^}]+)\}/.exec(key)?.[1] ?? key)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % slotCount;
}

export interface SlotMap {
  /** The address of each slot's primary. */
  readonly owners: (string | undefined)[];
  readonly primaries: readonly string[];
  /** Replicas too. */
  readonly nodes: readonly string[];
}

type NodeReply = [host: Buffer | null, port: number];

/** Reads the reply that the node at `asked` gave to CLUSTER SLOTS. */
export function parseSlots(reply: unknown, asked: string): SlotMap {
  const owners = new Array<string | undefined>(slotCount).fill(undefined);
  const primaries = new Set<string>();
  const nodes = new Set<string>();
  for (const [first, last, ...members] of reply as [number, number, ...NodeReply[]][]) {
    const addresses = members.map(([host, port]) => fullAddress(`${host ?? ""}:${port}`, asked));
    owners.fill(addresses[0], first, last + 1);
    primaries.add(addresses[0] as string);
    for (const address of addresses) nodes.add(address);
  }
  return { owners, primaries: [...primaries], nodes: [...nodes] };
}

/** A node leaves the host out to mean the one at which it was reached. */
export function fullAddress(address: string, asked: string): string {
  return /^:\d+$/.test(address) ? asked.slice(0, asked.lastIndexOf(":")) + address : address;
}
