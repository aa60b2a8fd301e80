import type { VmState } from "../../src/sandbox/compute/model.ts";
import type { SimulatedAgent } from "../../src/sandbox/pipelines/model.ts";
import type { SimulatedOrganization } from "../../src/sandbox/pipelines/organization.ts";
import type { SimulatedPipelinesPool } from "../../src/sandbox/pipelines/pool.ts";
import { phaseOf } from "../../src/sandbox/truth.ts";
import { MINUTE } from "../support/world.ts";
import { type CiJob, CiWork } from "./ci-work.ts";
import type { Difference } from "./differences.ts";
import type { WatchedPool } from "./watched-pool.ts";

/** A pass goes by a read that is at most this old. */
const LATELY = 3 * MINUTE;

export class PipelinesWork extends CiWork {
  /** A reading lasts 90 seconds, and a pass goes by one that it read a while ago. */
  readonly noticeMs = 3 * MINUTE;
  /** When a person last enabled or disabled each agent. */
  readonly touchedAt = new Map<number, number>();
  refusedSince = Infinity;

  constructor(
    pool: WatchedPool,
    readonly organization: SimulatedOrganization,
    readonly agentPool: SimulatedPipelinesPool,
  ) {
    super(pool);
  }

  get isDeclared(): boolean {
    return this.pool.stored?.spec.demand?.azurePipelines !== undefined;
  }

  sharers(): WatchedPool[] {
    return this.pool.sim.monitor.pools.filter(
      (other) => other !== this.pool && other.ci instanceof PipelinesWork && other.ci.agentPool === this.agentPool,
    );
  }

  jobs(): CiJob[] {
    return this.agentPool.jobs.map(({ queuedAt, startedAt, endedAt }) => ({
      queuedAt,
      startedAt,
      endedAt,
      isOwn: true,
    }));
  }

  /** Jobs that only the parallel job limit holds back may not be listed. */
  override leastSince(from: number, knownBy: number): number | undefined {
    const least = super.leastSince(from, knownBy);
    return least && Math.min(least, this.organization.parallelJobs);
  }

  agentsOf({ vmId }: { vmId: string }): SimulatedAgent[] {
    return this.agentPool.agents.filter(({ machine }) => machine?.vmId === vmId);
  }

  setByPerson(agent: SimulatedAgent, enabled: boolean): void {
    const { sim, label } = this.pool;
    sim.trace?.note("other", `${enabled ? "enables" : "disables"} the agent ${agent.name}`, label);
    this.meddledAt = sim.now;
    this.touchedAt.set(agent.id, sim.now);
    this.agentPool.setEnabled(agent, enabled, "person");
  }

  override isAwaited(machine: VmState): boolean {
    const { bootedAt = -Infinity } = this.pool.lifeOf(machine);
    const hasLongListened =
      this.agentsOf(machine).some(({ isListening }) => isListening) && this.pool.sim.now > bootedAt + LATELY;
    return this.isDeclared && phaseOf(machine) === "running" && !hasLongListened;
  }

  /** It runs, and would get no job. */
  isUnavailable(machine: VmState): boolean {
    return phaseOf(machine) === "running" && !this.agentsOf(machine).some((each) => each.enabled && each.isListening);
  }

  *differences(): Generator<Difference> {
    const { pool, agentPool } = this;
    const { all } = pool.truth();
    const ours = agentPool.agents.filter(
      ({ disabledBy, machine }) => disabledBy === "caller" && machine?.setId === pool.setId,
    );
    // No client can tell a deleted machine's agent from that of a namesake which has not registered.
    const machineOf = ({ machine, name }: SimulatedAgent) =>
      all.find(({ vmId, computerName }) => vmId === machine?.vmId || computerName === name);
    const atWork = all.filter((machine) => phaseOf(machine) === "running" && !pool.entryOf(machine));
    // A pool gives its agents up when it is forgotten, or is turned away by a service that its spec no longer names.
    const hasGivenUp = pool.wasForgotten || (!this.isDeclared && this.refusedSince < Infinity);
    for (const agent of hasGivenUp ? [] : ours) {
      const machine = machineOf(agent);
      const isLast = ours.length === 1 && all.every((each) => this.agentsOf(each).length === 0);
      if (machine && (atWork.includes(machine) || !this.isDeclared))
        yield { kind: "agentDisabled", text: `we keep the agent ${agent.name} disabled` };
      // No agent can be removed while the service turns us away.
      else if (!machine && !isLast && this.refusedSince === Infinity)
        yield { kind: "agentLeft", text: `the agent ${agent.name} has no machine` };
    }
    const machines = this.isDeclared ? atWork.filter((machine) => this.isUnavailable(machine)) : [];
    if (machines.length > 0) yield { kind: "agentUnavailable", text: `${machines[0].name} takes no job`, machines };
  }
}
