import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { QueueServiceClient } from "@azure/storage-queue";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startHost } from "../../src/host/host.ts";
import { startAzurite } from "../support/azurite.ts";

const appRoot = join(import.meta.dirname, "fixture");
const azurite = await startAzurite();
const queues = QueueServiceClient.fromConnectionString(azurite.connectionString);
const settings = { AzureWebJobsStorage: azurite.connectionString, SCHEDULE: "0/1 * * * * *", QUEUE: "jobs" };
const lines = [];
const log = (_level, message) => lines.push(message);
const logged = (pattern) => lines.filter((line) => pattern.test(line));
const untilLogged = (pattern, count = 1) =>
  vi.waitFor(() => expect(logged(pattern).length).toBeGreaterThanOrEqual(count), { timeout: 30_000 });
const host = await startHost({ port: 0, appRoot, settings, log });

afterAll(async () => {
  await host.close();
  await azurite.close();
});

async function call(path, init) {
  const response = await fetch(`${host.url}${path}`, init);
  return { status: response.status, headers: response.headers, body: await response.json().catch(() => undefined) };
}

async function enqueue(queueName, ...messages) {
  const queue = queues.getQueueClient(queueName);
  await queue.createIfNotExists();
  await Promise.all(messages.map((each) => queue.sendMessage(Buffer.from(JSON.stringify(each)).toString("base64"))));
  return queue;
}

describe("HTTP", () => {
  test("a request reaches the function for its method, and the reply comes back whole", async () => {
    const put = await call("/v1/things/a%20b?q=1&q=2", { method: "PUT", body: "é", headers: { "x-actor": "ops" } });
    expect(put).toMatchObject({
      status: 201,
      body: { functionName: "write", params: { name: "a b" }, query: ["1", "2"], actor: "ops", bytes: 2 },
    });
    expect(put.headers.get("etag")).toBe('"1"');
    expect((await call("/v1/things/a")).body.functionName).toBe("read");
  });

  test("overlapping routes go by the functions' names, as in Azure", async () => {
    expect((await call("/v1/things/special")).body.functionName).toBe("read");
  });

  test.each([
    ["GET", "/api/things/a"],
    ["POST", "/v1/things/a"],
  ])("%s %s is an unknown route", async (method, path) => {
    expect(await call(path, { method })).toMatchObject({ status: 404, body: { error: { code: "RouteNotFound" } } });
  });

  test("the app sees its settings and nothing else of this process's environment", async () => {
    expect((await call("/v1/settings")).body.sort()).toEqual(Object.keys(settings).sort());
  });

  test("a function's error goes to the log and not to the caller", async () => {
    const { status, body } = await call("/v1/throws");
    expect(status).toBe(500);
    expect(JSON.stringify(body)).not.toContain("secret");
    expect(logged(/"throws" failed: a secret detail/)).toHaveLength(1);
  });

  test("what the app prints goes to the log", async () => {
    await call("/v1/prints");
    expect(logged(/^printed/)).toEqual(["printed plainly", "printed as a warning"]);
  });

  test("a crashed app is replaced", async () => {
    expect((await call("/v1/crashes")).status).toBe(500);
    expect((await call("/v1/things/a")).status).toBe(201);
  });

  test.each([
    [{ host: "example.test" }, 403],
    [{ host: "127.0.0.1.example.test" }, 403],
    [{ host: "localhost:1", origin: "http://example.test" }, 403],
    [{ host: "localhost:1", origin: "http://localhost:2" }, 403],
    [{ host: "localhost:1", origin: "null" }, 403],
    [{ host: "localhost:1", origin: "http://localhost:1" }, 201],
  ])("headers %o give %i", async (headers, status) => {
    const [response] = await once(request(`${host.url}/v1/things/a`, { headers }).end(), "response");
    expect(response.resume().statusCode).toBe(status);
  });

  test("4 MiB is taken, and one byte more is not", async () => {
    const put = (bytes) => call("/v1/things/a", { method: "PUT", body: Buffer.alloc(bytes) });
    expect((await put(4 << 20)).body.bytes).toBe(4 << 20);
    expect(await put((4 << 20) + 1)).toMatchObject({ status: 413, body: { error: { code: "TooLarge" } } });
  });

  test.each([
    ["declared", { "content-length": 1 << 30 }, 1],
    ["chunked", {}, 5 << 20],
  ])("a %s oversize body is refused before it ends", async (_kind, headers, sentBytes) => {
    const upload = request(`${host.url}/v1/things/a`, { method: "PUT", headers }).on("error", () => {});
    upload.write(Buffer.alloc(sentBytes));
    const [response] = await once(upload, "response");
    upload.destroy();
    expect(response.statusCode).toBe(413);
  });
});

describe("Event Grid", () => {
  const deliver = (kind, body, name = "onEvent") =>
    call(`/runtime/webhooks/eventgrid?functionName=${name}`, {
      method: "POST",
      headers: { "aeg-event-type": kind },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });

  test.each([[[{ data: { validationCode: "c" } }]], [{ specversion: "1.0", data: '{"validationCode":"c"}' }]])(
    "the host answers the handshake %j itself",
    async (body) => {
      expect((await deliver("SubscriptionValidation", body)).body).toEqual({ validationResponse: "c" });
    },
  );

  test("each event of an array, or a lone CloudEvent, is one invocation", async () => {
    expect((await deliver("Notification", [{ id: "a" }, { id: "b" }])).status).toBe(202);
    expect((await deliver("notification", { specversion: "1.0", id: "c" })).status).toBe(202);
    expect(logged(/^event [abc]$/)).toHaveLength(3);
  });

  test.each([
    ["Notification", [{ id: "good" }, { id: "bad" }], "onEvent", 500],
    ["Notification", [], "missing", 404],
    ["Notification", [], "read", 404],
    ["Notification", "{", "onEvent", 400],
    ["Notification", [1], "onEvent", 400],
    ["SubscriptionValidation", [{}], "onEvent", 400],
    ["Other", [], "onEvent", 400],
    ["Unsubscribe", [], "onEvent", 202],
  ])("%s of %j to %s gives %i", async (kind, body, name, status) => {
    expect((await deliver(kind, body, name)).status).toBe(status);
  });
});

describe("timers and queues", () => {
  test("a timer runs on the schedule in a setting", () => untilLogged(/^tick false$/));

  test("no more than batch plus threshold messages run at once, and each is then deleted", async () => {
    const queue = await enqueue("jobs", ...Array.from({ length: 9 }, () => ({ name: "größe", ms: 100 })));
    await untilLogged(/^work größe try 1/, 9);
    await vi.waitFor(async () => expect((await queue.getProperties()).approximateMessagesCount).toBe(0), 30_000);
    expect(logged(/^work größe/)).toHaveLength(9);
    expect(logged(/^work größe .* beside [3-9]/)).toEqual([]);
  });

  test("a message that keeps failing moves to the poison queue", async () => {
    await enqueue("jobs", { name: "broken", fails: true });
    await untilLogged(/^poison broken$/);
    expect(logged(/^work broken/).map((line) => line.split(" ")[3])).toEqual(["1", "2", "3"]);
  });

  test("a message that is not base64 is set aside and not lost", async () => {
    await (await enqueue("jobs")).sendMessage('{"name":"plain"}');
    await untilLogged(/is not base64 and stays in jobs-poison/);
    expect(logged(/^work plain/)).toEqual([]);
  });

  test("polling outlasts a storage outage, and stopping waits for the message in hand", async () => {
    const port = Number(new URL(queues.url).port);
    let down = true;
    const relay = createServer((socket) => {
      socket.on("error", () => {});
      if (down) return socket.destroy();
      const upstream = connect(port, "127.0.0.1").on("error", () => {});
      socket.pipe(upstream).pipe(socket);
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void relay.close());
    const AzureWebJobsStorage = azurite.connectionString.replace(`:${port}/`, `:${relay.address().port}/`);
    const second = await startHost({
      port: 0,
      appRoot,
      log,
      settings: { ...settings, AzureWebJobsStorage, QUEUE: "far" },
    });
    onTestFinished(second.close);

    const queue = await enqueue("far", { name: "late", ms: 300 });
    await untilLogged(/Cannot read queue "far"/);
    down = false;
    await untilLogged(/^work late/);
    await second.close();
    expect((await queue.getProperties()).approximateMessagesCount).toBe(0);
    expect(logged(/Cannot read queue "far"/)).toHaveLength(1);
  });
});

describe("apps that misbehave", () => {
  function appWith(code, hostJson = {}) {
    const folder = mkdtempSync(join(tmpdir(), "poolkeeper-app-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const load = `const { app } = require("node:module").createRequire(${JSON.stringify(import.meta.url)})("@azure/functions");`;
    writeFileSync(join(folder, "app.cjs"), `${load} const handler = () => new Promise(() => {}); ${code}`);
    writeFileSync(join(folder, "package.json"), JSON.stringify({ main: "app.cjs" }));
    writeFileSync(join(folder, "host.json"), JSON.stringify(hostJson));
    return startHost({ port: 0, appRoot: folder, settings, log });
  }

  test.each([
    ['throw new Error("POOLKEEPER_SCOPES is missing")', "POOLKEEPER_SCOPES is missing"],
    ['app.get("a", { route: "x", handler }); app.http("b", { route: "X", handler })', "share a route and a method"],
    ['app.get("administer", handler)', "reserved"],
    ['app.timer("a", { schedule: "* * * * *", handler })', "six-field"],
    ['app.timer("a", { schedule: "%WHEN%", handler })', "The setting WHEN is missing"],
    ['app.storageBlob("a", { path: "p", connection: "c", handler })', '"blobTrigger"'],
  ])("%s does not start", async (code, message) => {
    await expect(appWith(code)).rejects.toThrow(message);
  });

  test("a wrong value in host.json is named", async () => {
    await expect(appWith("", { extensions: { queues: { batchSize: 33 } } })).rejects.toThrow("queues.batchSize");
  });

  test("an invocation past functionTimeout fails", async () => {
    const stuck = await appWith('app.get("hangs", handler)', { functionTimeout: "00:00:00.100" });
    onTestFinished(stuck.close);
    expect((await fetch(`${stuck.url}/api/hangs`)).status).toBe(500);
    expect(logged(/longer than the functionTimeout/)).toHaveLength(1);
  });
});
