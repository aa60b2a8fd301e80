import type { V1Namespace } from "@kubernetes/client-node";
import type { Pod, Requirement } from "../model/kubernetes/objects.ts";
import type { KubernetesApi } from "./api.ts";
import type { OpenTerm } from "./needs.ts";

function format({ key, operator, values = [] }: Requirement): string {
  if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? key : `!${key}`;
  return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
}

/** Replaces each affinity term's namespace selector with the namespaces that it selects. Few clusters have any. */
export async function resolveNamespaces(api: KubernetesApi, pods: readonly Pod[]): Promise<void> {
  const selected = new Map<string, string[]>();
  for (const needs of new Set(pods.map((pod) => pod.needs))) {
    const terms: OpenTerm[] = [...needs.affinity, ...needs.antiAffinity];
    for (const term of terms) {
      if (!term.namespaceSelector) continue;
      const labelSelector = term.namespaceSelector.map(format).join(",");
      const names =
        selected.get(labelSelector) ??
        (await api.list<V1Namespace, string>("/api/v1/namespaces", (each) => each.metadata?.name, { labelSelector }));
      selected.set(labelSelector, names);
      Object.assign(term, { namespaces: [...term.namespaces, ...names] });
      delete term.namespaceSelector;
    }
  }
}
