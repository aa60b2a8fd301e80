import { CLOCK_SKEW } from "../../../src/model/time.ts";
import type { CallRecord } from "../../../src/sandbox/audit.ts";
import { MINUTE } from "../../support/world.ts";
import { minutes } from "../declared.ts";
import { matchesSpec } from "../differences.ts";
import type { Checker, MachineChange, Previews, UserRequest } from "../events.ts";
import { describeMachine } from "../trace.ts";
import type { WatchedPool } from "../watched-pool.ts";
import { hidesNode } from "./gentle-with-pods.ts";
import { changesWhatIsAsked, isOverdue, OtherChanges } from "./other-changes.ts";

type Stop = "Deallocate" | "Delete";

/** What one request with a token may stop in one pool. */
interface Allowance {
  request: UserRequest;
  pool: WatchedPool;
  shown: { park: number; delete: number };
  /** The preview lists the pool. */
  isShown: boolean;
  hadUndatedChange?: boolean;
  hasAnythingChanged(scope?: "itself" | "machines"): boolean;
  /** When the request took effect. */
  since?: number;
  /** The stops that had been sent by then. A preview does not count them, however often they are sent again. */
  sentEarlier?: string[];
  /** Likewise, how many nodes AKS had been asked to pick by then, and has not picked yet. */
  picksEarlier?: number;
  /** The machines that were `Failed` by then. */
  failedEarlier?: string[];
  resent: Record<Stop, Set<string>>;
  stopped: Record<Stop, Set<string>>;
}

/** How much there was to judge in a run. */
export interface Judged {
  /** Requests with a token that took effect. */
  requests: number;
  /** Those after which a machine was stopped before anything else changed. */
  withStops: number;
  stops: number;
  /** Those that a pool had to hold a removal for. */
  held: number;
}

const GROWTH_IS_AWAITED = 10 * MINUTE;

function stopIn({ before, after, cause }: MachineChange): Stop | undefined {
  // Azure deletes its own spares.
  if (!cause.call || cause.call.caller === "other" || cause.by === "overprovisioning") return undefined;
  if (after.provisioning === "Deleting") return before?.provisioning === "Deleting" ? undefined : "Delete";
  if (after.power !== "deallocating" || before?.power === "deallocating") return undefined;
  // AKS may answer a delete by parking the machine first.
  return cause.call.name === "agentPool.deleteMachines" ? "Delete" : "Deallocate";
}

/** A fallback above its own count matches its spec. That is a request's doing only if it shows a primary that was short. */
function hasSurplusOfOthers(
  pool: WatchedPool,
  wereShort: Set<WatchedPool>,
  previews: Previews["previews"] = [],
): boolean {
  const primaries = pool.primaries();
  const mayBeRelieved = (each: WatchedPool): boolean =>
    wereShort.has(each) && previews.some(({ name }) => name === each.name);
  if (primaries.length === 0 || primaries.some(mayBeRelieved)) return false;
  return pool.truth().running > (pool.goal()?.target ?? Infinity);
}

/** A node that is not idle may still be unneeded, and then goes once `unneededTime` has passed. */
function mayWaitOutNode({ stored, stirredAt, sim }: WatchedPool): boolean {
  const kubernetes = stored?.spec.kubernetes;
  const unneededMs = minutes(kubernetes?.unneededTime, 10);
  const jobEnds = sim.kubernetes?.pods().flatMap(({ succeededAt }) => succeededAt ?? []) ?? [];
  return kubernetes?.autoscale === true && sim.now < Math.max(stirredAt, ...jobEnds) + unneededMs + MINUTE;
}

function picksUnderWay(pool: WatchedPool, lastShownState?: string): number {
  const live = pool.live();
  const { running, starting, stopped, failed } = pool.truth();
  // A lower count that is written again, after a failure, shows as an update.
  const isWorking = (state?: string): boolean => state === "Scaling" || state === "Updating";
  // Until a pass has seen it fail, it is a call that was sent before the request.
  const failedUnseen = live?.provisioningState === "Failed" && lastShownState !== "Failed";
  const isPicking = live && (isWorking(live.provisioningState) || failedUnseen);
  return isPicking ? Math.max(0, running + starting + stopped + failed - live.count) : 0;
}

/** A replacement makes one machine to prove itself, whatever its count, and then gives it up. */
const mayProveItself = (pool: WatchedPool): boolean =>
  pool.stored?.spec.replaces !== undefined && pool.truth().running === 0;

/** A request that carries a preview's token stops no more machines than that preview showed, if nothing else changes. */
export const doesWhatItSaid: Checker = ({ sim, fail }) => {
  const others = new OtherChanges(sim);
  const previewsByToken = new Map<string | undefined, Previews["previews"]>();
  const allowances = new Set<Allowance>();
  const decidedAt = new WeakMap<CallRecord, number>();
  /** How many nodes an upgrade has added beyond the pool's count, which AKS takes away again. */
  const surges = new WeakMap<CallRecord, number>();
  /** A write that resumes a pool's upgrade takes over the surge nodes that are left of it. */
  const lastUpgrades = new Map<WatchedPool, { call: CallRecord; added: Set<string> }>();
  const lastShownStates = new Map<WatchedPool, string | undefined>();
  /** The primaries that have ever passed a shortfall on to their fallback. */
  const wereShort = new Set<WatchedPool>();
  const grewAt = new Map<WatchedPool, number>();
  const putAt = new Map<WatchedPool, number>();
  const overHiddenNodes = new WeakSet<CallRecord>();
  const [taken, withStops] = [new Set<UserRequest>(), new Set<UserRequest>()];

  /** Those whose request was admitted from the record, until a pass has read the pool. */
  const awaitingRead = new Set<WatchedPool["lastAllowance"]>();
  /** The same, until a pass has begun too late for its read to lag behind the request. */
  const awaitingLateRead = new Set<WatchedPool["lastAllowance"]>();
  const fromRecord = new Set<WatchedPool["lastAllowance"]>();
  const held = new Set<WatchedPool["lastAllowance"]>();

  /** Also those that a change has ended before their request took effect, since the pool may be held to them. */
  const byRequest = new WeakMap<UserRequest, Allowance[]>();
  const allowancesOf = (request: UserRequest): Allowance[] => byRequest.get(request) ?? [];

  function tookEffect(request: UserRequest): void {
    if (taken.has(request)) return;
    sim.judged.requests = taken.add(request).size;
    for (const allowance of allowancesOf(request)) {
      const sent = allowance.pool.stored?.ledger.filter(({ state }) => state === "sent") ?? [];
      allowance.since = sim.now;
      const wasRestarted = sent.some(({ id, machine }) => allowance.pool.lifeOf(machine).restartedIn === id);
      // A machine that is down already becomes overdue later, and one that is overdue stays so. Neither is news to the pool.
      const isDown = allowance.pool.truth().all.some(({ power }) => power === "stopped");
      const isBroken = allowance.pool.truth().all.some((machine) => isOverdue(allowance.pool, machine));
      allowance.hadUndatedChange = wasRestarted || isDown || isBroken;
      allowance.picksEarlier = picksUnderWay(allowance.pool, lastShownStates.get(allowance.pool));
      if (allowance.isShown) {
        // The user has agreed to newer counts, even if the request states again what is so already.
        for (const earlier of allowances)
          if (earlier.pool === allowance.pool && earlier !== allowance && earlier.since !== undefined)
            allowances.delete(earlier);
        allowance.pool.lastAllowance = allowance;
      }
      allowance.sentEarlier = sent.map(({ action, machine }) => `${action} ${machine.vmId}`);
      const failed = allowance.pool.truth().all.filter(({ provisioning }) => provisioning === "Failed");
      allowance.failedEarlier = failed.map(({ vmId }) => vmId);
    }
  }

  function count({ request, pool, shown, stopped }: Allowance, stop: Stop, { after }: MachineChange): void {
    if (stopped[stop].has(after.vmId)) return;
    stopped[stop].add(after.vmId);
    sim.judged.withStops = withStops.add(request).size;
    sim.judged.stops++;
    const [parked, deleted] = [stopped.Deallocate.size, stopped.Delete.size];
    // Parking a machine that was to be deleted does no more harm than was shown.
    if (deleted <= shown.delete && parked + deleted <= shown.park + shown.delete) return;
    const said = `The preview of ${request.method} ${request.url} showed ${shown.park} to park and ${shown.delete} to delete.`;
    fail(pool, `${said} With ${describeMachine(after)}, ${parked} were parked and ${deleted} deleted.`);
  }

  function isSurge(pool: WatchedPool, { before, after, cause: { by, call } }: MachineChange, stop?: Stop): boolean {
    if (!call || !pool.isUpgrading()) return false;
    const { running, starting, stopped, failed, all } = pool.truth();
    const { call: earlier = call, added = new Set<string>() } = lastUpgrades.get(pool) ?? {};
    const surge =
      surges.get(call) ?? Math.min(surges.get(earlier) ?? 0, all.filter(({ vmId }) => added.has(vmId)).length);
    if (!before) {
      surges.set(call, Math.min(surge + 1, running + starting + stopped + failed - (pool.live()?.count ?? 0)));
      lastUpgrades.set(pool, { call, added: added.add(after.vmId) });
    }
    if (!stop || by !== "aksChoice" || surge <= 0) return false;
    surges.set(call, surge - 1);
    lastUpgrades.set(pool, { call, added });
    return true;
  }

  function dropOutdated(): void {
    for (const allowance of allowances) if (allowance.hasAnythingChanged()) allowances.delete(allowance);
  }

  return {
    asked(request) {
      const previews = previewsByToken.get(request.token);
      for (const pool of previews ? sim.monitor.pools : []) {
        const isReplaced = sim.monitor.pools.findLast(({ name }) => name === pool.name) !== pool;
        const preview = isReplaced ? undefined : previews?.find(({ name }) => name === pool.name);
        // A pool that the preview leaves out may have work of its own left.
        if (
          !preview &&
          (!matchesSpec(pool) ||
            pool.hasUnreadTags() ||
            hasSurplusOfOthers(pool, wereShort, previews) ||
            mayWaitOutNode(pool) ||
            mayProveItself(pool))
        )
          continue;
        const allowance: Allowance = {
          request,
          pool,
          shown: preview ?? { park: 0, delete: 0 },
          isShown: preview !== undefined,
          hasAnythingChanged: others.watch(pool, request),
          resent: { Deallocate: new Set(), Delete: new Set() },
          stopped: { Deallocate: new Set(), Delete: new Set() },
        };
        allowances.add(allowance);
        byRequest.set(request, [...allowancesOf(request), allowance]);
      }
    },

    replied(request, { status, body }) {
      const previews = body?.previews ? body : body?.error?.details;
      if (previews?.previews) previewsByToken.set(previews.token, previews.previews);
      if (status >= 400 && status < 500 && !taken.has(request))
        for (const allowance of allowancesOf(request)) allowances.delete(allowance);
      // A removal or a cancel that only repeats another is answered whatever its token.
      if (request.token && status >= 200 && status < 300 && !request.url.includes("/removals")) tookEffect(request);
    },

    rows: (...facts) => others.rows(...facts),

    answered: (exchange) => others.answered(exchange),

    wrote(write) {
      others.wrote(write);
      if (write.kind === "grow") grewAt.set(write.pool, sim.now);
      if (write.kind !== "put") return;
      // A failure that was shown before this write is not this write's.
      putAt.set(write.pool, sim.now);
      lastShownStates.delete(write.pool);
    },

    wroteAsPlanned(write) {
      if (hidesNode(write)) overHiddenNodes.add(write.call);
    },

    stored(commit) {
      const { request } = commit.invocation;
      others.stored(commit);
      if (commit.hasShortfall) wereShort.add(commit.pool);
      // The row tells that a request took effect even when its reply is lost, or comes only after its first pass.
      if (request?.token && (changesWhatIsAsked(commit) || !request.url.includes("/removals"))) tookEffect(request);
      if (commit.observed && commit.invocation.startedAt > (putAt.get(commit.pool) ?? 0))
        lastShownStates.set(commit.pool, commit.view?.agentPool?.properties.provisioningState);
      const latest = commit.pool.lastAllowance;
      if (latest && request?.token && !commit.view && request.url.endsWith("/removals")) {
        awaitingRead.add(latest);
        awaitingLateRead.add(latest);
        fromRecord.add(latest);
      }
      // Reads lag for up to a lease, so tags that show by then may be older than the request.
      const isEarly = fromRecord.has(latest) && sim.now < (latest?.since ?? 0) + sim.settings.leaseMs;
      if (latest && isEarly && commit.after?.source === "tags" && commit.before?.spec !== commit.after.spec)
        latest.hadUndatedChange = true;
      if (latest && commit.observed && awaitingRead.delete(latest))
        latest.hadUndatedChange ||= latest.hasAnythingChanged();
      if (latest && commit.observed && awaitingLateRead.has(latest)) {
        latest.hadUndatedChange ||= latest.hasAnythingChanged("machines");
        const lagsUntil = (latest.since ?? 0) + sim.settings.leaseMs + CLOCK_SKEW;
        if (commit.invocation.startedAt >= lagsUntil) awaitingLateRead.delete(latest);
      }
      if (latest && (changesWhatIsAsked(commit) || request?.url.endsWith("/retry"))) latest.heldAt = undefined;
      else if (latest && commit.isHeldToPreview && !latest.hasAnythingChanged("itself")) latest.heldAt ??= sim.now;
      // A stale read can show a machine parked whose call never went out, and the pool then counts that stop.
      for (const { id, action, state, sentAt = 0, machine } of commit.after?.ledger ?? []) {
        const hasJustEnded = state === "done" && commit.before?.ledger.find((each) => each.id === id)?.state === "sent";
        if (
          latest &&
          hasJustEnded &&
          action === "Deallocate" &&
          sentAt > (latest.since ?? 0) &&
          !latest.stopped.Deallocate.has(machine.vmId)
        )
          latest.seemedParked = (latest.seemedParked ?? 0) + 1;
      }
      if (commit.observed && commit.isHeldToPreview) sim.judged.held = held.add(commit.pool.lastAllowance).size;
      dropOutdated();
    },

    called({ call, commit, sentAt }) {
      decidedAt.set(call, commit?.at ?? sentAt);
    },

    changed(pool, change) {
      const stop = stopIn(change);
      const at = change.cause.call && decidedAt.get(change.cause.call);
      others.changed(pool, change);
      const isRestart = change.cause.call?.caller === "other" && change.after.power === "starting";
      if (isRestart && pool.entryOf(change.after)) {
        pool.lifeOf(change.after).restartedIn = pool.entryOf(change.after)?.id;
        if (pool.lastAllowance) pool.lastAllowance.hadUndatedChange = true;
      }
      // Where spares come and go, someone's new machine passes for one that a recent growth of ours still owed.
      const isAdded = !change.before && isRestart && sim.azure.scaleSet(pool.setId).overprovision;
      if (isAdded && pool.lastAllowance && sim.now < (grewAt.get(pool) ?? -Infinity) + GROWTH_IS_AWAITED)
        pool.lastAllowance.hadUndatedChange = true;
      // Someone's delete of a machine for which our own is on its way passes for ours.
      const sent = pool.entryOf(change.after);
      if (
        sent?.sentAt &&
        sent.action === "Delete" &&
        pool.lifeOf(change.after).isDeletedByOthers &&
        sent.sentAt > (pool.lastAllowance?.since ?? 0)
      )
        pool.lastAllowance?.stopped.Delete.add(change.after.vmId);
      // A pool that was left out had work of its own after all, if an earlier call brings a machine up only now.
      if (at !== undefined && change.after.power === "starting")
        for (const each of allowances)
          if (each.pool === pool && !each.isShown && at < (each.since ?? Infinity)) allowances.delete(each);
      if (isSurge(pool, change, stop) || !stop || at === undefined) return;
      if (change.cause.by === "aksChoice" && change.cause.call && overHiddenNodes.has(change.cause.call)) return;
      dropOutdated();
      const isCounted = ({ since = Infinity, sentEarlier }: Allowance): boolean =>
        at > since && !sentEarlier?.includes(`${stop} ${change.after.vmId}`);
      const own = [...allowances].filter((each) => each.pool === pool);
      for (const allowance of new Set([...own, pool.lastAllowance as Allowance | undefined])) {
        if (!allowance) continue;
        if (change.cause.by === "aksChoice" && allowance.picksEarlier) allowance.picksEarlier--;
        else if (isCounted(allowance) && allowances.has(allowance)) count(allowance, stop, change);
        else if (isCounted(allowance)) allowance.stopped[stop].add(change.after.vmId);
        else if (at > (allowance.since ?? Infinity) && allowance.failedEarlier?.includes(change.after.vmId))
          allowance.resent[stop].add(change.after.vmId);
      }
    },
  };
};
