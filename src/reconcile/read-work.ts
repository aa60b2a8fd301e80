import { type DemandLog, freshReading } from "../model/demand.ts";
import { unlessUnreadable } from "../model/errors.ts";
import type { ScaleSet } from "../model/observation.ts";
import { type AgentsReading, pipelinesSourceOf } from "../model/pipelines.ts";
import type { PlanInput } from "../model/plan.ts";
import type { ReadServices } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import { resourceOf } from "../model/resource-id.ts";
import { readTags } from "../model/tags.ts";
import { afterAnswer, logFor } from "../plan/demand/work-log.ts";
import { countJobsAhead } from "./github/count.ts";
import { afterRead, isBackingOff, unlessReplaced } from "./source-log.ts";
import { countedSourceOf, readSource, whyOffLimits } from "./sources.ts";

/** What a plan needs for `demand` and `checkIn`. */
export interface WorkRows extends Pick<PlanInput, "checkIns" | "demand" | "agents"> {
  /** The queue itself was asked. A pass stores its answer with this. */
  demandUpdate?: (stored: DemandLog | undefined) => DemandLog;
}

export async function readWork(services: ReadServices, record: PoolRecord, set: ScaleSet): Promise<WorkRows> {
  const [checkIns, demand] = await Promise.all([
    record.spec.checkIn && services.store.checkIns.of(resourceOf(record.spec).key),
    readDemand(services, record, set),
  ]);
  // After the jobs, whose reply may ask for a wait.
  return { checkIns, ...demand, agents: await readAgents(services, record) };
}

/** Each pass reads them afresh, since a machine is stopped on the strength of two reads. */
async function readAgents({ pipelines }: ReadServices, { spec }: PoolRecord): Promise<AgentsReading | undefined> {
  const source = pipelinesSourceOf(spec);
  return source && { source: source.key, agents: await pipelines.listAgents(source) };
}

/** The timer keeps the log fresh. For a spec that it has yet to see, the work is counted here. */
async function readDemand(services: ReadServices, record: PoolRecord, set: ScaleSet): Promise<WorkRows> {
  const { store, clock } = services;
  const { source } = record;
  // The plan goes by the tags that were just read.
  const tagged = source === "tags" ? readTags(set.resource, set.tags) : undefined;
  const { spec } = tagged && !tagged.problem ? tagged : record;
  const stored = spec.demand && (await store.demand.read(resourceOf(spec).key));
  if (spec.demand?.github && !logFor(spec, stored).reading) {
    const counted = await countJobsAhead(services, { ...record, spec }).catch(unlessUnreadable);
    return { demand: counted ? afterAnswer(spec, stored, counted) : stored };
  }
  const queue = countedSourceOf(spec);
  if (!queue) return { demand: stored };
  const problem = whyOffLimits(services, { spec, source }, queue);
  if (problem) return { demand: afterAnswer(spec, stored, { problem }) };
  const log = logFor(spec, stored);
  if (freshReading(log, clock.now()) || isBackingOff(log, clock.now())) return { demand: log };
  const read = await readSource(services, queue, log.endpoint);
  const next = (last: DemandLog | undefined): DemandLog => afterRead(spec, last, read);
  return { demand: next(stored), demandUpdate: unlessReplaced(stored, next) };
}
