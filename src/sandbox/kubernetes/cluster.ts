import { resolveCluster } from "../../sandbox/aks/setup.ts";
import type { VmState } from "../../sandbox/compute/model.ts";
import type { SimulatedAzure } from "../azure.ts";
import type { SetRef } from "../truth.ts";
import { KubeApi, type KubeReply, type KubeRequest, status } from "./api.ts";
import { assumedClusterTimings, type ClusterTimings, Kubelets } from "./kubelets.ts";
import type { NodeSetup, Workload } from "./manifests.ts";
import { flapNode, nodeRegistry } from "./nodes.ts";
import { bindAfter, keepReplicas, removePod, succeed, takeTurn, wake } from "./pods.ts";
import {
  allPods,
  type ClusterAudit,
  changeNode,
  type KubernetesState,
  type SimulatedNode,
  type SimulatedPod,
  type WrittenEvent,
} from "./state.ts";
import { type OpenWatch, streamAtOnce } from "./watch-cache.ts";

type StreamedReply = KubeReply & { stream?: AsyncIterable<string> };

export type ClusterOptions = {
  /** An AKS cluster of the sandbox. All of its agent pools join, also those that are created later. */
  aks?: SetRef;
  timings?: Partial<ClusterTimings>;
  /** Whether its cloud provider taints a shut-down Node out-of-service, as older ones do not. Default: on AKS. */
  marksOutOfService?: boolean;
};

const clusterCounts = new WeakMap<SimulatedAzure, number>();

/** A small Kubernetes cluster whose Nodes are the sandbox's machines, on the sandbox's clock. */
export class SimulatedCluster {
  /** A reserved name that never resolves, until the cluster is served. */
  server = "";
  /** Runs before each request is answered. It may change the cluster, or answer instead. */
  intercept: ((request: KubeRequest) => KubeReply | undefined) | undefined;
  readonly api: KubeApi;
  private readonly state: KubernetesState;
  private readonly kubelets: Kubelets;
  private readonly aksId: string | undefined;
  private unreachableUntil = 0;
  private readonly failing: string[] = [];

  constructor(
    private readonly azure: SimulatedAzure,
    options: ClusterOptions = {},
  ) {
    const timings = { ...assumedClusterTimings, ...options.timings };
    const audit = { evictions: [], stops: [], events: [], writes: [], reads: 0 };
    const empty = { nodes: new Map(), workloads: new Map(), budgets: new Map(), serial: 0, isTurnDue: false };
    const aks = options.aks === undefined ? undefined : azure.cluster(options.aks);
    const ordinal = clusterCounts.get(azure) ?? 0;
    clusterCounts.set(azure, ordinal + 1);
    const { marksOutOfService = aks !== undefined } = options;
    this.state = { ...empty, ordinal, marksOutOfService, world: azure.world, timings, audit };
    this.api = new KubeApi(this.state);
    this.aksId = aks?.id;
    this.kubelets = new Kubelets(azure, nodeRegistry(this.state), timings, aks?.id);
    this.publish(`https://${aks?.name ?? "cluster"}.kubernetes.sandbox.invalid`, "no certificate");
  }

  get audit(): ClusterAudit {
    this.azure.advance();
    return this.state.audit;
  }

  /** Sets the address that AKS hands out for this cluster. */
  publish(server: string, caPem: string): void {
    this.server = server;
    if (this.aksId)
      resolveCluster(this.azure.world, this.aksId).kubeconfig = kubeconfigFor(server, caPem, "never-log-me");
  }

  /** Throws while the cluster is unreachable. */
  handle(request: KubeRequest): KubeReply {
    const { audit } = this;
    const { now } = this.state.world;
    if (now < this.unreachableUntil)
      throw Object.assign(new Error("The cluster is unreachable."), { code: "ETIMEDOUT" });
    const reply = this.intercept?.(request) ?? this.failedPage(request) ?? this.api.answer(request);
    const { method, path, caller = "" } = request;
    if (method === "GET" || path.endsWith("?dryRun=All")) audit.reads++;
    else if (path.endsWith("/events"))
      audit.events.push({ at: now, caller, status: reply.status, event: Object(request.body) });
    else audit.writes.push({ at: now, caller, method, path, status: reply.status });
    return reply.watch ? { ...reply, watch: this.whileReachable(reply.watch) } : reply;
  }

  /** Stands in for HTTPS in a client. */
  transport(caller = ""): (request: KubeRequest) => Promise<StreamedReply> {
    return async (request) => this.handleAtOnce({ ...request, caller });
  }

  /** Like `handle`, on a virtual clock: a watch gives what it has, and ends. */
  handleAtOnce(request: KubeRequest): StreamedReply {
    const { watch, ...reply } = this.handle(request);
    return watch ? { ...reply, stream: streamAtOnce(watch) } : reply;
  }

  /** Makes a scale set's machines Nodes, or says more about those of an agent pool. */
  join(set: SetRef, setup: NodeSetup = {}): void {
    this.kubelets.join(set, setup);
  }

  /** A running machine that had not joined becomes a Ready Node now. */
  joinLate(machine: VmState): void {
    this.azure.advance();
    this.kubelets.joinLate(machine);
  }

  /** Adds a workload, or changes the one of that name. With `on`, its waiting pods are bound to that Node, come what may. */
  run(workload: Workload, on?: string, { bindMs = 0 } = {}): void {
    this.azure.advance();
    const { workloads } = this.state;
    const fresh = { kind: "Job" as const, namespace: "default", replicas: 1, pods: new Set<SimulatedPod>() };
    const controller = Object.assign(workloads.get(workload.name) ?? { ...fresh, created: 0, succeeded: 0 }, workload, {
      version: ++this.state.serial,
    });
    workloads.set(workload.name, controller);
    if (on) {
      keepReplicas(this.state, controller);
      for (const pod of controller.pods)
        if (!pod.nodeName && !pod.isBinding) bindAfter(this.state, pod, this.node(on), bindMs);
    }
    takeTurn(this.state);
  }

  /** Ends the running pods of a workload, or the one pod of that name, as successes. */
  finish(name: string): void {
    for (const pod of this.pods(name)) if (pod.phase === "Running") succeed(this.state, pod);
  }

  /** Deletes a workload and its pods, or one pod, at once. */
  delete(name: string): void {
    for (const pod of this.pods(name)) removePod(this.state, pod);
    this.state.workloads.delete(name);
  }

  workloadNames(): string[] {
    return [...this.state.workloads.keys()];
  }

  /** Gives a workload a disruption budget. Under two of them, its pods cannot be evicted. */
  setBudget(workload: string, minAvailable: number, name = workload): void {
    this.state.budgets.set(name, { name, workload, minAvailable });
  }

  deleteBudget(name: string): void {
    this.state.budgets.delete(name);
  }

  /** Shows a Cluster Autoscaler that manages these scale sets, or that did until `stoppedAt`. */
  setAutoscaler(groups: string[], stoppedAt?: number): void {
    this.state.autoscaler = { groups, stoppedAt };
  }

  /** Cluster Autoscaler stops in good order, for good or for a restart, and deletes its status. */
  removeAutoscaler(): void {
    this.state.autoscaler = undefined;
  }

  /** The Node is not Ready for this long, while its machine runs on. False if it was not Ready before. */
  flap(name: string, forMs: number): boolean {
    return flapNode(this.state, this.node(name), forMs);
  }

  /** What an operator does with kubectl. */
  editNode(
    name: string,
    edit: Partial<Pick<SimulatedNode, "cordoned" | "annotations" | "labels" | "taints" | "allocatable">>,
  ): void {
    changeNode(this.state, this.node(name), edit);
    wake(this.state);
  }

  /** 0 ends an outage. */
  beUnreachable(forMs: number): void {
    this.azure.advance();
    this.unreachableUntil = this.state.world.now + forMs;
  }

  /** The next list of this resource fails on its last page. */
  failPage(resource: "nodes" | "pods" | "daemonsets" | "poddisruptionbudgets"): void {
    this.failing.push(resource);
  }

  nodes(): readonly Readonly<SimulatedNode>[] {
    this.azure.advance();
    return [...this.state.nodes.values()];
  }

  findNode(name: string): SimulatedNode | undefined {
    this.azure.advance();
    return this.state.nodes.get(name.toLowerCase());
  }

  node(name: string): SimulatedNode {
    const node = this.findNode(name);
    if (!node) throw new Error(`The sandbox cluster has no Node "${name}".`);
    return node;
  }

  /** What `kubectl describe` would show of the pod or Node of this name, or of all, had no event expired. */
  events(name?: string): WrittenEvent[] {
    const stored = this.audit.events.flatMap(({ status, event }) => (status === 201 ? event : []));
    return stored.filter(({ involvedObject }) => name === undefined || involvedObject.name === name);
  }

  /** All pods, those of one workload, or the one of that name. */
  pods(name?: string): SimulatedPod[] {
    this.azure.advance();
    return allPods(this.state).filter((pod) => name === undefined || pod.name === name || pod.workload.name === name);
  }

  private whileReachable({ seconds, take }: OpenWatch): OpenWatch {
    return {
      seconds,
      take: (withBookmark) => {
        this.azure.advance();
        return this.state.world.now < this.unreachableUntil ? { text: "", isBroken: true } : take(withBookmark);
      },
    };
  }

  private failedPage(request: KubeRequest): KubeReply | undefined {
    const index = this.failing.findIndex((resource) => request.path.includes(`/${resource}?`));
    if (index < 0 || !request.path.includes("limit=")) return undefined;
    const reply = this.api.answer(request);
    if (Object(reply.body).metadata?.continue) return reply;
    this.failing.splice(index, 1);
    return status(500, "etcdserver: request timed out");
  }
}

export function kubeconfigFor(server: string, caPem: string, token: string, context = "sandbox"): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": context,
    clusters: [
      { name: context, cluster: { server, "certificate-authority-data": Buffer.from(caPem).toString("base64") } },
    ],
    contexts: [{ name: context, context: { cluster: context, user: context } }],
    users: [{ name: context, user: { token } }],
  });
}
