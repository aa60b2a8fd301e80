import type { Scope } from "./resource-id.ts";

export interface Settings {
  scopes: Scope[];
  armEndpoint: string;
  /** PEM certificates to trust for the ARM endpoint, in place of the system's. */
  armCa?: string;
  /** A path or the content, for clusters that are not AKS. */
  kubeconfig?: string;
  sweepMs: number;
  leaseMs: number;
  /** Every pool is suspended, and nothing can resume it. */
  observeOnly: boolean;
  /** The pod watch keeps watching between the timer's ticks. */
  liveWatch?: boolean;
}
