import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unzipSync } from "fflate";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { Client } from "../../src/cli/client.ts";
import { startCloud } from "../../src/cli/demo/start.ts";
import { loadFunctionApp } from "../../src/host/function-app.ts";
import { startHost } from "../../src/host/host.ts";
import { SimulatedCluster } from "../../src/sandbox/kubernetes/cluster.ts";
import { serveCluster } from "../../src/sandbox/kubernetes/server.ts";
import { poolkeeper } from "../cli/run.ts";

const folder = mkdtempSync(join(tmpdir(), "poolkeeper-package-"));
const appRoot = join(folder, "unpacked");

beforeAll(() => {
  execFileSync(process.execPath, ["scripts/package.js", join(folder, "build")]);
  mkdirSync(join(appRoot, "chunks"), { recursive: true });
  for (const [file, contents] of Object.entries(unzipSync(readFileSync(join(folder, "build/poolkeeper.zip")))))
    writeFileSync(join(appRoot, file), contents);
});
afterAll(() => rmSync(folder, { recursive: true }));

test("the zip and the folder that azd deploys hold the same files, with nothing that runs only locally", () => {
  const azdFolder = join(folder, parse(readFileSync("azure.yaml", "utf8")).services.poolkeeper.dist);
  const files = readdirSync(appRoot, { recursive: true });
  expect(readdirSync(appRoot)).toEqual(["chunks", "functions.js", "host.json", "package.json"]);
  expect(readdirSync(azdFolder, { recursive: true })).toEqual(files);
  const code = files.filter((file) => file.endsWith(".js")).map((file) => readFileSync(join(appRoot, file), "utf8"));
  expect(/SimulatedAzure|startAzurite|listenOnLoopback/.exec(code.join())?.[0]).toBeUndefined();
});

test("unpacked where there is no node_modules, it registers every function", async () => {
  const declared = readdirSync("functions").flatMap(
    (file) => readFileSync(join("functions", file), "utf8").match(/(?<=^app\.\w+\(")\w+/gm) ?? [],
  );
  const app = await loadFunctionApp({
    bundle: join(appRoot, "functions.js"),
    settings: { POOLKEEPER_SCOPES: "/subscriptions/any", AzureWebJobsStorage: "UseDevelopmentStorage=true" },
    timeoutMs: 60_000,
    log: () => {},
  });
  await app.close();
  expect(declared).toContain("sweep");
  expect(app.functions.map(({ name }) => name).sort()).toEqual(declared.sort());
});

test("and with both of its lazy libraries it scales a pool in the sandbox and reads its cluster", async () => {
  const { azure, server, settings } = await startCloud();
  onTestFinished(() => server.close());
  const set = azure.addScaleSet({ name: "runners", running: 1, parked: 1 });
  const cluster = new SimulatedCluster(azure, {});
  cluster.join("runners");
  const api = await serveCluster(cluster, "token");
  onTestFinished(() => api.close());
  const host = await startHost({
    port: 0,
    appRoot,
    settings: { ...settings, POOLKEEPER_KUBECONFIG: api.kubeconfig },
    log: () => {},
  });
  onTestFinished(() => host.close());

  const body = { name: "runners", resourceId: set.id, capacity: { desired: 2 }, kubernetes: { cluster: "sandbox" } };
  await new Client(host.url, { actor: "test" }).call("PUT", "pools/runners", { body });
  const { code, stdout } = await poolkeeper(["doctor", "--url", host.url]);
  expect(stdout).toMatch(/^ok +cluster sandbox: Read \d nodes?\.$/m);
  expect(code).toBe(0);
  await vi.waitFor(() => expect(azure.machines(set)).toMatchObject({ running: 2, everCreated: 0 }), 20_000);
});
