import type { Entry } from "../../../src/model/ledger.ts";
import { CLOCK_SKEW } from "../../../src/model/time.ts";
import { HOUR, MINUTE, SECOND } from "../../support/world.ts";
import { type Checker, type Commit, type PlannedWrite, stopsMachines } from "../events.ts";
import { describeMachine } from "../trace.ts";
import type { WatchedPool } from "../watched-pool.ts";

/** For this long, Azure may show a state that is older than one which it has shown already. */
const STALE_READS = 2 * MINUTE;
/** The first three backoffs add up to more than twice this. */
const FOUR_TRIES_TAKE = 15 * SECOND;

/** What passes have been shown and have sent since the pool was declared. Machines are known by `vmId`. */
class Past {
  listed = new Set<string>();
  readonly droppedOutAt = new Map<string, number>();
  readonly triedAt = new Map<string, number[]>();
  readonly automaticAt: number[] = [];
}

const isAutomatic = ({ cause }: Entry): boolean => !["request", "warmedUp", "spent"].includes(cause);

/** Not one of the promises, but what the manual says holds a removal back. */
export const removesWithCare: Checker = ({ fail }) => {
  const pasts = new Map<WatchedPool, Past>();

  function noteListing(past: Past, { view, observed }: Commit): void {
    if (!observed || !view) return;
    const listed = new Set(view.machines.map(({ vmId }) => vmId));
    for (const vmId of past.listed) if (!listed.has(vmId)) past.droppedOutAt.set(vmId, view.readAt);
    past.listed = listed;
  }

  function checkRate(past: Past, { pool, before, after, at }: Commit): void {
    const limit = after?.spec.maxRemovalsPerHour;
    const sentBefore = new Set(before?.ledger.filter(({ sentAt }) => sentAt).map(({ id }) => id));
    const sent = after?.ledger
      .filter((entry) => entry.state === "sent" && !sentBefore.has(entry.id))
      .filter(isAutomatic);
    if (limit === undefined || !sent?.length) return;
    past.automaticAt.push(...sent.map(({ sentAt = at }) => sentAt));
    const inTheHour = past.automaticAt.filter((sentAt) => at < sentAt + HOUR - 2 * CLOCK_SKEW).length;
    if (inTheHour > limit)
      fail(pool, `${inTheHour} automatic removals in an hour, and maxRemovalsPerHour is ${limit}.`);
  }

  function haste(past: Past, { pool, named, view, commit, sentAt }: PlannedWrite): string | undefined {
    const upgrade = pool.rollingUpgrade;
    if (upgrade && upgrade.startedAt < view.readAt && commit.at < upgrade.endsAt)
      return "a rolling upgrade was running";
    for (const machine of named) {
      // A call that lands late is judged by what was known at its commit.
      const sinceMs = commit.at - (past.droppedOutAt.get(machine.vmId) ?? 0);
      if (sinceMs >= 0 && sinceMs < STALE_READS) return `a listing had just lacked ${describeMachine(machine)}`;
      const tries = [...(past.triedAt.get(machine.vmId) ?? []), sentAt];
      past.triedAt.set(machine.vmId, tries);
      if (tries.filter((at) => Math.abs(sentAt - at) < FOUR_TRIES_TAKE).length >= 4)
        return `${describeMachine(machine)} had just been tried three times`;
    }
    return undefined;
  }

  return {
    stored(commit) {
      const past = (commit.after && pasts.get(commit.pool)) || new Past();
      pasts.set(commit.pool, past);
      noteListing(past, commit);
      checkRate(past, commit);
      // A new count and a retry end the pool's backoffs.
      if (!commit.observed && /\/(desired|retry)$/.test(commit.invocation.request?.url ?? "")) past.triedAt.clear();
    },

    wroteAsPlanned(write) {
      const why = stopsMachines(write.kind) && haste(pasts.get(write.pool) ?? new Past(), write);
      if (why) fail(write.pool, `${write.call.name} was sent although ${why}.`);
    },
  };
};
