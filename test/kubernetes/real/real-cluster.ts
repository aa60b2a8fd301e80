import { assumedClusterTimings, Kubelets } from "../../../src/sandbox/kubernetes/kubelets.ts";
import { absenceTaints, taintsWithout } from "../../../src/sandbox/kubernetes/nodes.ts";
import { until } from "./control-plane.ts";

const NODES = "/api/v1/nodes";
const PROBE = "probe";
const UNFINISHED = "fieldSelector=status.phase!=Succeeded";
const podPath = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
const readyCondition = (status, at) => {
  const time = new Date(at).toISOString();
  return [{ type: "Ready", status, lastTransitionTime: time, lastHeartbeatTime: time }];
};

export const isDaemon = (pod) => pod.metadata.ownerReferences?.[0]?.kind === "DaemonSet";

/** Plays the kubelets of a sandbox's machines against a real control plane. Nothing reaches it before `sync`. */
export class RealCluster {
  /** Each stop of a machine, with the pods other than daemons that the API server then had on its Node. */
  stops = [];
  /** The pods that were found terminating, which only an eviction brings about here. */
  evicted = [];
  private readonly steps = new Map();
  private readonly alive = new Set();
  private readonly kubelets;
  private readonly replies = new Map();
  private probes = 0;
  private wasWritten = false;
  private lastSeen = "";

  constructor(
    readonly plane,
    private readonly azure,
    aksId?,
    timings = {},
  ) {
    this.kubelets = new Kubelets(azure, this.registry(), { ...assumedClusterTimings, ...timings }, aksId);
  }

  join(set, setup = {}) {
    this.kubelets.join(set, setup);
  }

  /** Whether a machine has changed, or poolkeeper has written, since the last `sync`. */
  get isBehind() {
    return this.steps.size > 0 || this.wasWritten;
  }

  /** A cluster at rest gives the same answers, so the many looks of a virtual minute cost one real read. */
  watching(transport) {
    return async (request, signal) => {
      this.wasWritten ||= request.method !== "GET";
      if (request.streamSilenceMs) return transport(request, signal);
      const reply = (!this.wasWritten && this.replies.get(request.path)) || (await transport(request, signal));
      this.replies.set(request.path, reply);
      return reply;
    };
  }

  async nodes() {
    return (await this.plane.call("GET", NODES)).items.filter(({ metadata }) => metadata.name !== PROBE);
  }

  async pods(query = UNFINISHED) {
    return (await this.plane.call("GET", `/api/v1/pods?${query}`)).items;
  }

  createPod(pod) {
    return this.plane.call("POST", `/api/v1/namespaces/${pod.metadata.namespace ?? "default"}/pods`, pod);
  }

  async finish(app) {
    for (const pod of await this.pods(`labelSelector=app=${app}`)) {
      await this.plane.call("PATCH", `${podPath(pod)}/status`, { status: { phase: "Succeeded" } });
    }
  }

  /** Tells the control plane what has happened to the machines, and waits until it has done all that follows. */
  async sync() {
    this.azure.advance();
    const queues = [...this.steps.values()];
    this.steps.clear();
    this.wasWritten = false;
    this.replies.clear();
    await Promise.all(queues.map((steps) => steps.reduce((done, step) => done.then(step), Promise.resolve())));
    await until("the cluster is at rest", async () => {
      const [nodes, pods] = await Promise.all([this.nodes(), this.pods()]);
      const seen = [...nodes, ...pods].map(({ metadata }) => metadata.resourceVersion).join();
      if (seen === this.lastSeen) return true;
      this.lastSeen = seen;
      await Promise.all(pods.filter((pod) => this.alive.has(pod.spec.nodeName)).map((pod) => this.tend(pod)));
      await this.awaitScheduler();
      return false;
    });
  }

  /** Empties the control plane for the next test. */
  async clear() {
    const { call } = this.plane;
    for (const { metadata } of (await call("GET", "/api/v1/namespaces")).items) {
      for (const kind of [
        "apps/v1/deployments",
        "apps/v1/replicasets",
        "apps/v1/daemonsets",
        "policy/v1/poddisruptionbudgets",
      ]) {
        await call("DELETE", `/apis/${kind.replace("v1/", `v1/namespaces/${metadata.name}/`)}`);
      }
      await call("DELETE", `/api/v1/namespaces/${metadata.name}/pods`, { gracePeriodSeconds: 0 });
    }
    await call("DELETE", NODES);
  }

  private async tend(pod) {
    if (pod.metadata.deletionTimestamp) {
      if (!isDaemon(pod)) this.evicted.push(pod.metadata.name);
      await this.plane.call("DELETE", podPath(pod), { gracePeriodSeconds: 0 }, [404]);
    } else if (pod.status.phase === "Pending") {
      const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
      await this.plane.call("PATCH", `${podPath(pod)}/status`, { status }, [404]);
    }
  }

  /** A pod that fits only a label given just now is bound once the scheduler has seen all earlier changes. */
  private async awaitScheduler() {
    const { call, schedulerMetrics } = this.plane;
    const labels = { type: "virtual-kubelet", [PROBE]: String(++this.probes) };
    const node = {
      metadata: { name: PROBE, labels },
      spec: { taints: [{ key: PROBE, effect: "NoSchedule" }] },
      status: { allocatable: { pods: "9" } },
    };
    (await call("PATCH", `${NODES}/${PROBE}`, node, [404])) ?? (await call("POST", NODES, node));
    const containers = [{ name: PROBE, image: "example.invalid/probe" }];
    const pod = await this.createPod({
      metadata: { generateName: PROBE },
      spec: { containers, nodeSelector: labels, tolerations: [{ key: PROBE, operator: "Exists" }] },
    });
    await until("the scheduler has caught up", async () => (await call("GET", podPath(pod))).spec.nodeName);
    await call("DELETE", podPath(pod), { gracePeriodSeconds: 0 });
    const busy = /^scheduler_pending_pods\{queue="(active|backoff)"\} [1-9]/m;
    await until("the scheduler is idle", async () => !busy.test(await schedulerMetrics()));
  }

  private registry() {
    const { call } = this.plane;
    const queue = (name, step) => void this.steps.set(name, [...(this.steps.get(name) ?? []), step]);
    const read = (name) => call("GET", `${NODES}/${name}`, undefined, [404]);
    const retaint = async (name, change) => {
      const node = await read(name);
      return node && call("PATCH", `${NODES}/${name}`, { spec: { taints: change(node.spec.taints ?? []) } });
    };
    return {
      report: ({ name, labels, providerID, taints, allocatable }, since, startup) =>
        queue(name, async () => {
          const known = await read(name);
          const setup = (known && !startup.evenIfKnown ? [] : startup.taints).map((key) => ({
            key,
            effect: "NoSchedule",
          }));
          const own = [...taints, ...setup];
          const status = { allocatable, capacity: allocatable, conditions: readyCondition("True", since) };
          this.alive.add(name);
          if (!known)
            return call("POST", NODES, { metadata: { name, labels }, spec: { providerID, taints: own }, status });
          await call("PATCH", `${NODES}/${name}/status`, { metadata: { labels }, status });
          return retaint(name, (now) => [...taintsWithout(now, [...absenceTaints, ...own]), ...own]);
        }),
      reconfigure: () => {
        throw new Error("These kubelets do not follow a change of an agent pool's labels or taints.");
      },
      liftTaints: (name, keys) =>
        queue(name, () => retaint(name, (now) => now.filter(({ key }) => !keys.includes(key)))),
      fallSilent: (name, _machine, cause) =>
        queue(name, async () => {
          this.alive.delete(name);
          const pods = (await this.pods(`${UNFINISHED},spec.nodeName=${name}`)).filter((pod) => !isDaemon(pod));
          if (cause.by !== "setup") this.stops.push({ node: name, pods: pods.map(({ metadata }) => metadata.name) });
        }),
      markUnreachable: (name) => {
        const status = { conditions: readyCondition("Unknown", this.azure.world.now) };
        queue(name, async () => {
          if (this.alive.has(name)) return;
          await retaint(name, (now) => [...taintsWithout(now, absenceTaints), ...absenceTaints]);
          await call("PATCH", `${NODES}/${name}/status`, { status }, [404]);
        });
      },
    };
  }
}
