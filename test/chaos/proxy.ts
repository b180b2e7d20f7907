import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type Faults, outage } from "./faults.js";

/** A loopback TCP proxy to a loopback port, and the faults of a network between them. */
export async function startProxy(serverPort: number) {
  const links = new Set<{ client: Socket; server: Socket }>();
  let state: "open" | "losing replies" | "holding requests" | "down" = "open";
  let lostReplies = 0;

  const proxy = createServer({ noDelay: true }, (client) => {
    if (state === "down") return void client.destroy();
    const server = connect({ port: serverPort, host: "127.0.0.1", noDelay: true });
    const link = { client, server };
    links.add(link);
    if (state === "holding requests") server.cork();
    client.on("data", (bytes) => server.write(bytes));
    server.on("data", (bytes) => (state === "losing replies" ? lostReplies++ : client.write(bytes)));
    // What a client sent before it died still arrives.
    client.on("error", () => {}).on("close", () => state === "holding requests" || server.end());
    server.on("error", () => {});
    server.on("close", () => {
      links.delete(link);
      client.destroy();
    });
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");

  function cutAll() {
    for (const { client, server } of links) for (const socket of [client, server]) socket.destroy();
  }

  /** Lets requests land for a moment while their replies vanish, and then cuts every connection. */
  async function loseReplies(next: typeof state) {
    const before = lostReplies;
    state = "losing replies";
    await sleep(60);
    cutAll();
    state = next;
    return lostReplies > before;
  }

  const faults: Faults = {
    "cut connections": () => loseReplies("open"),
    async "cut the network"(random, fleet) {
      const fired = await loseReplies("down");
      if (fired) await outage(random, fleet);
      state = "open";
      return fired;
    },
    async "delay requests"(random, fleet) {
      state = "holding requests";
      for (const { server } of links) server.cork();
      await outage(random, fleet);
      const fired = [...links].some(({ server }) => server.writableLength > 0);
      state = "open";
      for (const { client, server } of links) client.destroyed ? server.end() : server.uncork();
      return fired;
    },
  };

  return {
    port: (proxy.address() as AddressInfo).port,
    faults,
    stop() {
      proxy.close();
      cutAll();
    },
  };
}
