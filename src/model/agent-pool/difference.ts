import { listed, quoted } from "../wording.ts";

/** What becomes of a difference. Only `InPlace` is ever written. */
const CHANGES = ["InPlace", "NeedsNewPool", "Downgrade", "AheadOfControlPlane", "Refused", "GivenUp"] as const;
export type ChangeKind = (typeof CHANGES)[number];

export const WRITES_BEFORE_GIVING_UP = 3;

export interface Difference {
  /** The path under `properties`, such as `upgradeSettings.maxSurge`, `nodeLabels.team` or `nodeTaints.gpu:NoSchedule`. */
  readonly field: string;
  /** Null for a key that is to be removed. */
  readonly wanted: unknown;
  /** Null when the pool has no such value. */
  readonly live: unknown;
  readonly change: ChangeKind;
  /** Writing it makes AKS reimage, drain or remove nodes, or evict pods. */
  readonly disruptive: boolean;
  /** For `Refused`: the rule of AKS's that the change would break. */
  readonly rule?: string;
}

/** For each difference that is still there, how many successful writes it has survived. */
export type Breaker = readonly Readonly<{ field: string; wanted: unknown; writes: number }>[];

const OUTCOMES: Record<ChangeKind, string> = {
  InPlace: "changes in place",
  NeedsNewPool: "cannot change on this pool: create a new one, or change the spec",
  Downgrade: "a pool is never moved to an older version: raise the version in the spec",
  AheadOfControlPlane: "a pool cannot be newer than its control plane: upgrade the cluster first",
  Refused: "not written, since AKS would refuse it",
  GivenUp: `still different after ${WRITES_BEFORE_GIVING_UP} writes, so no longer written: look for a policy or another tool that sets it, or change the spec`,
};

export function describeDifferences(differences: readonly Difference[]): string {
  return `${listed(differences.map(describeDifference))}.`;
}

export function describeDifference({ field, wanted, live, change, disruptive, rule }: Difference): string {
  const shown = (value: unknown): string => (value === null ? "unset" : quoted(value));
  const outcome = `${OUTCOMES[change]}${change === "InPlace" && disruptive ? ", and disrupts running nodes" : ""}`;
  return `${field} is ${shown(live)} and should be ${shown(wanted)} (${outcome}${rule ? `: ${rule}` : ""})`;
}
