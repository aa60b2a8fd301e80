// No list shows a Flexible machine's protection. It takes a read of that member, so a pass reads those that matter.
import { take } from "../../model/collections.ts";
import type { MachineRecord, SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { Facts, Machine, Observed } from "./facts.ts";

/** The reads must fit in the pass's write window, and in ARM's bucket beside other pools'. */
const MOST_READ_PER_PASS = 50;
const MOST_REREAD_PER_PASS = 10;

/** That a machine is protected is remembered, or each pass would choose it again. That it is not never is. */
export function trackProtection(
  { found, readAt }: Observed,
  seen: SeenMachine,
  previous: MachineRecord | undefined,
): Pick<Machine, "seen" | "protectedAt"> {
  if (found.set.orchestration === "Uniform") return { seen };
  if (seen.protected !== undefined) return { seen, protectedAt: seen.protected ? readAt : undefined };
  const protectedAt = previous?.protectedAt;
  return { seen: protectedAt === undefined ? seen : { ...seen, protected: true }, protectedAt };
}

/** Those of these machines, in their order, that have not been read yet and that one pass still may. */
export function unreadAmong(found: Found, machines: readonly { vmId: string }[]): SeenMachine[] {
  const unread = found.machines.filter((seen) => seen.protected === undefined && !seen.protectionFailure);
  const byVmId = new Map(unread.map((seen) => [seen.vmId, seen]));
  const wanted = new Set(machines.flatMap(({ vmId }) => byVmId.get(vmId) ?? []));
  return take([...wanted], MOST_READ_PER_PASS - (found.membersRead ?? 0));
}

/** `awaited`: the machines whose removal waits for their read. */
export function membersToRead({ found, machines }: Facts, awaited: readonly Machine[]): SeenMachine[] {
  const guarded = machines.filter(({ protectedAt }) => protectedAt !== undefined);
  const longestUnread = guarded.toSorted((a, b) => (a.protectedAt ?? 0) - (b.protectedAt ?? 0));
  // Where some are protected the next choice may be too, and one round of reads is quicker than many.
  const others = awaited.length > 0 && guarded.length > 0 ? machines.filter(({ entry }) => !entry) : [];
  const reread = found.membersRead ? [] : take(longestUnread, MOST_REREAD_PER_PASS);
  return unreadAmong(found, [...reread, ...awaited, ...others]);
}
