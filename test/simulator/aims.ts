/** Which calls a fault counts, and the most and the fewest of them that it lets pass. */
export type Aim = [site: RegExp, most: number, fewest?: number];

const headWrites = /^head (lock|write)/;
const headReads = /^head read/;
const anyCall = /./;
const ownWork = /^(head|other|increment|count)/;
const onePhase = /atomic/;

const writes: Aim[] = [
  [/^head lock/, 1],
  [/^head lock.*secondary/, 0],
  [/^head write/, 0],
  [/^head write/, 1],
  [/^head write/, 2],
  [/^increment/, 1, 1],
];

export const aims = {
  anywhere: [
    [headWrites, 3],
    [headWrites, 3],
    [/^head lock/, 1],
    [/^head write/, 1],
    [/^other write/, 1],
    [ownWork, 10],
    [anyCall, 16],
  ],
  anyCall: [
    [anyCall, 4],
    [anyCall, 10],
    [anyCall, 25],
  ],
  writes,
  onePhase: [
    [onePhase, 0],
    [onePhase, 0],
    [onePhase, 0],
    [onePhase, 0],
    [onePhase, 1],
    [headReads, 1],
    [ownWork, 6],
  ],
  /** A group comes after its members' first runs. */
  groupInOnePhase: [
    [onePhase, 5, 2],
    [onePhase, 5, 2],
    [onePhase, 8],
    [ownWork, 30, 8],
  ],
  group: [
    [/^head write/, 3, 1],
    [/^head write/, 3, 1],
    [/^head lock/, 8, 3],
    [headWrites, 14, 4],
    [ownWork, 40, 10],
  ],
  commitPoint: [
    [/^head write/, 0],
    [/^head write/, 0],
    [/^head write/, 1, 1],
    [/^head lock/, 1],
  ],
  pastCommit: [[/^head write/, 1, 1]],
  notices: [...writes, [/^head write/, 0], [/^other write/, 0], [/^other write/, 1]],
  reads: [
    [headReads, 2],
    [headReads, 2],
    [headReads, 5],
    [ownWork, 5],
  ],
  runs: [
    [/^head lock.* ack/, 0],
    [/^head lock.* ack/, 0],
    [/^head write/, 0],
    [/^head write/, 0],
    [/^head write/, 1],
    [headReads, 1],
    [headReads, 3],
    [/^other write/, 1],
    [ownWork, 15],
  ],
  registry: [
    [/^meta swap mcontrol/, 0],
    [/^meta swap mcontrol/, 0],
    [/^meta (swap|get) mcontrol/, 3],
    [ownWork, 2],
  ],
  controlReads: [[/^meta get mcontrol/, 3]],
  heartbeats: [[/^head lock.*primary/, 1, 1]],
  locks: [[/^head lock/, 0]],
  order: [
    [/^(increment|count)/, 0],
    [/^head lock/, 0],
  ],
  placing: [
    [/^meta swap mcontrol/, 2, 1],
    [/^meta swap mcontrol/, 3],
    [ownWork, 10],
  ],
  restore: [
    [/^head write/, 0],
    [headWrites, 2],
    [headWrites, 12],
    [/^meta swap mcontrol/, 1],
    [/^meta swap mcontrol/, 4],
  ],
  scans: [
    [/^other read/, 0],
    [/^other read/, 3],
    [/^other read scan n/, 0],
    [/^other read scan n/, 0],
    [ownWork, 8],
    [anyCall, 20],
  ],
  /** Where a pass, a build or a clearing has announced itself, and has yet to look. */
  firstScan: [[/^head read scan/, 0]],
  laterScans: [[/^head read scan/, 3, 1]],
  sweeps: [
    [/^head read scan/, 2],
    [/^meta swap mcontrol/, 1, 1],
    [/^other read/, 3],
  ],
  notifications: [[/^other read scan n/, 0]],
  /** A build changes the catalogue three times. */
  building: [[/^meta (swap mcontrol|put mcatalogue)/, 5, 2]],
  /** Whoever meets a lock reads its primary, and then the other cells. */
  questions: [[headReads, 3, 1]],
  laterTimestamps: [[/^(increment|count)/, 2, 1]],
  /** Notifications, reminders and history, which come between the locks and the commit point. */
  hints: [[/^other write put [nye]/, 0]],
  acks: [[/^head read get ack/, 0]],
  removals: [[/^other write remove n/, 0]],
  secondTimestamp: [[/^increment/, 1, 1]],
  secondaries: [[/^head lock.*secondary/, 0]],
  /** Before its last lock, or before it gives up its first. */
  halfLocked: [
    [/^head (lock.*secondary|write)/, 0],
    [/^head write/, 0],
  ],
  answers: [[headReads, 0]],
  backlog: [
    [/^other/, 0],
    [/^other/, 1],
    [/^other/, 1],
    [anyCall, 8],
  ],
  upkeep: [
    [anyCall, 4],
    [anyCall, 12],
    [ownWork, 1],
    [ownWork, 4],
    [ownWork, 12],
    [/^other/, 2],
    [/^other/, 2],
    [headWrites, 3],
  ],
} satisfies Record<string, Aim[]>;

export type AimName = keyof typeof aims;
