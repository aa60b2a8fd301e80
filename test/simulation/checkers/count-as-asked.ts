import { CLOCK_SKEW } from "../../../src/model/time.ts";
import { countIsFloor, goalAt, goalBetween } from "../declared.ts";
import { type Checker, type Commit, isPreview, type UserRequest } from "../events.ts";
import { isActive, looksDown, type View } from "../view.ts";
import { isOpen, type Stored, type WatchedPool } from "../watched-pool.ts";
import { admittedBy, machinesAskedFor } from "./exactly-once.ts";

const clamp = (count: number, { min = 0, max = 1000 }): number => Math.min(max, Math.max(min, count));

const growthsSentAt = new WeakMap<WatchedPool, number[]>();

/** No client can tell someone else's new machine from that of its own growth, while that may still land. */
function passesForOurs(pool: WatchedPool, { joinedAt }: View["machines"][number]): boolean {
  const mayLandMs = 2 * pool.sim.settings.leaseMs;
  return (growthsSentAt.get(pool) ?? []).some((sentAt) => joinedAt >= sentAt && joinedAt <= sentAt + mayLandMs);
}

/** The controller may not size the pool: its spec, its tags or another scaler forbid that. */
function isOnlyWatched(pool: WatchedPool, { spec, source }: Stored, { set, agentPool }: View): boolean {
  const tags = set?.tags ?? {};
  const aksOwned = !agentPool && "aks-managed-poolName" in tags && !spec.allowAksManaged;
  const hasAutoscaler = agentPool?.properties.enableAutoScaling || (pool.hasAutoscaler() && pool.autoscaler?.shown);
  return Boolean(
    spec.suspended || aksOwned || (source === "tags" && tags["poolkeeper-max"] === "many") || hasAutoscaler,
  );
}

/** The size that it was shown may not be the pool's, or it could not tell whose the pool is. */
function mayBeUnsure(pool: WatchedPool, { spec }: Stored, { machines, cluster }: View): boolean {
  return (
    machines.some(
      (machine) => looksDown(machine) || (machine.provisioning === "Failed" && machine.power !== "running"),
    ) ||
    (spec.kubernetes !== undefined && (!cluster?.complete || pool.autoscaler !== undefined))
  );
}

/** The least that a resume may adopt of a size: nothing above a schedule's maximum, nor what it runs for other pools. */
function ownShareOf(pool: WatchedPool, stored: Stored, size: number): number {
  const { now, settings } = pool.sim;
  const moments = [now - settings.leaseMs, now + CLOCK_SKEW];
  const max = Math.min(...moments.map((at) => goalAt(stored, at)?.max ?? size));
  const lacking = pool.primaries().map((primary) => {
    const { stored } = primary;
    const most = stored && goalBetween(stored, moments[0], moments[1]);
    const wanted = (stored && countIsFloor(stored.spec) ? most?.max : most?.most) ?? 0;
    return Math.max(0, wanted - primary.truth().running);
  });
  return lacking.reduce((left, count) => left - count, Math.min(size, max));
}

/** Whether a count is one that the pool could be said to have had. */
function isSizeOf(pool: WatchedPool, stored: Stored, view: View, count: number, byResume = false): boolean {
  const { machines, set, agentPool } = view;
  // A resume goes by the tags that it reads, which no pass may have stored yet.
  const spec = (stored.source === "tags" && pool.specOfTags(set?.tags ?? {})) || stored.spec;
  const bounds = spec.capacity ?? {};
  if (spec !== stored.spec && count === bounds.desired) return true;
  if (countIsFloor(spec)) return count === clamp(0, bounds);
  const isBetween = (least: number, most: number): boolean =>
    count >= clamp(byResume ? ownShareOf(pool, stored, least) : least, bounds) && count <= clamp(most, bounds);
  // Under its autoscaler, AKS may count parked nodes too.
  const parked = agentPool?.properties.enableAutoScaling ? machines.filter((machine) => !isActive(machine)).length : 0;
  const aksCount = agentPool?.properties.count ?? Number.NaN;
  if (isBetween(aksCount, aksCount + parked)) return true;
  const mayBeWarming = (machine: View["machines"][number]) =>
    pool.hadWarmPool && (pool.lifeOf(machine).createdBy === "call" || passesForOurs(pool, machine));
  const sure = machines.filter(
    (machine) =>
      machine.phase === "running" &&
      !looksDown(machine) &&
      !machine.leaving &&
      !machine.overdue &&
      !mayBeWarming(machine),
  );
  // Once it has had a count, a start that nobody has heard of may be on its way.
  const possible = machines.filter((machine) => isActive(machine) || machine.obscured || pool.hadCount);
  // A resume cannot wait to learn that the capacity counts the standby pool, and keeps what may be unlisted members.
  const shownCapacity = (set?.capacity ?? 0) + (byResume ? (set?.standbyInCapacity ?? 0) : 0);
  const unlisted = Math.max(0, shownCapacity - machines.length);
  return isBetween(sure.length, possible.length + unlisted);
}

/** What the removals that a pass has cancelled had taken, of those whose machine is gone and whose id was given to another. */
function givenBackForReusedIds(pool: WatchedPool, before: Stored | undefined, after: Stored): number {
  const cancelled = ((!after.forgetting && before?.ledger) || []).filter(
    (entry) => isOpen(entry) && after.ledger.some(({ id, state }) => id === entry.id && state === "cancelled"),
  );
  const isGone = ({ machine }: Stored["ledger"][number]) => !pool.truth().all.some(({ vmId }) => vmId === machine.vmId);
  return cancelled.filter(isGone).reduce((total, { lowered }) => total + lowered, 0);
}

/** The desired count is what users asked for, or else the pool's own size. A removal lowers it at most once. */
export const countAsAsked: Checker = ({ fail }) => {
  /** Pools whose count nobody has stated, and which must or may go on taking it from their size. */
  const following = new Map<WatchedPool, "must" | "may">();
  const adopted = new Set<WatchedPool>();
  const written = new WeakSet<UserRequest>();

  function checkRemoval(commit: Commit, before: Stored, after: Stored) {
    const { pool, invocation } = commit;
    if (before.desired === undefined || following.has(pool)) return;
    const lowered = before.desired - (after.desired ?? 0);
    const fresh = machinesAskedFor(commit).filter(
      ({ vmId }) => !before.ledger.some((entry) => isOpen(entry) && entry.machine.vmId === vmId),
    );
    if (lowered < 0 || lowered > (invocation.request?.body?.keepDesired ? 0 : fresh.length))
      fail(pool, `Naming ${fresh.length} machines that were not yet leaving lowered the count by ${lowered}.`);
    if (lowered !== admittedBy(commit).reduce((total, entry) => total + entry.lowered, 0))
      fail(pool, `The count fell by ${lowered}, which is not what the new entries say.`);
  }

  /** The count that the request, or the new spec, leaves. Undefined where it is to be taken from the pool's size. */
  function countAskedFor(
    request: UserRequest | undefined,
    before: Stored | undefined,
    { spec }: Stored,
    givenBack: number,
  ) {
    const { capacity } = spec;
    if (!capacity) return undefined;
    if (request?.url.endsWith("/desired")) return request.body?.count;
    const isNewSpec = JSON.stringify(spec) !== JSON.stringify(before?.spec);
    // The count is a floor under autoscale or demand, and a size without, so it starts afresh.
    const startsAfresh = !before || countIsFloor(before.spec) !== countIsFloor(spec);
    const stated = startsAfresh || capacity.desired !== before.spec.capacity?.desired ? capacity.desired : undefined;
    if (stated !== undefined) return stated;
    if (startsAfresh || before.desired === undefined) return undefined;
    const id = request?.method === "DELETE" && request.url.split("/removals/")[1];
    const takenBack = before.ledger.find((entry) => entry.id === id && isOpen(entry));
    if (!takenBack && !isNewSpec && givenBack === 0) return before.desired;
    return clamp(before.desired + (takenBack?.lowered ?? givenBack), isNewSpec ? capacity : { max: capacity.max });
  }

  function checkCount({ pool, invocation, before, view, observed }: Commit, after: Stored): boolean {
    const { request } = invocation;
    const asked = countAskedFor(request, before, after, givenBackForReusedIds(pool, before, after));
    const isNewSpec = before?.spec !== after.spec;
    if (request?.url.endsWith("/desired") || (isNewSpec && after.spec.capacity?.desired !== undefined)) {
      following.delete(pool);
      adopted.delete(pool);
    }
    // A resume that finds nothing to keep leaves the count as it was, final or not.
    const resumeAdopts = request?.body?.adopt && !countIsFloor(after.spec) && after.desired !== asked;
    const adopts = asked === undefined || (view && following.has(pool)) || resumeAdopts;
    // Tags that no pass has stored yet may state a lower count, and what runs is adopted against that.
    const mayLower = request?.url !== "resume" || following.has(pool) || pool.hasUnreadTags();
    if (after.desired === asked && !(observed && following.get(pool) === "must")) return Boolean(adopts);
    if (!adopts) fail(pool, `${invocation.name} made the desired count ${after.desired}, and it should be ${asked}.`);
    else if (resumeAdopts && !mayLower && (after.desired ?? 0) < (asked ?? 0))
      fail(pool, `Resuming all pools lowered the desired count from ${asked} to ${after.desired}.`);
    else if (after.desired !== undefined && !(view && isSizeOf(pool, after, view, after.desired, resumeAdopts)))
      fail(pool, `The desired count became ${after.desired}, which is not the size of the pool.`);
    return Boolean(adopts);
  }

  return {
    stored(commit) {
      const { pool, invocation, before, after, view, observed } = commit;
      const { request } = invocation;
      if (request) written.add(request);
      if (!after) return void following.delete(pool);
      const showsAutoscaler =
        view?.agentPool?.properties.enableAutoScaling || view?.cluster?.autoscalerGroups?.includes(pool.groupName());
      if ((showsAutoscaler || pool.mayHaveRival()) && adopted.has(pool) && !following.has(pool))
        following.set(pool, "may");
      const isRemoval = request?.url.endsWith("/removals") && before;
      if (isRemoval) checkRemoval(commit, before, after);
      // A removal reads the pool too, and may be the first to find that the count is ours.
      if (isRemoval && following.has(pool) && view && !isOnlyWatched(pool, after, view)) following.set(pool, "may");
      const adopts = isRemoval ? before.desired === undefined : checkCount(commit, after);
      if (!adopts || !view || !after.spec.capacity) return;
      adopted.add(pool);
      const isWatched = isOnlyWatched(pool, after, view);
      const wasRebooting = view.machines.some(
        (machine) =>
          machine.power === "stopped" &&
          !machine.obscured &&
          pool.lifeOf(machine).isRebooting &&
          !machine.leaving &&
          !machine.lastStart &&
          machine.unchanged.reads === 1,
      );
      // A count that did not change may have become final since it was taken.
      const mayBeFinal = following.get(pool) === "may" && after.desired === before?.desired && !showsAutoscaler;
      if (isWatched || wasRebooting)
        following.set(pool, observed && !mayBeFinal && !countIsFloor(after.spec) ? "must" : "may");
      // The pass that reads the end of a tagged suspension still only watches.
      else if (mayBeUnsure(pool, after, view) || before?.spec.suspended) following.set(pool, "may");
      else if (observed || (request?.body?.adopt && after.desired !== before?.desired)) following.delete(pool);
    },

    wrote({ pool, kind, sentAt }) {
      if (kind === "grow") growthsSentAt.set(pool, [...(growthsSentAt.get(pool) ?? []), sentAt]);
    },

    replied(request, { status }) {
      if (request.url.endsWith("/desired") && !isPreview(request) && status === 200 && !written.has(request))
        fail(undefined, `PUT ${request.url} succeeded, and stored nothing.`);
    },
  };
};
