// The sandbox on the real clock, with a cluster of 1,000 Nodes whose objects are as large and varied as real ones.
import { setTimeout as sleep } from "node:timers/promises";
import { Client, poolRoute } from "../../src/cli/client.ts";
import { startCloud } from "../../src/cli/demo/start.ts";
import { startAzurite } from "../../src/host/azurite.ts";
import { SimulatedCluster } from "../../src/sandbox/kubernetes/cluster.ts";
import { serveCluster } from "../../src/sandbox/kubernetes/server.ts";
import { node, POOLS, pod } from "./kubernetes-large-cluster.ts";

const NODES = 1000;

/** Keeps what the sandbox knows of an object, and takes the rest from a made-up one. */
function fleshedOut(object) {
  const { metadata, spec, status } = object;
  if (spec?.providerID) {
    const made = node(0);
    // As many labels as the made-up Node has, which keeps its size.
    const filler = Object.entries(made.metadata.labels).slice(Object.keys(metadata.labels).length);
    const labels = { ...Object.fromEntries(filler), ...metadata.labels };
    return { metadata: { ...made.metadata, ...metadata, labels }, spec, status: { ...made.status, ...status } };
  }
  const [, host, slot] = /^on-(\d+)-(\d+)$/.exec(metadata?.name ?? "") ?? [];
  if (!host) return object;
  const made = pod(Number(slot) * NODES + Number(host), NODES);
  const containers = [{ ...made.spec.containers[0], resources: spec.containers[0].resources }];
  const { uid, resourceVersion } = metadata;
  return {
    metadata: { ...made.metadata, uid, resourceVersion },
    spec: { ...made.spec, containers, nodeName: spec.nodeName },
    status,
  };
}

export async function startLargeWorld() {
  const [{ azure, server, settings }, azurite] = await Promise.all([
    startCloud({ timings: {}, throttling: true }),
    startAzurite(),
  ]);
  const cluster = new SimulatedCluster(azure, { aks: azure.addCluster({ name: "prod", systemPool: false }) });
  const pools = Array.from({ length: POOLS }, (_, index) => {
    const properties = { vmSize: "Standard_D16s_v5" };
    return azure.addAgentPool({ cluster: "prod", name: `pool${index}`, running: NODES / POOLS, properties });
  });
  for (const { name } of pools) cluster.join(name);
  for (const [index, { name }] of cluster.nodes().entries())
    cluster.run({ name: `on-${index}`, kind: "Deployment", replicas: 30, cores: 0.4, memoryGiB: 1 }, name);
  // Each kubelet writes its status every five minutes, at a time of its own.
  for (const [index, { name }] of cluster.nodes().entries()) cluster.node(name).reportedAt -= index * 300;

  let [bytes, nodeBytes, throttled] = [0, 0, 0];
  azure.onCall(({ status }) => status === 429 && throttled++);
  const counted = (text) => {
    bytes += text.length;
    return text;
  };
  /** The moment at which the last read ended, and the bytes until then. */
  let lastRead = { at: 0, bytes, nodeBytes };
  const fleshOutEvent = (line) => {
    const { type, object } = JSON.parse(line);
    const text = JSON.stringify({ type, object: fleshedOut(object) });
    if (object.spec?.providerID) nodeBytes += text.length;
    return counted(text);
  };
  const handle = (request) => {
    const { status, body, watch } = cluster.handle(request);
    if (watch) {
      const take = (withBookmark) => {
        const taken = watch.take(withBookmark);
        return { ...taken, text: taken.text.replace(/.+/g, fleshOutEvent) };
      };
      return { status, body, watch: { ...watch, take } };
    }
    if (request.path.endsWith("autoscaler-status")) lastRead = { at: Date.now(), bytes, nodeBytes };
    const full = body.items ? { ...body, items: body.items.map(fleshedOut) } : body;
    counted(JSON.stringify(full));
    return { status, body: full };
  };
  const token = (await server.credential.getToken([])).token;
  const apiServer = await serveCluster({ handle, publish: (url, ca) => cluster.publish(url, ca) }, token);

  return {
    azure,
    cluster,
    settings: {
      ...settings,
      AzureWebJobsStorage: azurite.connectionString,
      POOLKEEPER_SWEEP_SECONDS: "60",
      POOLKEEPER_LEASE_SECONDS: "60",
    },
    lastRead: () => lastRead,
    throttled: () => throttled,
    /** Declares the pools to the app at this address, and waits until it has seen all their Nodes. */
    async manageFrom(url) {
      server.deliverEventsTo({ url: `${url}/runtime/webhooks/eventgrid?functionName=resourceEvent` });
      const client = new Client(url, { actor: "bench" });
      const deadline = Date.now() + 300_000;
      for (const { name, id: resourceId } of pools) {
        const body = { name, resourceId, capacity: { min: 0, max: 200 }, kubernetes: { autoscale: true } };
        await client.call("PUT", poolRoute(name), { body });
        while ((await client.call("GET", poolRoute(name))).status.counts.running !== NODES / POOLS) {
          if (Date.now() > deadline) throw new Error(`The pool ${name} was not seen running.`);
          await sleep(1000);
        }
      }
    },
    close: () => Promise.all([server.close(), apiServer.close(), azurite.close()]),
  };
}
