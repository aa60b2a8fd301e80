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
      fields: string[];
    };

export type WriteOutcome =
  | { kind: "accepted"; handle?: string; retryAfterMs?: number }
  /** Azure certainly did nothing. */
  | { kind: "refused"; failure: CloudFailure }
  /** It may have landed, or may yet. */
  | { kind: "unanswered"; failure: CloudFailure };

export type OperationReport =
  /** `unanswered`: the poll failed, so it may as well have ended. */
  | { kind: "running"; retryAfterMs?: number; unanswered?: boolean }
  | { kind: "succeeded" }
  | { kind: "failed"; failure: CloudFailure }
  /** Preempted, or its handle is gone: only the machines can tell what happened. */
  | { kind: "lost" };

/** A write that we committed to, kept until its effect is seen or it can have none. */
export interface Operation {
  /** Sent as ARM's correlation id. */
  id: string;
  kind: Write["kind"];
  /** Every operation starts out unanswered, since the host may stop at any point of the call. */
  phase: "unanswered" | "refused" | "accepted" | "succeeded" | "failed" | "lost";
  sentAt: Instant;
  expiresAt: Instant;
  /** The machines that it names and has not yet been seen to change. */
  vmIds: string[];
  growth?: Growth;
  put?: PoolPut;
  handle?: string;
  pollAt?: Instant;
  failure?: CloudFailure;
}

export interface Growth {
  asked: number;
  /** Machines that it should add and that no listing has shown yet. */
  awaited: number;
  forParking: boolean;
  /** Asks for less than is needed, because the quota refused more. */
  reduced: boolean;
  etag?: string;
}

/** Azure took it, and has not reported a failure. */
export function wasAccepted({ phase }: Operation): boolean {
  return phase === "accepted" || phase === "succeeded" || phase === "lost";
}

export function hasFailed({ phase }: Operation): boolean {
  return phase === "refused" || phase === "failed";
}

export interface PoolPut {
  count: number;
  /** AKS picks the nodes that go. */
  lowers: boolean;
  etag?: string;
  /** What it is meant to mend, until the breaker has counted it. */
  differences: Difference[];
}
