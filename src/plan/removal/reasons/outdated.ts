import { take } from "../../../model/collections.ts";
import { awaitsReplacement } from "../../../model/ledger.ts";
import { tellsWhoIsBusy } from "../../../model/spec/policy.ts";
import { formatDuration } from "../../../model/time.ts";
import { namesOf } from "../../../model/wording.ts";
import { orderBy } from "../../choice.ts";
import { leaving, worstDeficit } from "../../facts/counts.ts";
import type { Facts, Machine } from "../../facts/facts.ts";
import { awaitingReplacement, isDueForRefresh } from "../../facts/refresh.ts";
import { hasStayedDown } from "../../facts/trouble.ts";
import { canBeAsked } from "../../facts/work.ts";
import { hold, type Step, soonestAhead, step } from "../../step.ts";
import type { Proposal, Reason } from "../removal.ts";
import { hasWorkInHand, keptBecause } from "../victims.ts";

/** Refresh replaces outdated machines a batch at a time. The `replacement` guard keeps each until its successor is ready. */
export const outdated: Reason = {
  cause: "outdated",
  needsCount: true,
  isReplaced: true,
  propose(facts, { owned }) {
    const { machines, policy, pacing, now } = facts;
    const agesAt = machines.map(({ createdAt = now }) => createdAt + policy.maxLifetimeMs);
    const nextAgesAt = policy.maxLifetimeMs < Infinity && soonestAhead(agesAt, now);
    const due = machines.filter((machine) => !machine.entry && isDueForRefresh(facts, machine));
    if (!owned || due.length === 0 || facts.retiredBy) return step([], nextAgesAt);
    const halted = `The refresh has stopped and keeps the old machines, since the new machine ${pacing.refreshHalt?.machine} did not become ready. Mend the image or the model, then retry the pool.`;
    if (pacing.refreshHalt) return step([], nextAgesAt, hold("RefreshHalted", halted));
    if (awaitingReplacement(facts).length > 0 || worstDeficit(facts, owned) > 0) return step([], nextAgesAt);

    const next = nextInLine(facts, due);
    const proposed = take(next.value, roomInBatch(facts)).map((machine): Proposal => {
      return { machine, entry: { action: "Delete", cause: "outdated", reason: describeStaleness(facts, machine) } };
    });
    return step(proposed, next, nextAgesAt);
  },
  lapse(facts, { machine, entry }) {
    if (!isDueForRefresh(facts, machine)) return "it need not be replaced now.";
    if (facts.pacing.refreshHalt && awaitsReplacement(entry)) return "the new machines did not become ready.";
    if (machine.stage === "parked") return undefined;
    // Without its entry it is started again, or at least no longer billed.
    if (awaitsReplacement(entry) && machine.stage === "stopped" && hasStayedDown(machine)) return "it has stopped.";
    const kept = keptBecause(facts, machine);
    return goesOnlyByName(facts) ? "running machines now go only when they are named." : kept && `${kept}.`;
  },
};

/** Nothing else tells that a running machine has no job. */
function goesOnlyByName({ spec }: Facts): boolean {
  return spec.scaleIn === "OnRequest" && !spec.kubernetes && !tellsWhoIsBusy(spec);
}

function roomInBatch(facts: Facts): number {
  const { batch = "10%" } = facts.spec.refresh ?? {};
  const underWay = leaving(facts, "outdated").length;
  const size = facts.machines.length - underWay;
  return (typeof batch === "number" ? batch : Math.ceil((size * Number.parseInt(batch, 10)) / 100)) - underWay;
}

/** Parked machines go first, or they would be started in the running ones' places. Then idle ones, the oldest first. */
function nextInLine(facts: Facts, due: readonly Machine[]): Step<Machine[]> {
  const order = orderBy(
    (machine) => hasWorkInHand(facts, machine),
    ({ createdAt = 0 }) => createdAt,
  );
  const free = due.filter(({ seen }) => !seen.protected);
  const parked = free.filter(({ state }) => state === "parked");
  if (parked.length > 0 || free.some(({ state }) => state === "parking")) return step(parked.sort(order));

  const running = free.filter(({ state }) => state === "running");
  const onRequest = `Under scaleIn: OnRequest, an outdated machine that runs goes only when it is named: ${namesOf(running)}.`;
  if (running.length > 0 && goesOnlyByName(facts)) return step([], hold("AwaitingRequests", onRequest));
  const movable = running.filter((machine) => canBeAsked(machine) && !keptBecause(facts, machine));
  if (movable.length > 0) return step(movable.sort(order));
  const kept = running.map((machine) => keptBecause(facts, machine)).find(Boolean);
  // Protected machines are proposed last, so that the protection guard says what keeps them.
  return step(
    due.filter(({ seen }) => seen.protected),
    kept !== undefined && hold("DrainBlocked", `The refresh cannot drain ${namesOf(running)}. ${kept}.`),
  );
}

function describeStaleness({ policy, currentImage }: Facts, { outdated: why, imageVersion }: Machine): string {
  if (why === "roll") return "It was there when the pool was rolled.";
  if (why === "age") return `It is older than refresh.maxLifetime (${formatDuration(policy.maxLifetimeMs)}).`;
  if (why === "model") return "It is not on the scale set's present model.";
  return `It has version ${imageVersion} of the image, and the latest is ${currentImage}.`;
}
