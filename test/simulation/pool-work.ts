import type { PoolSpec } from "../../src/model/spec/schema.ts";
import { CLOCK_SKEW } from "../../src/model/time.ts";
import type { VmState } from "../../src/sandbox/compute/model.ts";
import { phaseOf } from "../../src/sandbox/truth.ts";
import { MINUTE } from "../support/world.ts";
import type { Agent } from "./agent.ts";
import { minutes, startTimeoutOf } from "./declared.ts";
import { idleTimeOf, type KnownWork, machinesFor, StatedWork } from "./stated-work.ts";
import type { WatchedPool } from "./watched-pool.ts";

export const silenceTimeoutOf = ({ checkIn }: PoolSpec): number => minutes(checkIn?.timeout, 15);

/** A pass goes by a read that is at most this old. */
const LATELY = 3 * MINUTE;

/** The truth about a pool's work: its agents, how much work was stated, and what that comes to under a spec. */
export class PoolWork {
  /** By `vmId`. */
  readonly agents = new Map<string, Agent>();
  readonly stated = new StatedWork();
  /** The machines that never become ready, by `vmId`. */
  readonly duds = new Set<string>();
  /** The workload's chance to give an agent a job. */
  offerJob?: (agent: Agent) => void;
  /** Since when the stored spec has had each, without a break. */
  checkInSince = Infinity;
  demandSince = Infinity;
  /** Other GitHub labels are other work, which has yet to be known for `idleTime`. */
  #labels?: { text?: string; since: number };
  /** When a job last began or ended. */
  jobsChangedAt = -Infinity;

  constructor(private readonly pool: WatchedPool) {}

  get known(): KnownWork {
    return this.pool.ci ?? this.stated;
  }

  declared(spec: PoolSpec | undefined): void {
    const { now } = this.pool.sim;
    this.checkInSince = spec?.checkIn ? Math.min(this.checkInSince, now) : Infinity;
    const labels = spec?.demand?.github?.labels.join();
    if (labels !== this.#labels?.text) this.#labels = { text: labels, since: now };
    this.demandSince = spec?.demand ? Math.min(this.demandSince, now) : Infinity;
  }

  /** It was there before `checkIn` was, and has no agent that could say whether it holds a job. */
  isOlderWithoutAgent({ vmId, joinedAt }: VmState): boolean {
    return joinedAt < this.checkInSince && !this.agents.has(vmId);
  }

  /** For how long poolkeeper had had no word from the machine at `at`. Its own outages do not count. */
  silentMs({ vmId, joinedAt }: VmState, at: number): number {
    const heard = this.agents.get(vmId)?.accepted.findLast(({ answeredAt = at }) => answeredAt < at);
    const { hosts, storage } = this.pool.sim.downUntil;
    const outages = [hosts, storage].filter((endedAt) => endedAt <= at);
    return at - Math.max(heard?.sentAt ?? joinedAt, Math.min(this.checkInSince, at), ...outages);
  }

  /** It has checked in since it was last started or created, as far as was known at `at`. */
  hasCheckedIn(machine: VmState, at = this.pool.sim.now): boolean {
    const { bootingAt = 0 } = this.pool.lifeOf(machine);
    const accepted = this.agents.get(machine.vmId)?.accepted ?? [];
    return accepted.some(({ sentAt, answeredAt = at }) => sentAt >= bootingAt && answeredAt < at);
  }

  /** The machine runs, and has not been heard for longer than any run of lost check-ins. */
  isUnheard(machine: VmState): boolean {
    const { stored, sim } = this.pool;
    if (!stored?.spec.checkIn || phaseOf(machine) !== "running") return false;
    const { sentAt = -Infinity } = this.agents.get(machine.vmId)?.accepted.at(-1) ?? {};
    return sim.now > sentAt + 2 * MINUTE;
  }

  /** A pass that read lately may have found the machine silent, or not set up in time. */
  mayNotCount(machine: VmState, spec: PoolSpec): boolean {
    if (!spec.checkIn) return false;
    const { now } = this.pool.sim;
    const { bootingAt = this.pool.watchedAt } = this.pool.lifeOf(machine);
    if (!this.hasCheckedIn(machine, now - LATELY) && now + LATELY > bootingAt + startTimeoutOf(spec)) return true;
    const accepted = this.agents.get(machine.vmId)?.accepted ?? [];
    const brokeSilenceAt = accepted.map(({ answeredAt = now }) => answeredAt).filter((at) => at >= now - LATELY);
    const heardBefore = (at: number) => accepted.findLast(({ answeredAt = at }) => answeredAt < at)?.sentAt;
    return [...brokeSilenceAt, now].some(
      (at) =>
        at - (heardBefore(at) ?? Math.max(machine.joinedAt, this.checkInSince)) + CLOCK_SKEW >= silenceTimeoutOf(spec),
    );
  }

  /** It has said `spent`, or may have done a job in a pool whose machines do one. */
  mayBeSpent(machine: VmState, { checkIn }: PoolSpec): boolean {
    const { spent, busy } = this.agents.get(machine.vmId)?.firstSaidAt ?? {};
    const mayHaveWorked = (): boolean => busy !== undefined || this.pool.ci?.mayHaveWorkedUnseen(machine) === true;
    return checkIn !== undefined && (spent !== undefined || (checkIn.reuse === false && mayHaveWorked()));
  }

  /** Likewise, and poolkeeper had accepted that word by `at`. */
  isSpent({ vmId }: VmState, { checkIn }: PoolSpec, at: number): boolean {
    const states = checkIn?.reuse === false ? ["spent", "busy"] : ["spent"];
    return (this.agents.get(vmId)?.accepted ?? []).some(
      ({ state, sentAt, answeredAt = at }) => states.includes(state) && sentAt > this.checkInSince && answeredAt < at,
    );
  }

  /** The fewest and the most machines that the work may call for now. */
  calledFor(spec: PoolSpec): { least: number; most: number; mayHold: boolean } {
    const { now } = this.pool.sim;
    const from = now - idleTimeOf(spec) - LATELY;
    const mayHold =
      from < Math.max(this.demandSince, this.#labels?.since ?? 0) || !this.known.isKnownThroughout(from, now);
    const work = this.known.mostSince(mayHold ? -Infinity : from) ?? 0;
    const haveWorked = [...this.agents.values()].filter(({ firstSaidAt }) => firstSaidAt.busy !== undefined);
    const busy = haveWorked.filter(({ accepted }) => accepted.at(-1)?.state === "busy");
    const jobs = this.jobsChangedAt > from || mayHold ? haveWorked.length : busy.length;
    // A peak of busy machines lasts for `idleTime`, also when `checkIn` is taken away meanwhile.
    const wereHeard = haveWorked.some(({ accepted }) => (accepted.at(-1)?.answeredAt ?? now) > from);
    const least = this.known.leastSince(now, now);
    return {
      least: least === undefined ? 0 : machinesFor(spec, least),
      most: Math.max(machinesFor(spec, work), spec.checkIn || wereHeard ? jobs : 0),
      mayHold,
    };
  }
}
