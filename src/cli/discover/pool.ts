import type { Orchestration } from "../../model/observation.ts";

/** Who sets a pool's size today. `nothingFound` is no proof: a script or a pipeline leaves no trace that is read here. */
export interface CurrentScaler {
  kind: "autoscaleSetting" | "tag" | "aksAutoscaler" | "aks" | "poolkeeper" | "nothingFound" | "unknown";
  description: string;
}

export interface ParkingVerdict {
  canPark: boolean | null;
  /** Why it cannot, or why that is unknown. */
  whyNot: string | null;
}

/** One scale set or agent pool, as `discover` shows it. Null stands for unknown, except in `whyNot`. */
export interface DiscoveredPool extends ParkingVerdict {
  name: string;
  kind: "scaleSet" | "agentPool";
  resourceId: string;
  /** An agent pool's own scale set, which is not listed by itself. */
  scaleSetId?: string | null;
  orchestration: Orchestration | null;
  vmSize: string | null;
  spot: boolean | null;
  /** A scale set's `sku.capacity`, which counts parked machines, or an agent pool's `count`, which does not. */
  size: number | null;
  running: number | null;
  parked: number | null;
  scaledBy: CurrentScaler;
  notes: string[];
}

export interface Discovery {
  pools: DiscoveredPool[];
  /** What could not be read, each with its cause. */
  unknown: string[];
}
