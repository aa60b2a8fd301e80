import { take } from "../../model/collections.ts";
import { formatDuration } from "../../model/time.ts";
import { listed, plural } from "../../model/wording.ts";
import { type Draft, isUnproven, type Leaving, type Machine } from "../draft.ts";
import { aksMemoryOf } from "../survey/agent-pool.ts";
import type { Target } from "../target.ts";
import { isHeldByProtection, unprotected, withinBrake } from "./brake.ts";
import { mayNeverStart, unanswered } from "./calls.ts";
import { orderBy } from "./choice.ts";
import { otherScaler, parkingObstacle } from "./refusals.ts";
import { isStuck } from "./stuck.ts";
import { awaited, deficit, headroom, worstDeficit } from "./supply.ts";

/** The machines that are parked or on their way there. */
export function reserve(draft: Draft): Machine[] {
  return draft.machines.filter((machine) => {
    const entry = draft.entryOf(machine);
    if (entry)
      return entry.action === "Deallocate" && machine.state !== "deleting" && !mayNeverPark({ entry, machine });
    return machine.state === "parked" || machine.state === "parking" || machine.warm;
  });
}

/** Protection lasts until a person lifts it, and Azure may refuse a call that ignores it. */
function mayNeverPark(leaving: Leaving): boolean {
  const { entry, machine } = leaving;
  const isRefused = machine.seen.protected && entry.retry !== undefined;
  return machine.seen.power === "running" && (isHeldByProtection(leaving) || isRefused);
}

function isAged(draft: Draft, { parkedAt = draft.now }: Machine): boolean {
  return draft.hasCome(parkedAt + draft.policy.parkedMaxAgeMs);
}

/** Whether keeping this one, on top of those that stay parked, would break `parked.max` or `parked.maxAge`. */
export function isPastParkedLimits(draft: Draft, machine: Machine): boolean {
  return draft.inState("parked").length >= draft.policy.parkedMax || isAged(draft, machine);
}

function fewAtATime(machines: number): number {
  return Math.max(1, Math.floor(machines / 5));
}

/** Deletes the oldest parked machines above `parked.max`, and aged ones once others stand in for them. */
export function trimParked(draft: Draft, parkedMin: number): void {
  const { parkedMax, parkedMaxAgeMs } = draft.policy;
  const oldestFirst = orderBy(({ parkedAt = 0 }) => parkedAt);
  const parked = draft.inState("parked").sort(oldestFirst);
  const excess = parked.length - parkedMax;
  for (const machine of deletable(draft, take(unprotected(draft, parked, excess), excess))) {
    draft.open(
      machine,
      "Delete",
      "parkedLimit",
      draft.retiredBy
        ? `The pool is replaced by "${draft.retiredBy}".`
        : `It is among the oldest of ${parked.length} parked machines, and parked.max is ${parkedMax}.`,
    );
  }
  const left = draft.inState("parked").sort(oldestFirst);
  const aged = unprotected(
    draft,
    left.filter((machine) => isAged(draft, machine)),
  );
  const underWay = draft
    .openEntries()
    .filter(({ cause, requestedAt }) => cause === "parkedLimit" && !isStuck(draft, requestedAt)).length;
  for (const machine of deletable(
    draft,
    take(aged, Math.min(left.length - parkedMin, fewAtATime(parked.length) - underWay)),
  )) {
    draft.open(
      machine,
      "Delete",
      "parkedLimit",
      `It has been parked for longer than parked.maxAge (${formatDuration(parkedMaxAgeMs)}).`,
    );
  }
}

/** On an agent pool, one parked node goes first, to learn whether that moves a count which may be someone else's. */
function deletable(draft: Draft, machines: Machine[]): Machine[] {
  const { verdict } = aksMemoryOf(draft.record).parkedDeletes ?? {};
  if (!draft.found.agentPool || verdict === "harmless" || machines.length === 0) return withinBrake(draft, machines);
  const ownsCount = draft.policy.bounds && !otherScaler(draft);
  if (verdict === "moveCount" && !ownsCount) {
    draft.hold(
      "CountMoved",
      "Deleting a parked node moved the pool's count, so parked.max and parked.maxAge are no longer enforced. Check the count, then change the spec, or suspend and resume the pool, to try again.",
    );
    return [];
  }
  const trying = draft.openEntries().filter(({ cause }) => cause === "parkedLimit").length;
  return withinBrake(draft, verdict ? machines : take(machines, 1 - trying));
}

/** Parks the machines that have set themselves up. */
export function parkWarmed(draft: Draft, target: Target): void {
  if (parkingObstacle(draft)) return;
  const warmed = draft
    .inState("warming")
    .filter(({ boot }) => boot?.readyAt !== undefined && draft.hasCome(boot.readyAt + draft.policy.warmUpMs))
    // A VM runs all through its provisioning and its extensions, and must not be parked half set up.
    .filter(({ seen, stageSince }) => seen.provisioning !== "Creating" || isStuck(draft, stageSince));
  // Such machines alone know when they are done, and ask.
  if (draft.spec.scaleIn === "OnRequest") {
    const message = `Under scaleIn: OnRequest, a warming machine is parked only when it is named: ${listed(warmed.map(({ name }) => name))}.`;
    if (warmed.length > 0) draft.hold("AwaitingRequests", message);
    return;
  }
  const doubtful = new Set([...draft.machines.filter(isUnproven), ...mayNeverStart(draft)]);
  const mayNeverCome = doubtful.size + awaited(draft, false);
  const mayBeNeeded = Math.max(0, worstDeficit(draft, target) + mayNeverCome);
  for (const machine of unprotected(draft, warmed.slice(mayBeNeeded))) {
    draft.open(
      machine,
      "Deallocate",
      "warmedUp",
      "It was created for the warm pool, and has had its time to set itself up.",
    );
  }
}

/** How many machines to create for the warm pool. Demand comes first. */
export function warmShortage(draft: Draft, target: Target): number {
  if (target.parkedMin === 0 || worstDeficit(draft, target) > 0 || parkingObstacle(draft)) return 0;
  // Its machines count as starting, and may well be parked still.
  if (unanswered(draft, "start").length > 0) return 0;

  const aged = draft.inState("parked").filter((machine) => isAged(draft, machine) && !machine.seen.protected);
  // An aged machine's replacement is made first, so that the warm pool never runs low.
  const replacing = Math.min(aged.length, fewAtATime(target.parkedMin));
  const parksSurplus = draft.mode === "Deallocate" && draft.spec.scaleIn !== "OnRequest";
  const surplus = parksSurplus ? -deficit(draft, target) : 0;
  const short = target.parkedMin + replacing - reserve(draft).length - awaited(draft, true) - surplus;
  const room = headroom(draft, target);
  if (short > 0 && room <= 0) {
    draft.hold(
      "NoRoomToWarm",
      `The warm pool needs ${plural(short, "machine")}, and the maximum of ${target.max} leaves no room to set one up.`,
    );
  }
  return Math.min(short, room);
}
