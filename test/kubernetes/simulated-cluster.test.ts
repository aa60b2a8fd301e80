import { expect, test } from "vitest";
import { SimulatedCluster } from "../../src/sandbox/kubernetes/cluster.ts";
import { cordonTaint } from "../../src/sandbox/kubernetes/manifests.ts";
import { minutes, rig } from "../sandbox/rig.ts";
import { clusterRig, signal } from "./rig.ts";

const taintKeys = (node) => node.taints.map(({ key }) => key);

test("a new machine registers behind its startup taint, and takes the waiting job once that lifts", () => {
  const { azure, cluster, wait } = clusterRig({ running: 0 }, { startupTaints: ["setup"] });
  cluster.run({ name: "job", cores: 2, runMs: minutes(10) });
  expect(cluster.pods("job")).toMatchObject([{ unschedulable: true }]);
  azure.others.resize("work", 1);
  wait(minutes(3));
  expect(cluster.nodes().map(taintKeys)).toEqual([["setup"]]);
  expect(cluster.pods("job")).toMatchObject([{ phase: "Pending" }]);
  wait(minutes(4));
  expect(cluster.pods("job")).toMatchObject([{ phase: "Running" }]);
  wait(minutes(10));
  expect(cluster.pods("job")).toMatchObject([{ phase: "Succeeded" }]);
  expect(azure.nextDueAt()).toBeUndefined();
});

test("a stopped machine's Node stays Ready for a while, its pods stay Running, and the stop is on record", () => {
  const { azure, cluster, wait, names } = clusterRig({ running: 1 });
  cluster.run({ name: "db", kind: "StatefulSet", protected: true });
  cluster.run({ name: "logs", kind: "DaemonSet" });
  azure.others.deallocate(azure.machine("work", "0"));
  wait(30_000);
  expect(cluster.node(names[0]).ready).toBe(true);
  wait(minutes(10));
  expect(cluster.node(names[0]).ready).toBe(false);
  expect(taintKeys(cluster.node(names[0]))).toContain("node.cloudprovider.kubernetes.io/shutdown");
  expect(cluster.pods("db")).toMatchObject([{ phase: "Running", nodeName: names[0] }]);
  expect(cluster.audit.stops).toMatchObject([{ cause: { by: "other" }, pods: [{ name: "db-0", protected: true }] }]);
  azure.others.start(azure.machine("work", "0"));
  wait(minutes(2));
  expect(cluster.node(names[0])).toMatchObject({ ready: true, taints: [] });
});

test("an evicted pod comes back under a new uid, and a budget refuses the eviction that would break it", async () => {
  const { cluster, adapter, read, wait } = clusterRig();
  cluster.run({ name: "db", kind: "StatefulSet", replicas: 2 });
  cluster.setBudget("db", 1);
  const [first, second] = (await read()).pods;
  expect(await adapter.evict(first, signal)).toEqual({ kind: "done" });
  expect(await adapter.evict(second, signal)).toMatchObject({ kind: "refusedByBudget" });
  wait(minutes(1));
  expect(cluster.pods(first.name)).toMatchObject([{ phase: "Running" }]);
  expect(await adapter.evict(first, signal)).toEqual({ kind: "changed" });
  expect(cluster.audit.evictions).toMatchObject([{ uid: first.uid, caller: "poolkeeper" }]);
});

test("agent pools join their cluster, and AKS evicts whatever is on a node that it picks", () => {
  const { azure, wait } = rig();
  azure.addCluster({ name: "prod", systemPool: false });
  const cluster = new SimulatedCluster(azure, { aks: "prod" });
  azure.addAgentPool({ cluster: "prod", name: "batch", running: 1, properties: { nodeLabels: { team: "data" } } });
  cluster.run({ name: "job", protected: true, nodeSelector: { team: "data" } });
  azure.aks.updatePool("batch", { count: 0 });
  wait(minutes(5));
  expect(cluster.audit.evictions).toMatchObject([{ name: "job-0", protected: true, caller: "aks" }]);
});

test("a Node flaps while its machine runs on", () => {
  const { azure, cluster, wait, names } = clusterRig({ running: 1 });
  cluster.flap(names[0], minutes(2));
  wait(minutes(1));
  expect([cluster.node(names[0]).ready, azure.machines("work").running]).toEqual([false, 1]);
  wait(minutes(2));
  expect(cluster.node(names[0])).toMatchObject({ ready: true, taints: [] });
});

test("a pod whose binding reaches a Node that is no longer Ready is evicted like those that were there", () => {
  const { cluster, wait, names } = clusterRig({ running: 1 });
  cluster.run({ name: "late" }, names[0], { bindMs: 4000 });
  cluster.flap(names[0], minutes(20));
  wait(minutes(4));
  expect(cluster.pods("late")).toMatchObject([{ nodeName: names[0] }]);
  wait(minutes(2));
  expect(cluster.pods("late").filter(({ nodeName }) => nodeName)).toEqual([]);
});

test("a cordon keeps off neither a pod that tolerates it, nor one whose binding is on its way", () => {
  const { azure, wait } = rig();
  azure.addScaleSet({ name: "work", running: 1 });
  const cluster = new SimulatedCluster(azure, { timings: { bindMs: 4000 } });
  cluster.join("work");
  cluster.run({ name: "early" });
  expect(cluster.pods("early")[0].nodeName).toBeUndefined();
  cluster.editNode("work000000", { cordoned: true });
  cluster.run({ name: "tolerant", tolerates: [cordonTaint] });
  cluster.run({ name: "late" });
  wait(minutes(1));
  expect(cluster.pods().map(({ phase }) => phase)).toEqual(["Running", "Running", "Pending"]);
});
