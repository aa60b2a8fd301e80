import type { V1PersistentVolume, V1PersistentVolumeClaim, V1StorageClass } from "@kubernetes/client-node";
import type { Needs, NodeRule } from "../model/kubernetes/objects.ts";
import type { Wire } from "./api.ts";
import type { WatchedKind } from "./copy/replica.ts";
import { nodeRuleOf } from "./needs.ts";

const ZONE = "topology.kubernetes.io/zone";

/** For each claim, by `namespace/name`, where its volume can be used. One that waits for no node has no entry. */
export type ClaimRules = ReadonlyMap<string, NodeRule[] | undefined>;

type Claim = { key: string; volume?: string; storageClass?: string };
type VolumeListItem = [name: string | undefined, rules: NodeRule[]];

export const CLAIMS: WatchedKind<V1PersistentVolumeClaim, Claim> = {
  path: "/api/v1/persistentvolumeclaims",
  compact: ({ metadata, spec }) => ({
    key: `${metadata?.namespace}/${metadata?.name}`,
    volume: spec?.volumeName,
    storageClass: spec?.storageClassName,
  }),
};

export const VOLUMES: WatchedKind<V1PersistentVolume, VolumeListItem> = {
  path: "/api/v1/persistentvolumes",
  compact: volumeEntry,
};

export const STORAGE_CLASSES: WatchedKind<V1StorageClass, VolumeListItem> = {
  path: "/apis/storage.k8s.io/v1/storageclasses",
  compact: classEntry,
};

export function claimRulesOf(
  claims: readonly Claim[],
  volumes: readonly VolumeListItem[],
  classes: readonly VolumeListItem[],
): ClaimRules {
  const [ofVolume, ofClass] = [new Map(volumes), new Map(classes)];
  return new Map(
    claims.map(({ key, volume, storageClass }) => [key, volume ? ofVolume.get(volume) : ofClass.get(storageClass)]),
  );
}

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
