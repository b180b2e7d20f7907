export interface Pool<Connection> {
  readonly all: Connection[];
  use<T>(work: (connection: Connection) => Promise<T>): Promise<T>;
}

/** Further loops queue, as they would for an application's pool. */
const maxConnections = 64;

/** Connections opened beforehand, one for each loop. Unlike the drivers' own pools, it sets no timers. */
export async function openPool<Connection>(
  loops: number,
  connect: () => Promise<Connection>,
): Promise<Pool<Connection>> {
  const all: Connection[] = await Promise.all(Array.from({ length: Math.min(loops, maxConnections) }, connect));
  const idle = [...all];
  const waiting: ((connection: Connection) => void)[] = [];
  return {
    all,
    async use(work) {
      const connection = idle.pop() ?? (await new Promise<Connection>((resolve) => waiting.push(resolve)));
      try {
        return await work(connection);
      } finally {
        const next = waiting.shift();
        if (next) next(connection);
        else idle.push(connection);
      }
    },
  };
}
