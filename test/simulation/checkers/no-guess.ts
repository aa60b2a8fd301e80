import type { Checker, Write } from "../events.ts";
import { describeMachine } from "../trace.ts";
import type { View } from "../view.ts";

/** It changes how many machines work, and no user named them. */
export function sizesThePool({ kind, named, body }: Write, { agentPool }: View): boolean {
  if (kind === "put")
    return (
      body.properties.count !== agentPool?.properties.count &&
      !agentPool?.properties.enableAutoScaling &&
      !body.properties.enableAutoScaling
    );
  const isOwnChoice = ({ entry }: Write["named"][number]) =>
    entry && !["request", "parkedLimit", "spent"].includes(entry.cause);
  return kind === "grow" || kind === "start" || named.some(isOwnChoice);
}

/** No write follows from a read that failed, is partial or contradicts itself. */
export const noGuess: Checker = ({ sim, fail }) => {
  /** How the capacity and the listing contradict each other, if a growth rests on that. */
  function contradiction(
    { pool, commit }: Write,
    { set, setAsOf = 0, machines, standbyListed = 0, standbyHidden = [] }: View,
  ): string | undefined {
    // Where the capacity counts a standby pool, a client can take off only as many as are listed.
    const capacity = (set?.capacity ?? 0) + Math.max(0, (set?.standbyInCapacity ?? 0) - standbyListed);
    const listed = new Set(machines.map(({ vmId }) => vmId));
    const staying = machines.filter(({ phase }) => phase !== "deleting");
    const text = `the capacity was ${capacity}, and the listing had ${listed.size}`;
    const isRecent = (at = 0): boolean => at > (commit?.at ?? 0) - sim.settings.leaseMs;
    if (capacity < staying.length && staying.some(({ joinedAt }) => isRecent(joinedAt))) return text;
    const missed = pool
      .truth()
      .all.some(
        ({ vmId, joinedAt, provisioning }) => !listed.has(vmId) && joinedAt <= setAsOf && provisioning !== "Deleting",
      );
    const seemingMembers = set?.standbyInCapacity ? 0 : standbyHidden.length;
    return capacity > listed.size + seemingMembers && missed ? text : undefined;
  }

  function doubt(write: Write): string | undefined {
    const { pool, kind, commit, ids, named, sentAt } = write;
    if (!commit) return "nothing was committed";
    const { view, after } = commit;
    if (!view?.set || (pool.live() && !view.agentPool)) return "the pool was not read";
    if (view.failed) return `${view.failed} failed`;
    if (!view.complete) return "the listing was not read to its end";
    if (new Set(view.machines.map(({ instanceId }) => instanceId)).size < view.machines.length)
      return "an id was listed twice";
    if (sentAt - view.readAt > 2 * sim.settings.leaseMs)
      return `the read was ${Math.round((sentAt - view.readAt) / 1000)} s old`;
    if (named.length < (ids?.length ?? 0)) return "it names a machine that was not listed";
    if (after?.spec.kubernetes && !view.cluster?.complete && sizesThePool(write, view))
      return "the cluster, which says whose the count is, was not read";
    const unseen = named.find(({ obscured, entry }) => obscured && kind === "start" && !entry);
    if (unseen && !unseen.lastStart && unseen.provisioning !== "Failed")
      return `the state of ${describeMachine(unseen)} was hidden`;
    return kind === "grow" ? contradiction(write, view) : undefined;
  }

  return {
    wrote(write) {
      const why = doubt(write);
      if (why) fail(write.pool, `${write.call.name} was sent although ${why}.`);
    },
  };
};
