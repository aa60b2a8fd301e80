// What the monitor tells the checkers.

import type { PipelineRequest, PipelineResponse } from "@azure/core-rest-pipeline";
import type { ClusterRequest } from "../../src/kubernetes/transport.ts";
import type { CheckInReply } from "../../src/model/check-in.ts";
import type { RemovalRequest } from "../../src/model/ledger.ts";
import type { LogRecord } from "../../src/model/log.ts";
import type { Services } from "../../src/model/ports/services.ts";
import type { PoolSpec } from "../../src/model/spec/schema.ts";
import type { PoolProperties } from "../../src/sandbox/aks/model.ts";
import type { HttpResponse } from "../../src/sandbox/arm/protocol.ts";
import type { CallRecord, ChangeRecord } from "../../src/sandbox/audit.ts";
import type { SimulatedNode, SimulatedPod } from "../../src/sandbox/kubernetes/state.ts";
import type { TableWrite } from "../../src/store/table.ts";
import type { Agent, Said } from "./agent.ts";
import type { Invocation } from "./invocation.ts";
import type { Simulation } from "./simulation.ts";
import type { ShownMachine, View } from "./view.ts";
import type { Stored, WatchedPool } from "./watched-pool.ts";
import type { WireCall } from "./wire.ts";

export interface UserRequest {
  method: string;
  /** Without the query. */
  url: string;
  /** A preview's token, sent as `expect`. */
  token?: string;
  body?: Partial<RemovalRequest & PoolSpec & { count: number; adopt: boolean; confirm: boolean }>;
  headers?: Record<string, string>;
}

export const isPreview = ({ url }: UserRequest): boolean => url.startsWith("previews/");

export interface Previews {
  token: string;
  previews: { name: string; park: number; delete: number; held: { reason: string }[] }[];
}

/** Status 0: the host died. */
export interface Reply {
  status: number;
  body?: Partial<Previews> & {
    error?: { code: string; message: string; details?: Partial<Previews> };
    removals?: { id: string }[];
    status?: { held: { reason: string }[]; conditions: Record<"type" | "status" | "reason" | "message", string>[] };
  };
}

/** One write of a pool's row. */
export interface Commit {
  pool: WatchedPool;
  invocation: Invocation;
  at: number;
  before?: Stored;
  after?: Stored;
  /** What the invocation had been shown of the pool. */
  view?: View;
  /** What the last pass before it had been shown, if a removal may still be admitted on that. */
  lastPassView?: View;
  /** It is a pass, and has taken its view in. */
  observed: boolean;
  /** Its status says that a removal would be more than a preview showed. */
  isHeldToPreview?: boolean;
  /** It asks its fallback to carry machines. */
  hasShortfall?: boolean;
  /** Those that have landed so far. */
  writes: Write[];
}

/** One call to ARM or to the cluster. */
export interface Exchange {
  invocation: Invocation;
  sentAt: number;
  /** The call whose reply the invocation had got last. */
  after?: WireCall;
  commit?: Commit;
}

/** A call to GitHub or to Azure Pipelines that has landed. */
export interface CiExchange extends Exchange {
  method: string;
  url: string;
  response: HttpResponse;
  landedAt: number;
}

export type WriteKind = "grow" | "start" | "deallocate" | "delete" | "put";

/** A mutating ARM call as it is sent. It may never land. */
export interface Sending extends Exchange {
  kind: WriteKind;
  ids: string[];
}

export interface ArmExchange extends Exchange {
  call: CallRecord;
  /** The operation that the call started, or that it polled and found to have succeeded. */
  operationId?: string;
}

export interface WriteBody {
  instanceIds?: string[];
  machineNames?: string[];
  sku: { capacity: number };
  tags?: Record<string, string>;
  properties: PoolProperties;
}

/** A mutating ARM call that has landed. */
export interface Write extends ArmExchange {
  pool: WatchedPool;
  kind: WriteKind;
  body: WriteBody;
  ids?: string[];
  /** The machines of its commit's view that it names. */
  named: ShownMachine[];
}

/** A write whose pass committed what it had read. "No guess" fails every other. */
export type PlannedWrite = Write & { view: View; stored: Stored; commit: Commit };

export type MachineChange = ChangeRecord & { kind: "machine" };

/** The Node or pod that a Kubernetes write named, as it was just before. */
export interface ClusterWrite extends Exchange {
  request: ClusterRequest;
  node?: SimulatedNode;
  pod?: SimulatedPod;
}

export interface Listener {
  stored?(commit: Commit): void;
  /** Any transaction on the state table has landed. */
  rows?(invocation: Invocation, writes: readonly TableWrite[]): void;
  /** Any call to Azure is on its way, also one that is not for ARM. */
  requested?(invocation: Invocation, request: PipelineRequest, reply: Promise<PipelineResponse>): void;
  sending?(sending: Sending): void;
  called?(exchange: ArmExchange): void;
  /** The reply has reached the host. */
  answered?(exchange: ArmExchange): void;
  wrote?(write: Write): void;
  /** Follows `wrote`. */
  wroteAsPlanned?(write: PlannedWrite): void;
  changed?(pool: WatchedPool, change: MachineChange): void;
  /** A pass, or a request, has made the last call of its read of a cluster. */
  readCluster?(): void;
  /** A Kubernetes write has succeeded. */
  wroteToCluster?(write: ClusterWrite): void;
  /** An agent has heard `work` in reply to what it said. */
  toldToWork?(agent: Agent, said: Said): void;
  /** `services` are those of the invocation that answers. */
  checkingIn?(agent: Agent, said: Said, services: Services): void;
  /** The reply is made, whether or not the agent will hear it. */
  checkedIn?(agent: Agent, said: Said, services: Services, reply: CheckInReply): void;
  calledCi?(exchange: CiExchange): void;
  /** The reply has reached the host. */
  answeredByCi?(exchange: CiExchange): void;
  logged?(invocation: Invocation, record: LogRecord): void;
  asked?(request: UserRequest): void;
  replied?(request: UserRequest, reply: Reply, startedAt: number): void;
  ended?(invocation: Invocation): void;
}

export type Checker = (parts: {
  sim: Simulation;
  fail(pool: WatchedPool | undefined, message: string): void;
}) => Listener;

export const stopsMachines = (kind: WriteKind): boolean => kind === "delete" || kind === "deallocate";
