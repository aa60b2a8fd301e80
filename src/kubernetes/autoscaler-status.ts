import type { V1ConfigMap } from "@kubernetes/client-node";
import { parse } from "yaml";
import { type Instant, MINUTE } from "../model/time.ts";
import { type KubernetesApi, kubernetesStatusOf, refusal, type Wire } from "./api.ts";
import type { ClusterRequest } from "./transport.ts";

/** A running Cluster Autoscaler rewrites its status every scan, by default each ten seconds. */
const STALE_AFTER = 10 * MINUTE;

const GO_TIME = /(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(?:\.\d+)? ([+-]\d\d)(\d\d)/;

export async function readAutoscalerGroups(api: KubernetesApi, now: Instant): Promise<string[]> {
  const path = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status";
  const request: ClusterRequest = { method: "GET", path };
  const reply = await api.send(request);
  if (reply.status === 404 && kubernetesStatusOf(reply)) return [];
  if (reply.status !== 200) throw refusal(request, reply);
  const { metadata, data } = reply.body as Wire<V1ConfigMap>;
  const status = data?.status ?? "";
  const [, day, time, hours, minutes] =
    GO_TIME.exec(metadata?.annotations?.["cluster-autoscaler.kubernetes.io/last-updated"] ?? status) ?? [];
  // A status without a readable time is taken to be live.
  const isStale = now - Date.parse(`${day}T${time}${hours}:${minutes}`) > STALE_AFTER;
  return isStale ? [] : groupsIn(status).map((name) => name.toLowerCase());
}

/** The status is YAML since Cluster Autoscaler 1.30, and was text for people before. */
function groupsIn(status: string): string[] {
  if (!/^nodeGroups:/m.test(status)) return [...status.matchAll(/^ *Name: +(\S+)/gm)].flatMap(([, name]) => name ?? []);
  const groups: { name?: unknown }[] = parse(status, { logLevel: "error" }).nodeGroups ?? [];
  return groups.map(({ name }) => String(name));
}
