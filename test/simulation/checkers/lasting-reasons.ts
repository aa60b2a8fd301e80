import { resolvePool } from "../../../src/sandbox/aks/setup.ts";
import type { VmState } from "../../../src/sandbox/compute/model.ts";
import { quotaOf } from "../../../src/sandbox/compute/room.ts";
import { sizeNamed } from "../../../src/sandbox/compute/sizes.ts";
import { goalAt } from "../declared.ts";
import type { Difference, DifferenceKind } from "../differences.ts";
import { mayBeOutdated } from "../staleness.ts";
import { isOpen, type Stored, type WatchedPool } from "../watched-pool.ts";
import {
  FAILED_TRIES,
  type Facts,
  type Lasting,
  NO_GROWTH,
  NO_REMOVAL,
  NO_REPAIR,
  NO_SCALE_IN,
  NO_TRIMMING,
} from "./lasting.ts";
import { LASTING_WITH_CI } from "./lasting-ci-reasons.ts";
import { mayNoticeImageAfter } from "./other-changes.ts";

function isOutOfRoom({ pool, truth, set }: Facts): boolean {
  const { world } = pool.sim.azure;
  const { used, limit } = quotaOf(world, set);
  // The spare of an overprovisioned growth takes an address too.
  const addresses = truth.total + (set.overprovision ? 2 : 1);
  // An upgrade that is resumed asks for the whole count and a surge node at once.
  const isUpgrading = pool.live() && resolvePool(world, pool.resourceId).upgradeOpen;
  const machines = isUpgrading ? Math.max(1, (pool.live()?.count ?? 0) + 1 - truth.running) : 1;
  return (
    used + machines * sizeNamed(set.vmSize).vCpus > limit || addresses > (world.scaleSets.get(set.id)?.subnetSize ?? 0)
  );
}

const isShort = ({ pool, truth }: Facts): boolean => truth.running < (pool.goal()?.target ?? 0);

const hasFailedPool = ({ pool }: Facts): boolean =>
  ["Failed", "Canceled"].includes(pool.live()?.provisioningState ?? "");

/** Pods hold up removals, disruptive settings, and an upgrade that every write to the pool would resume. */
const waitsForPods = ({ kind }: Difference, facts: Facts): boolean =>
  hasFailedPool(facts) || ["removalOpen", "setting", "nodeNotSetUp", "tooFewParked", ...NO_SCALE_IN].includes(kind);

function brokenMachines({ pool, spec, truth }: Facts): VmState[] {
  const neverJoined = (machine: VmState) =>
    spec.kubernetes && machine.power !== "deallocated" && !pool.isSetUp(machine);
  // One that stopped before any read showed its boot end looks like one that never came up.
  const neverCameUp = (machine: VmState) => {
    const { bootingAt, shownRunningAt = 0 } = pool.lifeOf(machine);
    if (machine.power !== "stopped" || bootingAt === undefined) return false;
    const heardAt = pool.work.agents.get(machine.vmId)?.accepted.at(-1)?.answeredAt ?? 0;
    return shownRunningAt < bootingAt || (spec.checkIn !== undefined && heardAt < bootingAt);
  };
  return truth.all.filter(
    (machine) =>
      neverJoined(machine) ||
      pool.work.isUnheard(machine) ||
      pool.ci?.isAwaited(machine) ||
      neverCameUp(machine) ||
      (machine.power !== "running" && machine.provisioning === "Failed"),
  );
}

/** It was parked when it was named, AKS has started it since, and the spec gives us no way to drain it. */
function wokeBeforeRemoval({ pool, spec }: Facts, machine: VmState): boolean {
  const entry = pool.entryOf(machine);
  return (
    !!pool.live() && !spec.kubernetes && machine.power === "running" && entry?.cause === "request" && !entry.skipDrain
  );
}

/** AKS refuses to delete a parked node, and one is parked, or will be by the call that should delete it. */
function aksCannotDelete({ pool, truth }: Facts): boolean {
  const { deleteMachinesOnParked, deleteMachinesInDeallocateMode } = pool.sim.azure.world.switches;
  const parksInstead = deleteMachinesInDeallocateMode === "parks" && pool.live()?.scaleDownMode === "Deallocate";
  return !!pool.live() && deleteMachinesOnParked === "refused" && (truth.parked > 0 || parksInstead);
}

/** It has stopped all that it was shown to, or has deleted all and is one that deletes. */
function hasUsedUpPreview(facts: Facts): boolean {
  const { pool, spec, truth } = facts;
  if (!pool.lastAllowance) return false;
  const { shown, stopped, resent, hasAnythingChanged, hadUndatedChange, heldAt, since = 0 } = pool.lastAllowance;
  // No checker can tell what a pool knew of its jobs in the middle of the faults.
  const hadUnknownJobs = pool.ci?.isDeclared && !pool.ci.isKnownThroughout(since);
  // An image that was published before the request may have been noticed before it, too.
  const hadNewImage = pool.imagePublishedAt < since && mayNoticeImageAfter(pool, since);
  // A request that names a source reads it too, so the work may have been known to it.
  const hadNewSource = spec.demand && pool.work.demandSince > since - pool.sim.settings.leaseMs;
  const isUndated = hadUndatedChange || hadUnknownJobs || hadNewImage || hadNewSource;
  // A change of a tied pool, or a later one that leaves the pool's machines alone, need not let a removal go.
  const staysHeld = heldAt !== undefined && [...pool.resizedByOthersAt].every((at) => at < heldAt);
  if (hasAnythingChanged("itself") && !isUndated && !staysHeld) return false;
  const parksAll = (spec.scaleDownMode ?? pool.live()?.scaleDownMode) === "Deallocate" && !spec.parked;
  const deletes =
    !parksAll ||
    truth.stopped > 0 ||
    brokenMachines(facts).length > 0 ||
    truth.all.some((each) => mayBeOutdated(pool, each, spec) || pool.work.mayBeSpent(each, spec));
  // A removal that is chosen, and waits for something else, keeps its place among those that were shown.
  const used = (action: keyof typeof stopped): number => {
    const chosen = facts.ledger.filter((entry) => isOpen(entry) && entry.action === action && !entry.sentAt);
    return new Set([...stopped[action], ...resent[action], ...chosen.map(({ machine }) => machine.vmId)]).size;
  };
  const [parked, deleted] = [used("Deallocate") + (pool.lastAllowance.seemedParked ?? 0), used("Delete")];
  return parked + deleted >= shown.park + shown.delete || (deletes && deleted >= shown.delete);
}

const hadKeyRefused = ({ work }: WatchedPool, { vmId }: VmState): boolean =>
  work.agents.get(vmId)?.refusedAt !== undefined;

/** A machine that is not heard keeps its place under the maximum, so none can be set up for the warm pool. */
const lacksRoomToWarm = (kind: DifferenceKind, { pool, truth }: Facts): boolean =>
  ["tooFewParked", "aged", "outdated"].includes(kind) && truth.running >= (pool.goal()?.max ?? Infinity);

/** A machine that was named for parking has its place in the warm pool already. */
function holdsParkedPlaces({ pool, truth }: Facts): boolean {
  const toPark = truth.all.filter((each) => pool.work.isUnheard(each) && pool.entryOf(each)?.action === "Deallocate");
  return truth.parked + toPark.length >= (pool.goal()?.parkedMin ?? Infinity);
}

const hearsNone = ({ pool, truth }: Facts): boolean =>
  truth.all.every((machine) => machine.power !== "running" || pool.work.isUnheard(machine));

const isLocked = ({ protection }: VmState): boolean => protection === "scaleSetActions";

/** The reasons that can outlast the faults, each with the fact that must bear it out. Any other has to pass. */
const LASTING: Record<string, Lasting> = {
  Suspended: { isTrue: ({ pool }) => pool.mayBeSuspended() },
  InvalidTags: { isTrue: ({ pool }) => pool.hasBadTags() },
  PoolStopped: { isTrue: ({ pool }) => pool.live()?.powerState.code === "Stopped" },
  UpgradeInProgress: { isTrue: hasFailedPool },
  AksManaged: {
    isTrue: ({ pool, spec, set }) =>
      "aks-managed-poolName" in set.tags &&
      (!spec.allowAksManaged || (!!pool.live() && [pool.live()?.scaleDownMode, spec.scaleDownMode].includes("Delete"))),
    explains: ({ kind }, { pool }) =>
      pool.isLeftToAks() || ["removalOpen", "tooFewParked", "stopped", ...NO_SCALE_IN].includes(kind),
  },
  EphemeralDisk: {
    isTrue: ({ set }) => set.ephemeral,
    explains: ["tooFewParked", "stopped", "removalOpen", ...NO_SCALE_IN],
  },
  QuotaExceeded: {
    isTrue: isOutOfRoom,
    // An agent pool's settings go in the same PUT as its count. Parked machines stay while they may yet be started.
    explains: ({ kind }, facts) =>
      [...NO_GROWTH, ...FAILED_TRIES, "setting"].includes(kind) ||
      (kind === "tooManyParked" && isShort(facts)) ||
      // A capacity that a failed growth left above the machines may hide the machine of an agent.
      (kind === "agentLeft" && facts.truth.capacity > facts.truth.total) ||
      // An upgrade that finds no room for its next surge node leaves the earlier ones, and every PUT resumes it.
      (["countBehind", "tooManyRunning"].includes(kind) && facts.pool.hasFailedUpgrade()),
  },
  WriteFailed: {
    isTrue: (facts) => facts.truth.all.some(isLocked) || aksCannotDelete(facts),
    explains: ({ kind, machines = [] }, facts) =>
      (NO_REMOVAL.includes(kind) && (aksCannotDelete(facts) || machines.some(isLocked))) ||
      (NO_GROWTH.includes(kind) && facts.truth.all.some((machine) => isLocked(machine) && machine.power !== "running")),
  },
  Forbidden: {
    isTrue: ({ pool, truth }) =>
      pool.sim.azure.world.switches.lockedVmInSetDelete !== "deleted" && truth.all.some(({ locked }) => locked),
    // An outdated machine that cannot be deleted keeps its place in the batch, so the others wait behind it.
    explains: ({ kind, machines = [], count = 1 }) =>
      NO_REMOVAL.includes(kind) &&
      machines.some(({ locked }) => locked) &&
      (kind === "outdated" || machines.filter(({ locked, protection }) => locked || protection).length >= count),
  },
  OtherScaler: {
    isTrue: ({ pool }) => pool.live()?.enableAutoScaling || pool.hasAutoscaler() || pool.mayHaveRival(),
    explains: [...NO_GROWTH, ...NO_SCALE_IN, ...NO_REPAIR],
  },
  CountMismatch: {
    isTrue: ({ pool, truth: { total, parked } }) =>
      pool.live()?.count !== total - parked || total - parked > (pool.live()?.maxCount ?? Infinity),
    // A growth states the whole count, and no write may take that above the maximum.
    explains: ({ kind }, { pool, truth }) =>
      ["setting", "countBehind", ...NO_REMOVAL].includes(kind) ||
      (NO_GROWTH.includes(kind) && truth.total - truth.parked > (pool.goal()?.max ?? Infinity)),
  },
  CountMoved: {
    isTrue: ({ pool }) => {
      const { deleteMachinesOnParked, autoscalerCountsParked } = pool.sim.azure.world.switches;
      return deleteMachinesOnParked === "deletesAndLowersCount" || autoscalerCountsParked || pool.meddledAt > 0;
    },
    explains: NO_TRIMMING,
  },
  SettingRefused: {
    isTrue: ({ pool, spec }) =>
      pool.live()?.scaleSetPriority === "Spot" || spec.properties?.upgradeSettings?.maxSurge === "0",
    explains: ({ text }) => text === "upgradeSettings differs",
  },
  DifferencePersists: { isTrue: ({ pool }) => pool.tagsAreForced, explains: ({ text }) => text === "tags differs" },
  InstanceProtected: {
    isTrue: ({ truth }) => truth.all.some(({ protection }) => protection),
    explains: ({ kind, machines = [], count = 1 }, { truth, pool, spec }) =>
      machines.filter(({ protection }) => protection).length >= count ||
      // A spent machine that cannot be deleted counts toward the target, and takes no job. No refresh can do without another.
      (["jobsWaiting", "outdated"].includes(kind) &&
        truth.all.some((each) => each.protection && pool.work.mayBeSpent(each, spec))) ||
      // A protected machine that cannot be parked or repaired keeps its place from another.
      (kind === "tooFewParked" && truth.all.some(({ protection, power }) => protection && power !== "deallocated")),
  },
  BelowMinimum: {
    isTrue: ({ pool, truth, spec, desired }) => {
      const staying = truth.all.filter(
        (machine) =>
          machine.power === "running" &&
          !pool.entryOf(machine) &&
          !pool.work.isUnheard(machine) &&
          (!spec.kubernetes || pool.isSetUp(machine)),
      );
      return staying.length < (goalAt({ spec, desired }, pool.sim.now)?.min ?? 0);
    },
    explains: ({ kind, machines = [] }, { pool }) =>
      NO_REMOVAL.includes(kind) && machines.some((machine) => pool.entryOf(machine)),
  },
  AwaitingRequests: {
    isTrue: ({ spec, truth }) => spec.scaleIn === "OnRequest" && truth.running > 0,
    // A retired pool needs no machine to take jobs.
    explains: ({ kind }, { pool }) =>
      [...NO_SCALE_IN, "tooFewParked", "aged"].includes(kind) || (kind === "agentUnavailable" && pool.mayBeRetired()),
  },
  RemovalRateLimited: {
    isTrue: ({ spec }) => spec.maxRemovalsPerHour !== undefined,
    explains: [...NO_SCALE_IN, ...NO_REPAIR, ...NO_TRIMMING, "tooFewParked"],
  },
  MoreThanPreviewed: {
    isTrue: hasUsedUpPreview,
    // A machine that was set up to be parked gets no work while it is held.
    explains: ({ kind, machines = [] }, { pool }) =>
      [...NO_SCALE_IN, ...NO_REPAIR, ...NO_TRIMMING, "tooFewParked", "spent"].includes(kind) ||
      (kind === "notAtWork" && machines.every(({ vmId }) => pool.work.agents.get(vmId)?.offeredWorkAt === -Infinity)),
  },
  NodeUnmatched: {
    isTrue: ({ pool, truth }) => truth.running > 0 && truth.all.every((machine) => !pool.nodeOf(machine)),
    explains: [...NO_REMOVAL, ...NO_GROWTH, "setting"],
  },
  RepairHalted: {
    isTrue: (facts) => brokenMachines(facts).length > 1,
    // Broken machines that are powered on may be working, so they are not replaced either. A pool that is short trims none.
    explains: ({ kind }, facts) =>
      NO_REPAIR.includes(kind) ||
      kind === "notRetired" ||
      ([...NO_GROWTH, "tooManyRunning", "tooManyParked"].includes(kind) &&
        brokenMachines(facts).some(({ power }) => power === "running")),
  },
  NoRoomToGrow: {
    isTrue: (facts) => brokenMachines(facts).some(({ power }) => power === "running"),
    explains: NO_GROWTH,
  },
  DrainBlocked: {
    isTrue: (facts) =>
      facts.truth.all.some(
        (machine) =>
          facts.pool.podsOn(machine).some(({ workload }) => workload.name === "web") ||
          wokeBeforeRemoval(facts, machine),
      ),
    explains: waitsForPods,
  },
  AwaitingIdle: {
    isTrue: ({ pool, truth }) =>
      truth.all.some((machine) => pool.podsOn(machine).length > 0 || pool.work.agents.get(machine.vmId)?.hasJob),
    explains: waitsForPods,
  },
  MachineSilent: {
    isTrue: ({ pool, truth }) => truth.all.some((machine) => pool.work.isUnheard(machine)),
    explains: ({ kind, machines = [] }, facts) =>
      (["removalOpen", "silent", "notRetired"].includes(kind) &&
        machines.some((each) => facts.pool.work.isUnheard(each))) ||
      lacksRoomToWarm(kind, facts) ||
      (kind === "tooFewParked" && holdsParkedPlaces(facts)) ||
      // While no machine has checked in, new ones may work without an agent, and are not replaced.
      ([...NO_GROWTH, "stopped"].includes(kind) && hearsNone(facts)),
  },
  WrongCheckInKey: {
    isTrue: ({ pool, truth }) => truth.all.some((machine) => hadKeyRefused(pool, machine)),
    explains: ({ kind, machines = [] }, facts) =>
      (NO_REMOVAL.includes(kind) && machines.some((machine) => hadKeyRefused(facts.pool, machine))) ||
      lacksRoomToWarm(kind, facts),
  },
  DemandUnknown: {
    isTrue: ({ pool }) => !pool.work.known.isKnownThroughout(pool.sim.now, pool.sim.now),
    explains: ["workUnknown"],
  },
  RefreshHalted: { isTrue: ({ pool }) => pool.hadFailedBirth, explains: ["outdated"] },
};

/** The differences that none of the pool's stated reasons explains, of those reasons that are true. */
export function unexplained(
  pool: WatchedPool,
  stored: Stored,
  differences: Difference[],
  reasons: string[],
): Difference[] {
  const facts = { ...stored, pool, truth: pool.truth(), set: pool.sim.azure.scaleSet(pool.setId) };
  const borneOut = reasons
    .flatMap((reason) => [LASTING[reason], LASTING_WITH_CI[reason]])
    .filter((lasting) => lasting?.isTrue(facts));
  const isExplainedBy = (difference: Difference, { explains }: Lasting): boolean =>
    !explains || (Array.isArray(explains) ? explains.includes(difference.kind) : explains(difference, facts));
  // Repair leaves a machine alone that is already on its way out, so what holds that removal explains its state too.
  const withCause = (difference: Difference): Difference[] =>
    NO_REPAIR.includes(difference.kind) && difference.machines?.every((machine) => pool.entryOf(machine))
      ? [difference, { ...difference, kind: "removalOpen" }]
      : [difference, ...(difference.orElse ? [{ ...difference, kind: difference.orElse }] : [])];
  return differences.filter(
    (difference) => !withCause(difference).some((each) => borneOut.some((lasting) => isExplainedBy(each, lasting))),
  );
}
