import type { Entry } from "../../../src/model/ledger.ts";
import type { VmState } from "../../../src/sandbox/compute/model.ts";
import { type Checker, type Commit, stopsMachines, type UserRequest } from "../events.ts";
import type { Invocation } from "../invocation.ts";
import { describeMachine } from "../trace.ts";
import { isOpen } from "../watched-pool.ts";

export const aliasesOf = ({ instanceId, vmId, name, computerName, id }: VmState): string[] =>
  [instanceId, vmId, name, computerName, `azure://${id}`].map((alias) => alias.toLowerCase());

/** The machines that the commit's removal request names, in its own view or in that of the pool's last pass. */
export function machinesAskedFor({ invocation, view, lastPassView }: Commit): VmState[] {
  const asked = invocation.request?.body?.instances?.map((instance) => instance.toLowerCase()) ?? [];
  const listed = [lastPassView, view].flatMap((each) => [...(each?.machines ?? []), ...(each?.standbyHidden ?? [])]);
  const shown = new Map(listed.map((each) => [each.vmId, each]));
  return [...shown.values()].filter((machine) => aliasesOf(machine).some((alias) => asked.includes(alias)));
}

/** The entries that the commit says a user asked for, and that did not say so before. */
export function admittedBy({ before, after }: Commit): Entry[] {
  const wasAsked = ({ id }: Entry) => before?.ledger.some((old) => old.id === id && old.cause === "request");
  return after?.ledger.filter((entry) => entry.cause === "request" && !wasAsked(entry)) ?? [];
}

const keyOf = ({ url, headers }: UserRequest): string | undefined =>
  headers?.["Idempotency-Key"] && `${headers["Idempotency-Key"]} of ${url}`;

/** A removal takes the named machine and no other, and takes it once. */
export const exactlyOnce: Checker = ({ sim, fail }) => {
  const leaseHolders = new Map<string | undefined, Invocation>();
  const leasesOf = new WeakMap<Invocation, string>();
  const writtenKeys = new Set<string>();
  /** The first answer to each idempotency key. */
  const answers = new Map<string, { ids: string; at: number }>();
  const applied = new WeakMap<UserRequest, Set<unknown>>();
  /** The ids of the entries that each deallocation is for, by operation. */
  const deallocations = new Map<string | undefined, string[]>();
  const toldSucceeded = new WeakMap<Invocation, string[]>();
  const succeeded = new Set<string>();
  const seenParked = new Set<string | undefined>();

  function checkEndings({ pool, before, after }: Commit) {
    for (const entry of after?.forgetting ? [] : (after?.ledger ?? [])) {
      const wasOpen = before?.ledger.some((old) => old.id === entry.id && isOpen(old));
      if (entry.state === "done" && entry.action === "Deallocate") seenParked.add(entry.id);
      if (entry.state !== "done" || entry.action !== "Delete" || !wasOpen) continue;
      const machine = pool.truth().all.find(({ vmId }) => vmId === entry.machine.vmId);
      // A listing that lacks it agrees with a capacity that someone else's delete has lowered already.
      if (machine && !pool.lifeOf(machine).isDeletedByOthers)
        fail(pool, `The removal of ${describeMachine(machine)} is called done, and it still exists.`);
    }
  }

  function checkRequest(commit: Commit, request: UserRequest) {
    const { pool, before, after } = commit;
    const pools = applied.get(request) ?? new Set();
    if (pools.has(pool)) fail(pool, `${request.method} ${request.url} took effect twice.`);
    applied.set(request, pools.add(pool));
    const key = keyOf(request);
    if (!key || (admittedBy(commit).length === 0 && before?.desired === after?.desired)) return;
    if (writtenKeys.has(key) || answers.has(key)) fail(pool, `The key ${key} took effect twice.`);
    writtenKeys.add(key);
  }

  return {
    rows(invocation, writes) {
      const lease = writes.find(({ key }) => key.startsWith("lease~"));
      if (lease && !leasesOf.has(invocation)) {
        leasesOf.set(invocation, lease.key);
        leaseHolders.set(lease.key, invocation);
      }
    },

    stored(commit) {
      const { pool, invocation, before, after } = commit;
      const holder = leaseHolders.get(leasesOf.get(invocation));
      if (holder && holder !== invocation)
        fail(pool, `${invocation.name} committed after ${holder.name} took its lease.`);
      for (const entryId of toldSucceeded.get(invocation) ?? []) succeeded.add(entryId);
      if (!before || !after) return;
      const admitted = admittedBy(commit);
      if (invocation.request && !holder && (admitted.length > 0 || before.desired !== after.desired))
        checkRequest(commit, invocation.request);
      const named = admitted.length > 0 ? machinesAskedFor(commit) : [];
      for (const { machine } of admitted) {
        if (!named.some(({ vmId }) => vmId === machine.vmId))
          fail(pool, `${machine.name} was admitted, and not named.`);
      }
      checkEndings(commit);
    },

    replied(request, { status, body }, startedAt) {
      const key = keyOf(request);
      if (!key) return;
      const ids = status === 202 ? String(body?.removals?.map(({ id }) => id)) : body?.error?.code;
      const first = answers.get(key);
      if (!first && status === 202) answers.set(key, { ids: String(ids), at: sim.now });
      const mustRepeat = first && (status === 202 || (first.at < startedAt && status < 500 && status > 0));
      // A pool that has been forgotten has no entries to answer with.
      const hasLostPool = sim.monitor.pools.some((pool) => pool.wasForgotten && request.url.includes(`/${pool.name}/`));
      if (mustRepeat && ids !== first.ids && !hasLostPool)
        fail(undefined, `The key ${key} was answered with ${first.ids}, and then with ${ids}.`);
    },

    answered({ invocation, call, operationId }) {
      const entryIds = call.method === "GET" && operationId && deallocations.get(operationId);
      if (entryIds) toldSucceeded.set(invocation, [...(toldSucceeded.get(invocation) ?? []), ...entryIds]);
    },

    wrote({ pool, kind, call, commit, named, operationId }) {
      if (!stopsMachines(kind)) return;
      const entryIds = named.flatMap(({ entry }) => entry?.id ?? []);
      if (kind === "deallocate" && entryIds.some((id) => succeeded.has(id)))
        fail(pool, "A deallocate was sent again after Azure had reported that it succeeded.");
      if (kind === "deallocate") deallocations.set(operationId, entryIds);
      for (const machine of call.hit) {
        const { createdBy } = pool.lifeOf(machine);
        const meant = named.find(({ vmId }) => vmId === machine.vmId);
        // ARM takes only ids. If someone else reused one after the read, no client could have known.
        if (!meant && createdBy === "other" && machine.joinedAt >= (commit?.view?.asOf ?? Infinity)) continue;
        const harmless =
          machine.provisioning === "Deleting" || (kind === "deallocate" && machine.power === "deallocated");
        // Someone else parked the machine and started it again, all while the call was on its way.
        const wasOvertaken = kind === "deallocate" && seenParked.has(meant?.entry?.id);
        if (!meant) fail(pool, `A ${kind} meant for another machine hit ${describeMachine(machine)}.`);
        else if (!harmless && !wasOvertaken && pool.entryOf(machine)?.action.toLowerCase() !== kind)
          fail(pool, `A ${kind} hit ${describeMachine(machine)}, which has no open removal that says so.`);
      }
    },
  };
};
