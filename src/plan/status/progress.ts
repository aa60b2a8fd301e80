import { describeFailure } from "../../model/failure.ts";
import { ASKED_FOR, DETAILS_MARK, firstBlocker, type Held } from "../../model/held.ts";
import { awaitsReplacement } from "../../model/ledger.ts";
import type { Operation } from "../../model/operation.ts";
import { namesOf } from "../../model/wording.ts";
import type { Goal } from "../demand/target.ts";
import { inState } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { readyBy } from "../facts/machine.ts";
import { graceOf } from "../facts/trouble.ts";
import { mayHoldJob } from "../facts/work.ts";
import { isPolled } from "../operations.ts";
import { hold, soonestAhead, type Wait } from "../step.ts";
import { nextReadAt } from "../streak.ts";
import { isStuck, KEEP_ALIVE, nextPollAt, READ_WHILE_POLLED, RECHECK, UNKNOWN_REPORTED_AFTER } from "../timing.ts";
import { drainsUnderJob, watchAgents } from "./agents.ts";
import { watchCheckIns } from "./check-ins.ts";

const TRIES_REPORTED = 3;
/** What ends these waits may be nothing that the sweep can see. */
const ENDED_UNSEEN: readonly Held["reason"][] = ["InstanceProtected", "AwaitingIdle", "DrainBlocked"];
/** Each says why a setting is not written, and holds no machine back. */
const OF_SETTINGS: readonly Held["reason"][] = [
  "NeedsNewPool",
  "VersionRefused",
  "SettingRefused",
  "DifferencePersists",
];

/** The next pass for whatever is under way, and a report of what has taken too long. */
export function watchProgress(facts: Facts, goal: Goal, held: readonly Held[]): Wait {
  const { now } = facts;
  const blocker = firstBlocker(held);
  // A poll tells only of an operation's end, and what is held may be waiting for less than that.
  const awaitsRead = held.some(
    ({ reason, lookAgainAt }) => reason === "OperationInProgress" && lookAgainAt === undefined,
  );
  const polled = awaitsRead ? [] : facts.operations.filter(isPolled);
  return [
    watchMachines(facts, goal, polled),
    watchCheckIns(facts),
    watchAgents(facts),
    facts.operations.map((operation) => {
      const { phase, sentAt, expiresAt, growth } = operation;
      // Only an early listing tells a growth's machines from those that others add.
      const isOwed = Boolean(growth?.awaited) && phase !== "failed";
      const needsReads = isOwed || (awaitsRead && isPolled(operation));
      return [expiresAt, needsReads ? nextPollAt(facts, sentAt) : isPolled(operation) && now + READ_WHILE_POLLED];
    }),
    // A capacity that is known to be off must not be in doubt again each time that the blocked work is tried.
    facts.pacing.disagreement && blocker && !ASKED_FOR.includes(blocker.reason) && now + KEEP_ALIVE,
    held.some(({ reason }) => ENDED_UNSEEN.includes(reason)) && now + RECHECK.afterPerson,
    overdue(facts, {
      isBlocked: firstBlocker(held.filter(({ reason }) => !OF_SETTINGS.includes(reason))) !== undefined,
    }),
  ];
}

function watchMachines(facts: Facts, { authority }: Goal, polled: readonly Operation[]): Wait {
  const { machines, nodes, spec, now } = facts;
  const awaitsProof = spec.replaces !== authority.record.retires;
  const isMoving = (machine: Machine): boolean => {
    const { state, stage, seen, node, warm, entry } = machine;
    if (["starting", "parking", "deleting", "unknown"].includes(stage) || seen.power === "stopping") return true;
    if (entry && awaitsReplacement(entry)) return true;
    // The look at pods or jobs, or the machine itself, tells when it has fallen idle, at no cost in ARM calls.
    if (state === "draining" && stage === "running" && (mayHoldJob(machine) || drainsUnderJob(machine))) return false;
    if (state === "draining") return !nodes?.waitsForIdle || nodes.isIdle(node);
    return (
      stage === "running" &&
      seen.provisioning === "Creating" &&
      (warm || awaitsProof || facts.pacing.refreshHalt !== undefined)
    );
  };
  const named = new Set(polled.flatMap(({ vmIds }) => vmIds));
  const isPolledFor = ({ vmId, stage, boot, seen }: Machine): boolean =>
    stage !== "unknown" &&
    (named.has(vmId) ||
      (seen.power !== "running" && polled.some(({ growth, sentAt }) => growth && sentAt === boot?.at)));
  const movedAt = machines
    .filter((machine) => isMoving(machine) && !isPolledFor(machine))
    .map(({ stageSince, entry }) => Math.max(stageSince, entry?.requestedAt ?? 0));
  const mayRepair = facts.policy.bounds && !facts.suspension?.fixed && !authority.refusal && !authority.rival;
  const troubled = machines.filter(({ stage, entry }) => stage !== "unknown" && (mayRepair || entry));
  const bootDeadlines = machines.map(({ boot }) => readyBy(facts, boot));
  return [
    movedAt.length > 0 && nextPollAt(facts, Math.max(...movedAt)),
    soonestAhead(bootDeadlines, now),
    troubled.map(({ trouble, stage }) => trouble && nextReadAt(trouble, graceOf(facts, stage, trouble.state), facts)),
    // The sweep sees neither a failed machine mend, nor the end of a running machine's creation.
    machines.some(({ state, seen }) => state === "failed" || seen.provisioning === "Creating") && now + RECHECK.later,
  ];
}

function overdue(facts: Facts, { isBlocked }: { isBlocked: boolean }): Wait {
  const { machines, now } = facts;
  const stuck = inState(facts, "deleting", "parking").filter(({ stageSince }) => isStuck(stageSince, now));
  const hanging = `Azure has been removing ${namesOf(stuck)} for over 30 minutes. The rest of the pool goes on; ask Azure support if it lasts.`;
  // A removal that keeps failing blocks the pool also while its next try is under way.
  const failing = machines.filter(({ entry }) => (entry?.retry?.attempts ?? 0) >= TRIES_REPORTED);
  const failure = isBlocked || stuck.length > 0 ? undefined : failing[0]?.entry?.retry?.failure;
  const retried = `The removal of ${namesOf(failing)} keeps failing, and is tried again. Look for a lock on it, or cancel the removal.`;
  const unknown = machines.filter(
    (each) => each.stage === "unknown" && now >= each.stageSince + UNKNOWN_REPORTED_AFTER,
  );
  const untold = `The state of ${namesOf(unknown)} cannot be told, so nothing is done to them. Look at them, or remove them by name.`;
  return [
    stuck.length > 0 && hold("OperationStuck", hanging),
    failure && hold("WriteFailed", `${retried}${DETAILS_MARK}${describeFailure(failure)}`),
    unknown.length > 0 && hold("MachineUnknown", untold),
  ];
}
