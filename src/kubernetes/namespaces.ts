import type { V1Namespace } from "@kubernetes/client-node";
import type { Needs, PodTerm, Requirement } from "../model/kubernetes/objects.ts";
import type { KubernetesApi } from "./api.ts";
import type { OpenTerm } from "./needs.ts";

function format({ key, operator, values = [] }: Requirement): string {
  if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? key : `!${key}`;
  return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
}

/** The names of the namespaces that each label selector selects. */
export type SelectedNamespaces = ReadonlyMap<string, readonly string[]>;

function labelSelectorOf({ namespaceSelector }: OpenTerm): string | undefined {
  return namespaceSelector?.map(format).join(",");
}

/** The label selectors by which affinity terms choose namespaces. Few clusters have any. */
export function namespaceSelectorsOf(all: Iterable<Needs>): string[] {
  const terms = [...all].flatMap(({ affinity, antiAffinity }) => [...affinity, ...antiAffinity]);
  return [...new Set(terms.flatMap((term) => labelSelectorOf(term) ?? []))];
}

export async function readNamespaces(api: KubernetesApi, selectors: readonly string[]): Promise<SelectedNamespaces> {
  const selected = new Map<string, string[]>();
  for (const labelSelector of selectors) {
    const names = api.list<V1Namespace, string>("/api/v1/namespaces", (each) => each.metadata?.name, { labelSelector });
    selected.set(labelSelector, await names);
  }
  return selected;
}

/** Replaces each affinity term's namespace selector with the namespaces that it selects. */
export function withNamespaces(needs: Needs, selected: SelectedNamespaces): Needs {
  if (namespaceSelectorsOf([needs]).length === 0) return needs;
  const resolve = (term: OpenTerm): PodTerm => {
    const { selector, topologyKey, namespaces } = term;
    const names = selected.get(labelSelectorOf(term) ?? "");
    return names ? { selector, topologyKey, namespaces: [...namespaces, ...names] } : term;
  };
  return { ...needs, affinity: needs.affinity.map(resolve), antiAffinity: needs.antiAffinity.map(resolve) };
}
