import { take } from "../../model/collections.ts";
import { isUnsent } from "../../model/ledger.ts";
import { countsTowardTarget } from "../../model/machine.ts";
import { READ_LAG } from "../../model/time.ts";
import { listed } from "../../model/wording.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import { type Draft, isUnproven, type Leaving, type Machine } from "../draft.ts";
import { drain } from "../nodes/drain.ts";
import { unresolvedStarts } from "../survey/entries.ts";
import { isUnready, mayBeRebooting } from "../survey/trouble.ts";
import type { Target } from "../target.ts";
import { isHeldByProtection, pastBrake } from "./brake.ts";
import { mayNeverStart } from "./calls.ts";
import { objection } from "./objections.ts";
import { parkingObstacle } from "./refusals.ts";
import { send } from "./send.ts";
import { neededAgain, perhapsNeededAgain } from "./supply.ts";

/** Each has its pods listed once more, inside the write window. */
const MOST_NODES_PER_CALL = 50;

function names(leaving: readonly Leaving[]): string {
  return listed(leaving.map(({ machine }) => machine.name));
}

/** Sends the calls for the entries that are ready. Each is checked against this pass's read, never an earlier one. */
export function dispatch(draft: Draft, target: Target | undefined, { ownsCount }: { ownsCount: boolean }): void {
  const needed = new Set(target ? neededAgain(draft, target) : []);
  const perhapsNeeded = new Set(target ? perhapsNeededAgain(draft, target) : []);
  const starting = unresolvedStarts(draft);
  const unsent = draft.leaving().filter((leaving) => {
    const { entry, machine } = leaving;
    const alreadyGoing = machine.stage === "deleting" || (entry.action === "Deallocate" && machine.stage === "parking");
    return isUnsent(entry) && !alreadyGoing && !objection(draft, leaving, ownsCount);
  });
  const unparkable = parkingObstacle(draft);
  const missedAt = new Map(draft.pacing.missed?.map(({ vmId, at }) => [vmId, at]));
  const gates: Gate[] = [
    [
      ({ machine }) => !draft.hasCome((missedAt.get(machine.vmId) ?? -Infinity) + READ_LAG),
      (held) => draft.hold("OperationInProgress", `The listings disagree on whether ${names(held)} is still there.`),
    ],
    [
      ({ machine }) => needed.has(machine),
      (held) =>
        draft.hold("OutcomeUnknown", `${names(held)} will stay, once it is sure that an earlier call had no effect.`),
    ],
    [
      ({ machine }) => perhapsNeeded.has(machine),
      (held) =>
        draft.hold("OperationInProgress", `${names(held)} will stay, unless machines that dropped out are back.`),
    ],
    [
      () => draft.found.upgrading,
      (held) => draft.hold("UpgradeInProgress", `The removal of ${names(held)} waits until the upgrade ends.`),
    ],
    [
      isHeldByProtection,
      (held) =>
        draft.hold(
          "InstanceProtected",
          `${names(held)} became protected after the request. Lift the protection, ask again with ignoreProtection, or cancel the removal.`,
        ),
    ],
    [
      ({ entry, machine }) => entry.action === "Deallocate" && starting.has(machine.vmId),
      (held) =>
        draft.hold("OperationInProgress", `An earlier start of ${names(held)} must end before it can be parked.`),
    ],
    [
      ({ entry }) => entry.action === "Deallocate" && unparkable !== undefined,
      (held) => draft.hold(unparkable?.code ?? "AksManaged", `Cannot park ${names(held)}. ${unparkable?.message}`),
    ],
    [({ entry }) => isWaiting(entry.retry, draft.now), (held) => holdRetries(draft, held)],
  ];
  const drained = pastBrake(draft, gates.reduce(pass, unsent)).filter(({ machine, entry }) =>
    drain(draft, machine, entry),
  );
  send(
    draft,
    take(aboveMinimum(draft, drained, target?.min ?? 0), draft.spec.kubernetes ? MOST_NODES_PER_CALL : Infinity),
  );
}

type Gate = [stops: (leaving: Leaving) => boolean, report: (held: Leaving[]) => void];

function pass(waiting: Leaving[], [stops, report]: Gate): Leaving[] {
  const held = waiting.filter(stops);
  if (held.length === 0) return waiting;
  report(held);
  return waiting.filter((leaving) => !stops(leaving));
}

function holdRetries(draft: Draft, held: Leaving[]): void {
  const [first] = held.flatMap(({ entry }) => entry.retry ?? []).sort((a, b) => a.until - b.until);
  if (first) draft.held.push(heldByBackoff(`remove ${names(held)}`, first));
}

/** Machines may have been lost since the entry was made, so the minimum is checked again. */
function aboveMinimum(draft: Draft, ready: Leaving[], min: number): Leaving[] {
  const reboots = (machine: Machine): boolean => mayBeRebooting({ ...machine, state: machine.stage });
  const bound = ({ entry, machine }: Leaving): boolean =>
    (countsTowardTarget(machine.stage) || reboots(machine)) && !entry.keepDesired;
  const working = ready.filter(bound);
  const rebooting = working.filter(({ machine }) => reboots(machine));
  const healthy = working.filter(({ machine }) => machine.stage === "running" && !isUnready(machine));
  const others = working.filter((leaving) => !healthy.includes(leaving) && !rebooting.includes(leaving));
  const doubtful = mayNeverStart(draft);
  const staying = draft.counted().filter((machine) => !doubtful.includes(machine) && !isUnproven(machine));
  // A healthy machine waits until its replacement works. Any other is no better than one that is on its way.
  const spare = staying.filter(({ state }) => state !== "starting").length + healthy.length - min;
  const going = take(healthy, spare);
  const allowed = new Set([
    ...going,
    // A rebooting machine may be healthy, so it waits like one. It may also stay down, so no other goes on its account.
    ...(spare >= 0 ? rebooting : []),
    ...take(others, staying.length + healthy.length + others.length - going.length - min),
  ]);
  const held = working.filter((leaving) => !allowed.has(leaving));
  if (held.length > 0) {
    draft.hold(
      "BelowMinimum",
      `Removing ${names(held)} now would leave fewer than the minimum of ${min}. It goes on once a replacement works.`,
    );
  }
  return [...ready.filter((leaving) => !bound(leaving)), ...allowed];
}
