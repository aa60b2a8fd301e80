import type { Cluster } from "../kubernetes/cluster.ts";
import type { LogRecord } from "../log.ts";
import type { Moment } from "../plan.ts";
import type { Settings } from "../settings.ts";
import type { Instant } from "../time.ts";
import type { Azure } from "./azure.ts";
import type { GitHub } from "./github.ts";
import type { Pipelines } from "./pipelines.ts";
import type { Fleet, Pools, Store } from "./store.ts";
import type { CheckInRows, DemandLogs, JobRows } from "./work-rows.ts";

export interface Clock {
  now(): Instant;
  sleep(ms: number): Promise<void>;
  /** Runs `work` with a signal that aborts after `ms`. */
  within<T>(ms: number, work: (signal: AbortSignal) => Promise<T>): Promise<T>;
}

export interface Runtime {
  clock: Clock;
  uuid(): string;
  log(record: LogRecord): void;
}

/** Whom a valid token stands for. Object ids are in lower case. */
export interface Principal {
  oid: string;
  name: string;
  groups: string[];
  /** `groups` is then empty. */
  hasTooManyGroups: boolean;
}

/** Everything outside a handler. */
export interface Services extends Runtime {
  settings: Settings;
  azure: Azure;
  pipelines: Pipelines;
  /** By a name from `clusterOf`. */
  cluster(name: string): Cluster;
  github: GitHub;
  store: Store;
  /** Throws a `Refusal` unless the token is valid. */
  verifyToken(token: string): Promise<Principal>;
}

/** All that a dry run needs. Nothing can be written through it. */
export interface ReadServices extends Runtime, Pick<Services, "cluster"> {
  settings: Pick<Settings, "scopes" | "leaseMs" | "observeOnly" | "callers" | "githubProblem">;
  azure: Omit<Azure, "send">;
  pipelines: Omit<Pipelines, "send">;
  store: {
    pools: Pick<Pools, "read" | "summary" | "managerOf" | "namesLinkedTo" | "named">;
    checkIns: Pick<CheckInRows, "of">;
    demand: Pick<DemandLogs, "read">;
    jobs: Pick<JobRows, "open" | "polling">;
    images: Pick<Store["images"], "all">;
    fleet: Pick<Fleet, "suspension" | "lastSweep" | "autoscaleSettings">;
  };
}

export function momentOf({ clock, uuid }: Runtime): Moment {
  return { now: clock.now(), nonce: uuid() };
}
