// One pool in a preview: a pass, and then what an obliging Azure makes of its calls.
import { digest } from "../../model/digest.ts";
import type { ClusterSnapshot } from "../../model/kubernetes/objects.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Observation } from "../../model/observation.ts";
import type { Operation } from "../../model/operation.ts";
import { hasWork, type Plan, type PlanInput } from "../../model/plan.ts";
import type { PoolSummary, Shortfall } from "../../model/record.ts";
import { clusterOf } from "../../model/spec/policy.ts";
import { type Instant, READ_LAG } from "../../model/time.ts";
import { afterCreation, afterWorkUnderWay, afterWrite } from "../kinds/obliging.ts";
import { assess, planPool } from "../plan.ts";
import { suspensionBySpec } from "../status/suspension.ts";
import { hold } from "../step.ts";
import { emptyForecast, type PoolForecast, withCall, withPass } from "./forecast.ts";
import { unchangingRecord, unchangingSpec } from "./unchanging.ts";

export interface PlayedPool {
  /** Its record and its resource, as its next pass finds them. */
  readonly input: PlanInput;
  readonly start: Instant;
  readonly forecast: PoolForecast;
  /** Of its last pass. */
  readonly plan: Plan;
  /** That pass changed something that the next may build on. */
  readonly hasMoved: boolean;
  /** What its fallback is asked to carry, for as long as Azure goes on refusing this pool. */
  readonly shortfall?: Shortfall;
}

export function machinesIn(observation: Observation): readonly SeenMachine[] {
  return observation.kind === "found" ? observation.machines : [];
}

/** The first pass is the real one, made from the real read. */
export function playFirstPass(real: PlanInput, { followsTags }: { followsTags: boolean }): PlayedPool {
  const { observation: read, record: stored, now } = real;
  const plan = planPool({ ...real, upgradeChecked: true }, { followsTags });
  const { spec, operations, report } = plan.record;
  const observation =
    read.kind === "found" ? afterWorkUnderWay(assess(real, read).value.facts, operations) : afterCreation(read);
  const isRedeclared = Boolean(spec.suspended) !== Boolean(stored.spec.suspended);
  const suspension = isRedeclared ? (suspensionBySpec(plan.record) ?? stored.suspension) : real.suspension;
  const seesPods = real.cluster?.snapshot.kind === "read";
  const record = { ...plan.record, spec: unchangingSpec(spec, now, { seesPods }) };

  const refused = spec.fallbackTo && stored.shortfall ? (report.target ?? 0) - report.counts.running : 0;
  const shortfall = refused > 0 && stored.shortfall ? { ...stored.shortfall, count: refused } : undefined;
  const refusal = `Azure has been refusing this pool machines. Its own counts assume that Azure now obliges, and those of "${spec.fallbackTo}" that it does not.`;
  const unplaced = "The pool does not exist yet, so the nodes that pods will need are not counted.";
  const notes = [
    ...(shortfall ? [hold(stored.report.setback?.blocker?.reason ?? "AllocationFailed", refusal)] : []),
    ...(read.kind !== "found" && spec.kubernetes?.autoscale ? [hold("NoScaleSet", unplaced)] : []),
  ];
  const input = { ...real, observation, suspension };
  const pool = { input, start: now, forecast: emptyForecast(spec.name), plan, hasMoved: true, shortfall };
  return carriedOut(pool, { ...plan, record, held: [...plan.held, ...notes] });
}

export interface Surroundings {
  readonly now: Instant;
  readonly peers: readonly PoolSummary[];
  readonly snapshot?: ClusterSnapshot;
}

export function playNextPass(pool: PlayedPool, { now, peers, snapshot }: Surroundings): PlayedPool {
  const { record, cluster: read } = pool.input;
  const name = clusterOf(record.spec) ?? read?.name;
  const value = snapshot && { ...snapshot, readAt: now };
  const cluster = name && value ? { ...read, name, snapshot: { kind: "read", value } as const } : undefined;
  const moment = { now, readAt: now, nonce: digest([record.spec.name, now]) };
  const input = { ...pool.input, ...moment, peers, cluster, reports: new Map(), upgradeChecked: true };
  return carriedOut({ ...pool, input }, planPool(input, { followsTags: false }));
}

function carriedOut(pool: PlayedPool, plan: Plan): PlayedPool {
  const { input, start } = pool;
  const actions = new Map(plan.actions.map((action) => [action.operationId, action]));
  let { observation } = input;
  let forecast = withPass(pool.forecast, plan);
  for (const operation of plan.record.operations) {
    const action = actions.get(operation.id);
    if (!action) continue;
    const after = afterWrite(observation, action.write, operation);
    forecast = withCall(forecast, plan, action, machinesIn(observation), machinesIn(after));
    observation = after;
  }
  const ended = { phase: "succeeded", handle: undefined, pollAt: undefined, expiresAt: input.now + READ_LAG } as const;
  const operations = plan.record.operations.map<Operation>((operation) =>
    actions.has(operation.id) || operation.phase === "accepted" ? { ...operation, ...ended } : operation,
  );
  const record = unchangingRecord({ ...plan.record, operations }, start, input.now);
  const hasMoved = hasWork(plan) || progressOf(record) !== progressOf(input.record);
  return { ...pool, input: { ...input, record, observation }, forecast, plan, hasMoved };
}

function progressOf({ report, retires }: PoolSummary): string {
  return JSON.stringify([report.counts, report.target, retires]);
}

/** The pool as its peers see it. */
export function asPeer({ input: { record }, shortfall }: PlayedPool): PoolSummary {
  return { ...record, shortfall };
}
