import type { V1DaemonSet, V1Node, V1Pod, V1PodDisruptionBudget } from "@kubernetes/client-node";
import type { ClusterSnapshot, DaemonSet, DisruptionBudget, Node, Pod } from "../model/kubernetes/objects.ts";
import type { Instant } from "../model/time.ts";
import type { KubernetesApi, Wire } from "./api.ts";
import { readAutoscalerGroups } from "./autoscaler-status.ts";
import { resolveNamespaces } from "./namespaces.ts";
import { needsOf, selectorOf } from "./needs.ts";
import { compactNode } from "./nodes.ts";
import { compactPod, sharing, UNFINISHED, volumeClaimsOf } from "./pods.ts";
import { readClaimRules, withVolumes } from "./volumes.ts";

export async function readSnapshot(api: KubernetesApi, readAt: Instant): Promise<ClusterSnapshot> {
  // Nodes first: a pod that was bound before a cordon seen here is then sure to be listed.
  const nodes = await api.list<V1Node, Node>("/api/v1/nodes", compactNode);
  const pods = await readPods(api);
  const [daemonSets, budgets, autoscalerGroups] = await Promise.all([
    api.list<V1DaemonSet, DaemonSet>("/apis/apps/v1/daemonsets", compactDaemonSet),
    api.list<V1PodDisruptionBudget, DisruptionBudget>("/apis/policy/v1/poddisruptionbudgets", compactBudget),
    readAutoscalerGroups(api, readAt),
  ]);
  return { readAt, nodes, pods, daemonSets, budgets, autoscalerGroups };
}

async function readPods(api: KubernetesApi): Promise<Pod[]> {
  const share = sharing();
  const claimants = new Map<Pod, string[]>();
  const compact = (raw: Wire<V1Pod>): Pod => {
    const pod = compactPod(raw, share);
    const claims = volumeClaimsOf(raw);
    if (claims.length > 0) claimants.set(pod, claims);
    return pod;
  };
  const pods = await api.list<V1Pod, Pod>("/api/v1/pods", compact, { fieldSelector: UNFINISHED });
  await resolveNamespaces(api, pods);
  if (claimants.size === 0) return pods;
  const rules = await readClaimRules(api);
  return pods.map((pod) => {
    const claims = claimants.get(pod);
    return claims ? { ...pod, needs: share(withVolumes(pod.needs, pod.namespace, claims, rules)) } : pod;
  });
}

function compactDaemonSet({ metadata = {}, spec }: Wire<V1DaemonSet>): DaemonSet | undefined {
  const { namespace = "", name = "" } = metadata;
  const template = spec?.template;
  return (
    template?.spec && { namespace, name, needs: needsOf(template.spec, namespace, template.metadata?.labels ?? {}) }
  );
}

function compactBudget({ metadata = {}, spec, status }: Wire<V1PodDisruptionBudget>): DisruptionBudget {
  const { namespace = "", name = "" } = metadata;
  return { namespace, name, selector: selectorOf(spec?.selector), disruptionsAllowed: status?.disruptionsAllowed ?? 0 };
}
