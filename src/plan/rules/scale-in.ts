import { MINUTE } from "../../model/time.ts";
import { plural } from "../../model/wording.ts";
import { type Draft, isUnproven, type Machine } from "../draft.ts";
import { objectionToAksChoice, objectionToAksEviction } from "../nodes/drain.ts";
import { preferIdle, victimTiers } from "../nodes/victims.ts";
import { mayHaveSpares } from "../survey/listing.ts";
import { isPastGrace, isUnready } from "../survey/trouble.ts";
import { describeTarget, type Target } from "../target.ts";
import { isHeldByProtection, unprotected, withinBrake } from "./brake.ts";
import { orderBy, pickAcrossZones, stalenessAmong } from "./choice.ts";
import { reserve } from "./parked.ts";
import { canRemoveWorking, parkingObstacle } from "./refusals.ts";
import { hasStayedStopped, worstDeficit } from "./supply.ts";

export function scaleIn(draft: Draft, target: Target): void {
  // A stopped machine that we cannot start is of no use, however many are missing.
  if (!draft.abilities.namesPower || worstDeficit(draft, target) <= 0) {
    const stopped = draft.machines.filter((machine) => hasStayedStopped(machine) && isPastGrace(draft, machine));
    sendOff(
      draft,
      unprotected(draft, stopped),
      "stopped",
      `It is stopped but still billed, and ${draft.abilities.namesPower ? "the pool is at its target without it" : "cannot be started by name"}.`,
    );
  }
  if (draft.nodes) preferIdle(draft, draft.nodes);
  const counted = draft.counted();
  // No working machine makes way for one that may never come up, or was never seen at work.
  const working = counted.filter((machine) => machine.state !== "starting" && !isUnproven(machine)).length;
  // Pod demand was worked out before this plan took any removal back, and knows nothing of those machines.
  const spared = target.demand ? Math.max(target.demand.unneeded.length, working - target.max) : Infinity;
  const surplus = Math.min(working - target.count, spared);
  if (surplus <= 0) return;
  const what = `${describeTarget(target)}, with ${counted.length} at work.`;
  if (draft.spec.scaleIn === "OnRequest") {
    draft.hold("AwaitingRequests", `${what} Under scaleIn: OnRequest, a running machine goes only when it is named.`);
  } else if (draft.found.upgrading) {
    draft.hold("UpgradeInProgress", `${what} Nothing is removed until the upgrade ends.`);
  } else if (mayHaveSpares(draft)) {
    draft.hold(
      "OperationInProgress",
      `${what} Waiting to remove ${plural(surplus, "machine")} until the scale set's capacity and its listing settle.`,
    );
  } else if (!namesVictims(draft)) {
    lowerCount(draft, surplus, what);
  } else {
    sendOff(draft, chooseVictims(draft, surplus, target), "scaleIn", what);
  }
}

function chooseVictims(draft: Draft, surplus: number, target: Target): Machine[] {
  const view = draft.nodes;
  const staleness = stalenessAmong(draft.machines);
  const order = orderBy(
    (machine) => machine.seen.provisioning !== "Failed" && !isUnready(machine),
    (machine) => -staleness(machine),
    ({ node }) => view?.tenantsOf(node).length ?? 0,
  );
  const candidates = unprotected(draft, draft.inState("running"), surplus);
  const victims: Machine[] = [];
  for (const { machines, most } of view
    ? victimTiers(draft, view, candidates, surplus, target)
    : [{ machines: candidates, most: surplus }]) {
    const working = draft.counted().filter((machine) => !victims.includes(machine));
    victims.push(
      ...pickAcrossZones(machines, Math.min(most, surplus - victims.length), { working, direction: "leave", order }),
    );
  }
  return victims;
}

function namesVictims(draft: Draft): boolean {
  return (
    !draft.found.agentPool ||
    (canRemoveWorking(draft) && (draft.mode === "Delete" || draft.policy.parkedMax === 0 || !parkingObstacle(draft)))
  );
}

/** AKS picks the nodes and drains them. So it is asked only when any node would do. */
function lowerCount(draft: Draft, surplus: number, reason: string): void {
  if (draft.mode === "Deallocate" && draft.found.set.ephemeralDisk) return;
  // A removal that protection holds may never end, so the count does not wait for it.
  const held = new Set(
    draft
      .leaving()
      .filter(isHeldByProtection)
      .map(({ machine }) => machine),
  );
  if (draft.inState("starting", "draining", "unknown", "warming").some((machine) => !held.has(machine))) {
    draft.hold(
      "OperationInProgress",
      `${reason} AKS picks the nodes that go, so the count is lowered once every node has settled.`,
    );
    return;
  }
  const pinned = draft.machines.find(({ node }) => node?.scaleDownDisabled)?.node;
  const objection =
    objectionToAksEviction(draft) ??
    objectionToAksChoice(draft) ??
    (pinned && { reason: "DrainBlocked" as const, message: `${pinned.name} is annotated scale-down-disabled.` });
  if (objection) {
    draft.hold(
      objection.reason,
      `${reason} AKS would pick the nodes that go, so the count waits. ${objection.message}`,
      draft.now + MINUTE,
    );
    return;
  }
  const allowed = withinBrake(draft, unprotected(draft, draft.inState("running"), surplus).slice(0, surplus)).length;
  if (allowed > 0) draft.countChange = { by: -allowed, reason: `${reason} AKS picks the nodes and drains them.` };
}

function sendOff(draft: Draft, victims: Machine[], cause: "scaleIn" | "stopped", reason: string): void {
  if (victims.length === 0 || (draft.mode === "Deallocate" && draft.found.set.ephemeralDisk)) return;
  // Where only AKS can park, and it cannot be told which node, a stopped one is deleted.
  const parks = draft.mode === "Deallocate" && !parkingObstacle(draft);
  const chosen = withinBrake(draft, victims);
  // A stopped machine whose start failed counts as parked, and must not take its own place.
  const kept = reserve(draft).filter((machine) => !chosen.includes(machine)).length;
  // The least wanted come first, so they are the ones that a full warm pool deletes.
  const deletes = parks ? chosen.length - (draft.policy.parkedMax - kept) : chosen.length;
  chosen.forEach((machine, i) => {
    const overCap =
      parks && i < deletes && !draft.retiredBy
        ? ` parked.max (${draft.policy.parkedMax}) leaves no room to park it.`
        : "";
    draft.open(machine, i < deletes ? "Delete" : "Deallocate", cause, reason + overCap);
  });
  if (cause === "scaleIn" && chosen.length > 0)
    draft.pacing.rivalry.lastCorrection = { direction: "down", at: draft.now };
}
