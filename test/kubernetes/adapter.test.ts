import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { createCluster } from "../../src/kubernetes/cluster.ts";
import { httpsTransport } from "../../src/kubernetes/https-transport.ts";
import { addressOf } from "../../src/kubernetes/kubeconfig.ts";
import { machineKey } from "../../src/model/resource-id.ts";
import { loopbackCertificate } from "../../src/sandbox/certificate.ts";
import { serveCluster } from "../../src/sandbox/kubernetes/server.ts";
import { minutes } from "../sandbox/rig.ts";
import { clusterRig, readValue, signal } from "./rig.ts";

describe("reading", () => {
  test("a snapshot holds every page, joins Nodes to machines and leaves out finished pods", async () => {
    const { azure, cluster, read } = clusterRig({ running: 3, group: "MC_Prod" });
    cluster.api.pageSize = 2;
    cluster.run({ name: "job", replicas: 6 });
    cluster.finish("job-0");
    const { nodes, pods } = await read();
    expect(nodes.map((node) => node.machineKey)).toEqual(azure.machines("work").all.map(({ id }) => machineKey(id)));
    expect(pods.map(({ name }) => name)).toEqual(["job-1", "job-2", "job-3", "job-4", "job-5"]);
    expect(pods[0].needs).toBe(pods[4].needs);
  });

  test.each(["nodes", "pods", "daemonsets", "poddisruptionbudgets"])(
    "a failed page of %s fails the read",
    async (kind) => {
      const { cluster, adapter } = clusterRig({ running: 3 });
      cluster.api.pageSize = 2;
      cluster.run({ name: "job", replicas: 3 });
      cluster.failPage(kind);
      expect(await adapter.read(signal)).toMatchObject({
        kind: "failed",
        failure: { message: expect.stringContaining(kind) },
      });
    },
  );

  test.each([
    ["a proxy's page", { status: 200, body: undefined }, "badReply"],
    ["a proxy's 404", { status: 404, body: undefined }, "badReply"],
    ["a list of junk", { status: 200, body: { items: [null] } }, "badReply"],
    ["a refusal", { status: 403, body: { kind: "Status", message: "no" } }, "forbidden"],
    ["throttling", { status: 429, body: { kind: "Status", message: "Too many requests" } }, "throttled"],
  ])("%s is a failure, never an empty cluster", async (_, reply, kind) => {
    const adapter = createCluster(async () => reply, Date.now);
    expect(await adapter.read(signal)).toMatchObject({ kind: "failed", failure: { kind } });
    expect(await adapter.podsOn("a", signal)).toMatchObject({ kind: "failed", failure: { kind } });
    if (reply.status === 200) return;
    expect(await adapter.evict({ namespace: "a", name: "b", uid: "c" }, signal)).toMatchObject({ failure: { kind } });
  });

  test("the cheap look is one call, and names only the pods that found no node", async () => {
    const { cluster, adapter } = clusterRig({ running: 1 });
    cluster.run({ name: "job", replicas: 3, cores: 3 });
    const waiting = cluster.pods().filter((pod) => pod.unschedulable);
    expect(readValue(await adapter.pendingPods(signal))).toEqual(waiting.map(({ uid }) => uid));
    expect([waiting.length, cluster.audit.reads]).toEqual([2, 1]);
  });

  test("Cluster Autoscaler's groups count while its status is fresh, in YAML and in the old text", async () => {
    const { cluster, read, wait, now } = clusterRig();
    cluster.setAutoscaler(["AKS-Batch-vmss"], now());
    expect((await read()).autoscalerGroups).toEqual(["aks-batch-vmss"]);
    wait(minutes(11));
    expect((await read()).autoscalerGroups).toEqual([]);
    const status = `Cluster-autoscaler status at 2026-01-05 01:10:30.123456789 +0100 CET:
Cluster-wide:
  Health:      Healthy (ready=3 unready=0)

NodeGroups:
  Name:        one
  Health:      Healthy (ready=1 cloudProviderTarget=1 (minSize=1, maxSize=5))

  Name:        two
`;
    cluster.intercept = ({ path }) =>
      path.includes("configmaps") ? { status: 200, body: { data: { status } } } : undefined;
    expect((await read()).autoscalerGroups).toEqual(["one", "two"]);
    wait(minutes(10));
    expect((await read()).autoscalerGroups).toEqual([]);
  });
});

describe("marks", () => {
  test("marking twice writes once, and a Node that changed since it was read is left alone", async () => {
    const { cluster, adapter, read, now } = clusterRig();
    const [first, second] = (await read()).nodes;
    const { node } = await adapter.mark(first, signal);
    expect(node).toMatchObject({ unschedulable: true, mark: { at: now(), foreignCordon: false } });
    await adapter.mark(node, signal);
    expect(cluster.audit.writes).toHaveLength(1);
    cluster.editNode(second.name, { cordoned: true });
    expect(await adapter.mark(second, signal)).toEqual({ kind: "changed" });
  });

  test("a garbled mark is taken off without lifting the cordon", async () => {
    const { cluster, adapter, read, names } = clusterRig();
    cluster.editNode(names[0], { cordoned: true, annotations: { "poolkeeper/cordon": "null" } });
    await adapter.unmark((await read()).nodes[0], signal);
    expect(cluster.node(names[0]).cordoned).toBe(true);
    expect(cluster.node(names[0]).annotations).toEqual({});
  });
});

describe("over HTTPS", () => {
  const SECRET = "s3cret-token";

  async function served() {
    const { cluster } = clusterRig();
    const server = await serveCluster(cluster, SECRET);
    onTestFinished(server.close);
    return { ...server, cluster, address: addressOf(server.kubeconfig) };
  }
  const readWith = (access, abort = signal) => createCluster(httpsTransport(access), Date.now).read(abort);

  test("a token, a kubeconfig's content and a UTF-16 kubeconfig file all reach the cluster", async () => {
    const { kubeconfig, address } = await served();
    const folder = mkdtempSync(join(tmpdir(), "poolkeeper-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const path = join(folder, "config");
    writeFileSync(path, `\ufeff${stringify(JSON.parse(kubeconfig)).replaceAll("\n", "\r\n")}`, "utf16le");
    for (const access of [
      { ...address, token: async () => SECRET },
      { kubeconfig, context: "sandbox" },
      { kubeconfig: path, context: "sandbox" },
    ]) {
      expect(readValue(await readWith(access)).nodes).toHaveLength(2);
    }
  });

  test("only the server and the authority are taken from a kubeconfig", async () => {
    const { kubeconfig, url, address } = await served();
    expect(address).toEqual({ server: url, ca: expect.any(String) });
    expect(["", "a: [", kubeconfig.replace("https:", "http:")].map(addressOf)).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test("each way of failing names its cause and no credential", async () => {
    const { kubeconfig, address } = await served();
    const stranger = Buffer.from((await loopbackCertificate()).cert).toString("base64");
    for (const [access, message] of [
      [{ kubeconfig: `users:\n- token: ${SECRET}\n  [`, context: "a" }, "not a valid kubeconfig"],
      [{ kubeconfig: SECRET, context: "a" }, "not the path"],
      [{ kubeconfig, context: "prod" }, 'no context "prod" with a cluster. Its contexts: sandbox'],
      [{ ...address, token: async () => `${SECRET}-old` }, "does not accept"],
      [{ ...address, token: async () => `${SECRET}\n` }, "ERR_INVALID_CHAR"],
      [{ ...address, token: () => Promise.reject(new Error(SECRET)) }, "Could not get an Entra token"],
      [{ ...address, ca: stranger, token: async () => SECRET }, "CERT"],
    ]) {
      const { failure } = await readWith(access);
      expect(failure.message).toContain(message);
      expect(failure.message).not.toContain(SECRET);
    }
  });

  test("an authority that is replaced in its file counts from the next request", async () => {
    const { kubeconfig, address } = await served();
    const folder = mkdtempSync(join(tmpdir(), "poolkeeper-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [config, path] = [JSON.parse(kubeconfig), join(folder, "ca.pem")];
    config.clusters[0].cluster = { server: address.server, "certificate-authority": path };
    const adapter = createCluster(httpsTransport({ kubeconfig: JSON.stringify(config), context: "sandbox" }), Date.now);
    const nodesTrusting = (authority) => {
      writeFileSync(path, authority);
      return adapter.nodes(signal);
    };
    const own = Buffer.from(address.ca, "base64");
    expect(readValue(await nodesTrusting(own))).toHaveLength(2);
    expect((await nodesTrusting((await loopbackCertificate()).cert)).failure.message).toContain("CERT");
    expect(readValue(await nodesTrusting(own))).toHaveLength(2);
  });

  test("a login that hangs ends with the signal", async () => {
    const { address } = await served();
    const caller = new AbortController();
    const token = () => new Promise(() => caller.abort());
    expect(await readWith({ ...address, token }, caller.signal)).toMatchObject({ failure: { kind: "unreachable" } });
  });
});
