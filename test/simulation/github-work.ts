import type { VmState } from "../../src/sandbox/compute/model.ts";
import type { SimulatedGitHub } from "../../src/sandbox/github/github.ts";
import type { RegisteredRunner, WorkflowJob } from "../../src/sandbox/github/model.ts";
import { phaseOf } from "../../src/sandbox/truth.ts";
import { MINUTE } from "../support/world.ts";
import { type CiJob, CiWork } from "./ci-work.ts";
import type { Difference } from "./differences.ts";
import type { WatchedPool } from "./watched-pool.ts";

export const ORGANIZATION = "acme";

export class GitHubWork extends CiWork {
  /** A count is partial after seven minutes without a good read, and the last whole one lasts a little longer. */
  readonly noticeMs = 9 * MINUTE;
  /** Each runner whose config was put in a reply, with the machine that had checked in. */
  readonly handedOut = new Map<RegisteredRunner, VmState>();
  refusedSince = Infinity;

  constructor(
    pool: WatchedPool,
    readonly github: SimulatedGitHub,
    /** Those that all of its specs have. */
    readonly labels: string[],
  ) {
    super(pool);
  }

  get isDeclared(): boolean {
    return this.pool.stored?.spec.demand?.github !== undefined;
  }

  fits({ labels }: WorkflowJob): boolean {
    return labels.every((label) => this.labels.includes(label.toLowerCase()));
  }

  sharers(): WatchedPool[] {
    return this.pool.sim.monitor.pools.filter(
      (other) =>
        other !== this.pool &&
        other.ci instanceof GitHubWork &&
        other.ci.labels.some((label) => label !== "linux" && this.labels.includes(label)),
    );
  }

  jobs(): CiJob[] {
    const isAlone = this.sharers().length === 0;
    return this.github.jobs.flatMap((job) => {
      const { queuedAt, startedAt, completedAt } = job;
      // A job whose machine has died calls for none, although GitHub takes a while to say so.
      const isOwn = isAlone && !job.cutShort;
      return queuedAt !== undefined && this.fits(job) ? { queuedAt, startedAt, endedAt: completedAt, isOwn } : [];
    });
  }

  runnersOf({ vmId }: { vmId: string }): RegisteredRunner[] {
    return [...this.handedOut].flatMap(([runner, machine]) => (machine.vmId === vmId && !runner.removed ? runner : []));
  }

  /** A short job can begin and end between two check-ins, so any runner of the machine that has gone may have had one. */
  override mayHaveWorkedUnseen({ name }: VmState): boolean {
    return [...this.github.jitConfigs.values()].some((runner) => runner.removed && runner.name.includes(`-${name}-`));
  }

  *differences(): Generator<Difference> {
    const { pool } = this;
    if (!pool.stored?.spec.checkIn) return;
    const { all } = pool.truth();
    for (const [runner, { vmId, name }] of this.handedOut) {
      const machine = all.find((each) => each.vmId === vmId);
      // No runner can be removed while GitHub turns us away, and that of a machine which is off holds nothing up.
      const isLeft = (!machine || phaseOf(machine) === "parked") && this.refusedSince === Infinity;
      if (!runner.removed && isLeft)
        yield { kind: "runnerLeft", text: `${name} is ${machine ? "parked" : "gone"}, and its runner is registered` };
    }
  }
}
