// The shapes of a pool's row and of its archive. Text that a release may add values to is left open.
import * as z from "zod";
import { ORDERED_ID } from "../model/history.ts";
import { MACHINE_STATES } from "../model/machine.ts";
import { AGENT_VERBS } from "../model/pipelines.ts";
import type { PoolDetail, PoolSummary } from "../model/record.ts";
import { parsePoolId } from "../model/resource-id.ts";
import { instantShape as instant, suspensionShape } from "./shapes.ts";

const string = z.string();
const count = z.number();
const flag = z.boolean();
const machines = z.int().min(0);
const action = z.enum(["Delete", "Deallocate"]);
const counts = z.object(Object.fromEntries(MACHINE_STATES.map((state) => [state, count])));
const failure = z.object({ kind: string, code: string, message: string });
const backoff = z.object({ attempts: count, until: instant, failure });
const streak = z.object({ state: string, seenMs: count, readAt: instant });
const delay = z.object({ since: instant, message: string });
const reasoned = z.object({ reason: string, message: string });
const bootTimes = z.object({ count, totalMs: count });
const machineName = z.object({
  id: string,
  vmId: string,
  name: string,
  computerName: string.optional(),
  nodeName: string.optional(),
});

function allOptional(shape: z.ZodRawShape): z.ZodObject {
  return z.object(shape).partial();
}

/** Not the schema that reads a user's spec: that one may grow stricter, and what it once accepted must still open. */
const spec = allOptional({
  owner: string,
  suspended: flag,
  capacity: allOptional({ min: machines, max: machines, desired: machines }),
  scaleDownMode: action,
  scaleIn: z.enum(["Auto", "OnRequest"]),
  maxRemovalsPerHour: count,
  parked: allOptional({ min: machines, max: machines, maxAge: string }),
  warmUp: string,
  startTimeout: string,
  schedules: z.object({ name: string, timeZone: string }).array(),
  fallbackTo: string,
  fallbackFor: string.array(),
  replacedBy: string,
  replaces: string,
  kubernetes: allOptional({ cluster: string, autoscale: flag, unneededTime: string, startupTaints: string.array() }),
  properties: z.object({}),
  demand: allOptional({
    storageQueue: string,
    serviceBus: string,
    github: allOptional({ organization: string, repository: string }).extend({ labels: string.array() }),
    azurePipelines: z.object({ organization: string, pool: string, maxParallel: count.optional() }),
    perMachine: count,
    spare: machines,
    idleTime: string,
  }),
  checkIn: allOptional({ timeout: string }),
  refresh: allOptional({ maxLifetime: string, batch: z.union([count, string]) }),
}).extend({ name: string, resourceId: string.refine((id) => parsePoolId(id) !== undefined) });

const report = allOptional({
  observedAt: instant,
  target: count,
  setback: z.object({ since: instant, blocker: reasoned.optional() }),
  warnings: reasoned.array(),
  atMaximum: delay,
  creating: delay,
  diff: z.object({ field: string }).array(),
  unplaceable: z.object({ pod: string, reason: string }).array(),
  targetFor: z.object({ workload: string, running: count, waiting: count }).array(),
  keptNodes: z.object({ node: string, reason: string }).array(),
  waitingPods: z.object({ pod: string, since: instant, reason: string }).array(),
  schedule: allOptional({ nextChangeAt: instant }),
  ifResumed: z.object({}),
  work: z.object({ machines: count }),
}).extend({
  targetReason: string,
  counts,
  conditions: reasoned.extend({ type: string, status: string, since: instant }).array(),
  held: reasoned.extend({ lookAgainAt: instant.optional() }).array(),
});

const offered = z.object({}).array();
const nodes = z.object({
  cluster: string,
  scaleSet: string,
  offer: z.object({
    name: string,
    priority: count,
    template: z.object({}).optional(),
    zones: string.array(),
    headroom: count,
    startupTaints: string.array(),
    running: offered,
    arriving: offered,
    parked: offered,
  }),
  unavailable: string.array(),
  marked: count,
  orphans: z.object({ name: string, since: instant }).array(),
});

export const summaryShape = z.object({
  spec,
  source: z.enum(["applied", "tags"]),
  declaredAt: instant,
  declarationId: string.optional(),
  replacedId: string.optional(),
  authorScopes: string.array().optional(),
  tagProblem: string.optional(),
  desired: machines.optional(),
  desiredIsProvisional: flag.optional(),
  desiredIsAdopted: flag.optional(),
  suspension: suspensionShape.optional(),
  resumedFrom: instant.optional(),
  resumption: z.object({}).optional(),
  forgettingSince: instant.optional(),
  mendedAt: instant.optional(),
  nextLookAt: instant.optional(),
  nextPollAt: instant.optional(),
  stopCallsRestoredAt: instant.optional(),
  report,
  savings: z.object({ parkedMs: count, started: bootTimes, created: bootTimes }),
  shortfall: z.object({ count, expiresAt: instant }).optional(),
  scaleSetId: string.optional(),
  retires: string.optional(),
  nodes: nodes.optional(),
  fingerprints: z.object({ orchestration: string, set: string, machines: string }).optional(),
} satisfies Partial<Record<keyof PoolSummary, z.ZodType>>);

const orderedId = string.regex(ORDERED_ID);

export const entryShape = z.object({
  id: orderedId,
  machine: machineName,
  action,
  state: z.enum(["pending", "draining", "sent", "done", "cancelled"]),
  requestedAt: instant,
  sentAt: instant.optional(),
  finishedAt: instant.optional(),
  retry: backoff.optional(),
});

export const historyShape = z.object({
  id: orderedId,
  at: instant,
  action: string,
  machines: machineName.array().optional(),
});

const machine = machineName.extend({
  state: z.enum(MACHINE_STATES),
  since: instant,
  stage: string,
  stageSince: instant,
  failedStart: backoff.optional(),
  trouble: streak.optional(),
  createdAt: instant.optional(),
  work: z.object({ silence: streak.optional() }).optional(),
  agent: z.object({ quietSince: instant.optional() }).optional(),
});

const agentCall = z.object({
  kind: z.enum(AGENT_VERBS),
  agent: z.object({ organization: string, poolId: z.int(), id: z.int(), name: string }),
  at: instant,
  unanswered: count,
  isOurs: flag,
  retry: backoff.optional(),
});

export const detailShape = z.object({
  machines: machine.array(),
  operations: z
    .object({ id: string, kind: string, phase: string, sentAt: instant, expiresAt: instant, vmIds: string.array() })
    .array(),
  ledger: entryShape.array(),
  history: historyShape.array(),
  pacing: z.object({
    backoffs: z.record(string, backoff),
    refusedNodes: z.object({ name: string, backoff }).array().optional(),
    zoneStep: z
      .object({ sentAt: instant, zones: string.array(), landed: string.array(), attempts: count, until: instant })
      .optional(),
    absences: z.object({ vmId: string, streak }).array().optional(),
    removals: instant.array(),
    agentCalls: agentCall.array().optional(),
    rivalry: z.object({ reversals: instant.array(), rival: z.object({ sign: string }).optional() }),
    previewLimit: z
      .object({ left: z.object({}), circumstances: string.array().optional(), pinned: string.array().optional() })
      .optional(),
  }),
  aks: z.object({ applied: z.object({}), breaker: z.object({}).array() }).optional(),
  lastRead: z
    .object({
      found: z.object({
        set: z.object({
          resource: z.object({ key: string }),
          sku: z.object({}),
          tags: z.object({}),
          principals: string.array().optional(),
        }),
        machines: machineName.array(),
      }),
      readAt: instant,
    })
    .optional(),
} satisfies Partial<Record<keyof PoolDetail, z.ZodType>>);
