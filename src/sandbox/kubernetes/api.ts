import { deleteNode } from "./nodes.ts";
import { terminate, wake } from "./pods.ts";
import { renderAutoscalerStatus, renderBudget, renderDaemonSet, renderNode, renderPod } from "./render.ts";
import {
  allPods,
  changeNode,
  disruptionsAllowed,
  isHealthy,
  type KubernetesState,
  recordOf,
  type SimulatedNode,
  type SimulatedPod,
} from "./state.ts";

export type KubeRequest = { method: string; path: string; body?: unknown; caller?: string };
export type KubeReply = { status: number; body: unknown };

type Preconditions = { uid?: string; resourceVersion?: string };
type NodePatch = {
  metadata?: Preconditions & { annotations?: Record<string, string | null> };
  spec?: { unschedulable?: boolean | null };
};

const openListsKept = 16;

export function status(code: number, message: string, details?: object): KubeReply {
  return { status: code, body: { kind: "Status", status: code < 300 ? "Success" : "Failure", code, message, details } };
}

const conflict = status(409, "the object has been modified");

/** The part of the Kubernetes API that the poolkeeper ClusterRole reaches. */
export class KubeApi {
  /** The most items on a page, whatever the caller asks for. */
  pageSize = Number.POSITIVE_INFINITY;
  /** The rest of each list that is being paged, as it was when its first page was served. */
  private readonly openLists = new Map<string, object[]>();

  constructor(private readonly state: KubernetesState) {}

  answer({ method, path: target, body, caller = "" }: KubeRequest): KubeReply {
    const [path = "", search] = target.split("?");
    if (method === "GET") return this.get(path, new URLSearchParams(search));
    const [, nodeName] = /^\/api\/v1\/nodes\/([^/]+)$/.exec(path) ?? [];
    const [, namespace, podName] = /^\/api\/v1\/namespaces\/([^/]+)\/pods\/([^/]+)\/eviction$/.exec(path) ?? [];
    if (nodeName && (method === "PATCH" || method === "DELETE")) {
      const node = this.state.nodes.get(nodeName);
      if (!node) return status(404, `nodes "${nodeName}" not found`);
      return method === "PATCH" ? this.patch(node, Object(body)) : this.delete(node, Object(body).preconditions);
    }
    if (!podName || method !== "POST") return status(403, `${method} ${path} is forbidden`);
    const pod = allPods(this.state).find(({ name, workload }) => name === podName && workload.namespace === namespace);
    return pod
      ? this.evict(pod, Object(body).deleteOptions?.preconditions, caller)
      : status(404, `pods "${podName}" not found`);
  }

  private get(path: string, query: URLSearchParams): KubeReply {
    const { autoscaler, world } = this.state;
    if (path === "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status") {
      if (!autoscaler) return status(404, 'configmaps "cluster-autoscaler-status" not found');
      return { status: 200, body: renderAutoscalerStatus(autoscaler.groups, autoscaler.stoppedAt ?? world.now) };
    }
    const token = query.get("continue");
    const items = token ? this.openLists.get(token) : this.list(path, query.get("fieldSelector") ?? "");
    if (!items) return token ? status(410, "the continue token has expired") : status(403, `GET ${path} is forbidden`);
    const size = query.has("limit") ? Math.min(Number(query.get("limit")), this.pageSize) : items.length;
    const next = items.length > size ? String(++this.state.serial) : undefined;
    if (token) this.openLists.delete(token);
    if (next) this.openLists.set(next, items.slice(size));
    if (this.openLists.size > openListsKept) this.openLists.delete(this.openLists.keys().next().value ?? "");
    return { status: 200, body: { metadata: { continue: next }, items: items.slice(0, size) } };
  }

  private list(path: string, fieldSelector: string): object[] | undefined {
    const { state } = this;
    switch (path) {
      case "/api/v1/nodes":
        return [...state.nodes.values()].map((node) => renderNode(state, node));
      case "/api/v1/pods":
        return allPods(state)
          .filter(selectedBy(fieldSelector))
          .map((pod) => renderPod(state, pod));
      case "/apis/apps/v1/daemonsets":
        return [...state.workloads.values()].filter(({ kind }) => kind === "DaemonSet").map(renderDaemonSet);
      case "/apis/policy/v1/poddisruptionbudgets":
        return [...state.budgets.values()].map((budget) => renderBudget(state, budget));
      default:
        return undefined;
    }
  }

  private patch(node: SimulatedNode, { metadata = {}, spec = {} }: NodePatch): KubeReply {
    const { uid = node.uid, resourceVersion = String(node.version) } = metadata;
    if (uid !== node.uid || resourceVersion !== String(node.version)) return conflict;
    const merged = Object.entries({ ...node.annotations, ...metadata.annotations });
    changeNode(this.state, node, {
      annotations: Object.fromEntries(merged.flatMap(([key, value]) => (value === null ? [] : [[key, value]]))),
      cordoned: spec.unschedulable === undefined ? node.cordoned : spec.unschedulable === true,
    });
    wake(this.state);
    return { status: 200, body: renderNode(this.state, node) };
  }

  private delete(node: SimulatedNode, preconditions: Preconditions = {}): KubeReply {
    const { uid = node.uid, resourceVersion = String(node.version) } = preconditions;
    if (uid !== node.uid || resourceVersion !== String(node.version)) return conflict;
    deleteNode(this.state, node);
    return status(200, "");
  }

  private evict(pod: SimulatedPod, { uid = pod.uid }: Preconditions = {}, caller: string): KubeReply {
    const { state } = this;
    if (uid !== pod.uid) return conflict;
    const budget = state.budgets.get(pod.workload.name);
    if (budget && isHealthy(state, pod) && disruptionsAllowed(state, budget) < 1) {
      const message = `The disruption budget ${budget.workload} needs ${budget.minAvailable} healthy pods`;
      const causes = [{ reason: "DisruptionBudget", message }];
      return status(429, "Cannot evict pod as it would violate the pod's disruption budget.", { causes });
    }
    state.audit.evictions.push({ ...recordOf(pod), at: state.world.now, node: pod.nodeName, caller });
    terminate(state, pod);
    return status(201, "");
  }
}

function selectedBy(fieldSelector: string): (pod: SimulatedPod) => boolean {
  const terms = [...fieldSelector.matchAll(/([\w.]+)(!?=)([^,]*)/g)];
  return (pod) =>
    terms.every(([, field, operator, value]) => {
      const actual = field === "status.phase" ? pod.phase : (pod.nodeName ?? "");
      return (actual === value) === (operator === "=");
    });
}
