import type { V1PersistentVolume, V1PersistentVolumeClaim, V1StorageClass } from "@kubernetes/client-node";
import type { Needs, NodeRule } from "../model/kubernetes/objects.ts";
import type { KubernetesApi, Wire } from "./api.ts";
import { nodeRuleOf } from "./needs.ts";

const ZONE = "topology.kubernetes.io/zone";

/** For each claim, by `namespace/name`, where its volume can be used. One that waits for no node has no entry. */
export type ClaimRules = ReadonlyMap<string, NodeRule[] | undefined>;

export async function readClaimRules(api: KubernetesApi): Promise<ClaimRules> {
  const claims = await api.list<V1PersistentVolumeClaim, { key: string; volume?: string; storageClass?: string }>(
    "/api/v1/persistentvolumeclaims",
    ({ metadata, spec }) => ({
      key: `${metadata?.namespace}/${metadata?.name}`,
      volume: spec?.volumeName,
      storageClass: spec?.storageClassName,
    }),
  );
  const volumes = new Map(await api.list<V1PersistentVolume, VolumeListItem>("/api/v1/persistentvolumes", volumeEntry));
  const classes = new Map(
    await api.list<V1StorageClass, VolumeListItem>("/apis/storage.k8s.io/v1/storageclasses", classEntry),
  );
  return new Map(
    claims.map(({ key, volume, storageClass }) => [key, volume ? volumes.get(volume) : classes.get(storageClass)]),
  );
}

type VolumeListItem = [name: string | undefined, rules: NodeRule[]];

function volumeEntry({ metadata, spec }: Wire<V1PersistentVolume>): VolumeListItem {
  // Volumes from before CSI name their zones in a label.
  const zones = (metadata?.labels?.[ZONE] ?? metadata?.labels?.["failure-domain.beta.kubernetes.io/zone"])?.split("__");
  const byLabel = zones && {
    nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: "In", values: zones }] }],
  };
  return [metadata?.name, nodeRuleOf("volume", spec?.nodeAffinity?.required ?? byLabel)];
}

function classEntry({
  metadata,
  volumeBindingMode,
  allowedTopologies = [],
}: Wire<V1StorageClass>): VolumeListItem | undefined {
  if (volumeBindingMode !== "WaitForFirstConsumer") return undefined;
  const anyOf = allowedTopologies.map(({ matchLabelExpressions = [] }) =>
    matchLabelExpressions.map(({ key, values }) => ({ key, operator: "In", values })),
  );
  return [metadata?.name, anyOf.length > 0 ? [{ source: "volume", anyOf }] : []];
}

export function withVolumes(needs: Needs, namespace: string, claims: readonly string[], known: ClaimRules): Needs {
  const rulesOf = (claim: string): NodeRule[] | undefined => known.get(`${namespace}/${claim}`);
  const unusable = claims.find((claim) => !rulesOf(claim));
  if (unusable) return { ...needs, obstacle: `its volume claim ${unusable} is missing or waits for a volume` };
  return { ...needs, nodeRules: [...needs.nodeRules, ...claims.flatMap((claim) => rulesOf(claim) ?? [])] };
}
