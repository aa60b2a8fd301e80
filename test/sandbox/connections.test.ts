// A server that drops idle connections resets a request now and then, and the app rightly takes that for an outage.
import { once } from "node:events";
import { createServer, get } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { serveOnLoopback } from "../../src/sandbox/loopback.ts";
import { startAzurite } from "../support/azurite.ts";

/** Node announces its limit on idle connections in this header. */
async function keepAliveOf(url) {
  const [response] = await once(get(url), "response");
  expect(response.resume().headers.connection).toBe("keep-alive");
  return response.headers["keep-alive"];
}

test("a stand-in keeps idle connections open, and closes all the same", async () => {
  const { host, close } = await serveOnLoopback(createServer((_, response) => response.end()));
  expect(await keepAliveOf(`http://${host}`)).toBeUndefined();
  await close();
  await expect(fetch(`http://${host}`)).rejects.toThrow();
});

test("each of the storage emulator's services keeps them for a day", async () => {
  const azurite = await startAzurite();
  onTestFinished(azurite.close);
  const endpoints = azurite.connectionString.match(/http:\/\/[^;]+/g);
  expect(await Promise.all(endpoints.map(keepAliveOf))).toEqual(Array(3).fill("timeout=86400"));
});
