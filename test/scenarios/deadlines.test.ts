import { once } from "node:events";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { systemRuntime } from "../../src/app/runtime.ts";
import { loopbackCertificate } from "../../src/sandbox/certificate.ts";
import { MINUTE, SECOND, world } from "../support/world.ts";
import { blocker, reached, writes } from "./probes.ts";

const leaseMs = 5 * SECOND;

/** A host that reaches the sandbox over HTTPS on loopback, with real timeouts. A reply that `withholds` is never sent. */
async function overHttps(withholds = (_request) => false) {
  const w = await world({ running: 2, options: { settings: { leaseMs } } });
  const { cert, key } = await loopbackCertificate();
  const hangUps = [];
  const server = createServer({ cert, key }, async (request, response) => {
    const { method, url, headers } = request;
    const reply = w.azure.handle({ method, url, headers, body: await text(request) });
    if (withholds(request)) hangUps.push(once(response, "close"));
    else response.writeHead(reply.status, reply.headers).end(reply.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  w.azure.world.origin = `https://127.0.0.1:${server.address().port}`;
  const { clock, uuid, log } = w.newHost();
  w.restart({
    settings: { ...w.settings, armEndpoint: w.azure.origin, armCa: cert },
    runtime: { clock: { ...systemRuntime(log).clock, now: clock.now }, uuid, log },
    httpClient: undefined,
  });
  return Object.assign(w, { hangUps });
}

test("a write that Azure never answers is hung up on at its deadline, and is not sent again", async () => {
  const { azure, pool, settle, hangUps, whileBusy } = await overHttps(({ url }) => url.includes("/deallocate"));
  await whileBusy(pool, () => pool.scaleTo(1));
  expect(await pool.reconcile()).toMatchObject({ actions: [{ type: "Deallocate" }] });
  expect(await Promise.all(hangUps)).toHaveLength(1);
  await settle();
  expect(reached(azure)).toEqual(["1"]);
  expect(await pool.removals()).toMatchObject([{ state: "done" }]);
});

test("a write that is told to wait 900 seconds ends the pass, and the SDK does not try again", async () => {
  const { azure, pool } = await overHttps();
  azure.faults.aim("throttle", { call: "scaleSet.deallocate", forMs: 15 * MINUTE });
  await pool.scaleTo(1);
  await pool.reconcile();
  expect(writes(azure)).toMatchObject([{ status: 429 }]);
  // The wait is jittered by up to a tenth.
  const message = expect.stringMatching(/Next try at 09:(15:\d\d|16:([0-2]\d|30)) UTC/);
  expect(await blocker(pool)).toEqual({ reason: "Throttled", message });
});
