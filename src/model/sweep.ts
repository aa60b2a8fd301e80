import type { RawProperties } from "./agent-pool/field.ts";
import type { Orchestration } from "./observation.ts";
import type { AgentPoolId, ClusterId, ScaleSetId, Scope } from "./resource-id.ts";
import type { Tags } from "./tags.ts";
import type { Instant } from "./time.ts";

/** Stands in for the subscription of a call that names none, as Resource Graph's do. */
export const TENANT = "tenant";

/** When Azure's buckets run low, looks give way in this order. */
export type Urgency = "safety" | "routine" | "urgent";

export interface SetRow {
  resource: ScaleSetId;
  capacity: number;
  tags: Tags;
  /** See `modelFingerprint`. Only in the list that is made for safety. */
  model?: string;
}

export interface ClusterRow {
  resource: ClusterId;
  nodeGroup: string;
  pools: readonly { resource: AgentPoolId; properties: RawProperties }[];
}

/** An Azure Monitor autoscale setting of a scale set. It may lie in another resource group than the set. */
export interface AutoscaleSettingRow {
  id: string;
  name: string;
  /** The set's key. */
  target: string;
  enabled: boolean;
}

/** A set's machines, counted by power state. */
export interface PowerCounts {
  total: number;
  running: number;
  deallocated: number;
}

export const NO_MACHINES: PowerCounts = { total: 0, running: 0, deallocated: 0 };

export function powerFingerprint({ total, running, deallocated }: PowerCounts): string {
  return `${total}/${running}/${deallocated}`;
}

/** What Resource Graph holds. Any row may be old or missing. */
export interface GraphRows {
  sets: SetRow[];
  /** Flexible sets without a profile, which have no capacity and cannot be pools. */
  setsWithoutSize?: ScaleSetId[];
  clusters: ClusterRow[];
  /** Of the sets in scope. Resource Graph silently leaves out those that the caller may not read. */
  autoscaleSettings: AutoscaleSettingRow[];
  /** By the set's key, for each kind of set that was asked about. A set without machines has no row. */
  power: Partial<Record<Orchestration, ReadonlyMap<string, PowerCounts>>>;
}

/** The autoscale settings that are on, by the key of their scale set. `missed`: by how many sweeps in a row. */
export type AutoscaledSets = Readonly<Record<string, Readonly<{ id: string; seenAt: Instant; missed?: number }>>>;

/** A row that disagrees with what we last read of its pool, or that shows a tagged set without one. */
export interface Mismatch {
  /** A digest of the row. When that changes, it is another mismatch. */
  row: string;
  since: Instant;
  askedAt?: Instant;
}

/** Why Resource Graph is not asked, and until when. */
export interface GraphPause {
  reason: string;
  until: Instant;
  attempts: number;
  /** It failed or did not reply, as in an outage. */
  isPassing?: boolean;
}

/** What one sweep leaves for the next. It is written only when it changes. */
export interface SweepMemory {
  /** By source, then by pool or tagged set. */
  mismatches: { graph: Record<string, Mismatch>; lists: Record<string, Mismatch> };
  refusal?: GraphPause;
  /** Subscriptions in which Resource Graph was found to miss a change. */
  distrusted: Record<string, GraphPause>;
  /** When each list that is made now and then, whether or not a pool needs it, was last made. */
  listedAt: Record<string, Instant>;
  /** The node groups of each configured resource group's clusters. */
  nodeGroups: Record<string, Scope[]>;
  /** The subscriptions whose last list met a passing fault. */
  outages?: string[];
  /** The stored `AutoscaledSets` are not empty. */
  hasAutoscaled?: boolean;
}

export const NO_MEMORY: SweepMemory = {
  mismatches: { graph: {}, lists: {} },
  distrusted: {},
  listedAt: {},
  nodeGroups: {},
};
