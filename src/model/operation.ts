import type { Difference } from "./agent-pool/difference.ts";
import type { NonEmpty } from "./collections.ts";
import type { CloudFailure } from "./failure.ts";
import type { MachineName } from "./machine.ts";
import type { ScaleSet } from "./observation.ts";
import type { AgentPoolId } from "./resource-id.ts";
import type { Instant } from "./time.ts";

export type MachineVerb = "start" | "deallocate" | "delete";

/** One mutating ARM call. */
export type Write = ScaleSetWrite | AgentPoolWrite;

export type ScaleSetWrite =
  | { kind: MachineVerb; set: ScaleSet; machines: NonEmpty<MachineName> }
  | { kind: "grow"; set: ScaleSet; capacity: number };

export type AgentPoolWrite =
  | { kind: "delete"; pool: AgentPoolId; machines: NonEmpty<MachineName> }
  /** `from` is the pool that it was worked out from; without one, it creates the pool. */
  | {
      kind: "putPool";
      pool: AgentPoolId;
      properties: Record<string, unknown>;
      count: number;
      from?: { count: number; etag?: string };
      fields: readonly string[];
    };

export type WriteOutcome =
  | { kind: "accepted"; handle?: string; retryAfterMs?: number }
  /** Azure certainly did nothing. */
  | { kind: "refused"; failure: CloudFailure }
  /** It may have landed, or may yet. */
  | { kind: "unanswered"; failure: CloudFailure };

export type OperationReport =
  /** `unanswered`: the poll failed, so it may as well have ended. */
  | { readonly kind: "running"; readonly retryAfterMs?: number; readonly unanswered?: boolean }
  | { readonly kind: "succeeded" }
  | { readonly kind: "failed"; readonly failure: CloudFailure }
  /** Preempted, or its handle is gone: only the machines can tell what happened. */
  | { readonly kind: "lost" };

/** A write that we committed to, kept until its effect is seen or it can have none. */
export interface Operation {
  /** Sent as ARM's correlation id. */
  readonly id: string;
  readonly kind: Write["kind"];
  /** Every operation starts out unanswered, since the host may stop at any point of the call. */
  readonly phase: "unanswered" | "refused" | "accepted" | "succeeded" | "failed" | "lost";
  readonly sentAt: Instant;
  readonly expiresAt: Instant;
  /** The machines that it names and has not yet been seen to change. */
  readonly vmIds: readonly string[];
  readonly growth?: Growth;
  readonly put?: PoolPut;
  readonly handle?: string;
  readonly pollAt?: Instant;
  readonly failure?: CloudFailure;
}

export interface Growth {
  readonly asked: number;
  /** Machines that it should add and that no listing has shown yet. */
  readonly awaited: number;
  readonly forParking: boolean;
  /** Asks for less than is needed, because the quota refused more. */
  readonly reduced: boolean;
  readonly etag?: string;
  /** The capacity that a write to the scale set asks for. */
  readonly capacity?: number;
}

/** Azure took it, and has not reported a failure. */
export function wasAccepted({ phase }: Operation): boolean {
  return phase === "accepted" || phase === "succeeded" || phase === "lost";
}

/** Azure is done with it, and has not reported a failure. */
export function hasEnded({ phase }: Operation): boolean {
  return phase === "succeeded" || phase === "lost";
}

export function hasFailed({ phase }: Operation): boolean {
  return phase === "refused" || phase === "failed";
}

export interface PoolPut {
  readonly count: number;
  /** AKS picks the nodes that go. */
  readonly lowers: boolean;
  readonly etag?: string;
  /** What it is meant to mend, until the breaker has counted it. */
  readonly differences: readonly Difference[];
}
