import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";

/** Puts a stand-in's server on loopback. `host` includes the port. */
export async function serveOnLoopback(server: Server, port = 0): Promise<{ host: string; close(): Promise<void> }> {
  // Azure's SDK never drops an idle connection, so Node's five-second limit would now and then reset one under a request.
  server.keepAliveTimeout = 0;
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
