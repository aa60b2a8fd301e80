import { describeFailure } from "../../model/failure.ts";
import { ASKED_FOR, firstBlocker } from "../../model/held.ts";
import { type Instant, MINUTE } from "../../model/time.ts";
import { listed } from "../../model/wording.ts";
import type { Draft, Machine } from "../draft.ts";
import { KEEP_ALIVE, nextReadAt } from "../streak.ts";
import { pollInterval } from "../survey/listing.ts";
import { graceOf } from "../survey/trouble.ts";
import { hasAutoscaler, refusalOf } from "./refusals.ts";

const STUCK_AFTER = 30 * MINUTE;
const UNKNOWN_REPORTED_AFTER = 5 * MINUTE;
const TRIES_REPORTED = 3;

export function isStuck(draft: Draft, since: Instant): boolean {
  return draft.hasCome(since + STUCK_AFTER);
}

/** Arranges the next look at whatever is under way, and reports what has taken too long. */
export function watchProgress(draft: Draft): void {
  const names = (machines: Machine[]): string => listed(machines.map(({ name }) => name));
  // The look for pending pods tells when a node has fallen idle, at no cost in ARM calls.
  const moving = draft.machines.filter(
    ({ state, stage, seen, node }) =>
      (state === "draining" && !(draft.nodes?.waitsForIdle && draft.nodes.tenantsOf(node).length > 0)) ||
      seen.power === "stopping" ||
      ["starting", "parking", "deleting", "unknown"].includes(stage),
  );
  const settingUp = draft
    .inState("warming", "running")
    .filter(
      ({ seen, warm }) => seen.provisioning === "Creating" && (warm || draft.spec.replaces !== draft.record.retires),
    );
  moving.push(...settingUp);
  const latest = Math.max(
    ...moving.map((machine) => Math.max(machine.stageSince, draft.entryOf(machine)?.requestedAt ?? 0)),
  );
  if (moving.length > 0) draft.lookAgainAt(draft.now + pollInterval(draft, latest));
  // A pool's upgrade can stay failed until a person comes, so the wait for AKS sets its own pace.
  if (draft.found.upgrading && !draft.found.agentPool) draft.lookAgainAt(draft.now + MINUTE);
  if (draft.inState("failed").length > 0) draft.lookAgainAt(draft.now + 5 * MINUTE);
  const mayRepair = draft.policy.bounds && !draft.input.suspension?.fixed && !refusalOf(draft) && !hasAutoscaler(draft);
  for (const machine of draft.machines) {
    const { trouble, stage } = machine;
    if (trouble && stage !== "unknown" && (mayRepair || draft.entryOf(machine)))
      draft.lookAgainAt(nextReadAt(trouble, graceOf(draft, stage, trouble.state), draft.input));
  }
  // A capacity that is known to be off must not be in doubt again each time that the blocked work is tried.
  const { disagreement } = draft.pacing;
  const blocker = firstBlocker(draft.held);
  if (disagreement && blocker && !ASKED_FOR.includes(blocker.reason)) draft.lookAgainAt(draft.now + KEEP_ALIVE);
  // What ends these waits may be nothing that the sweep can see.
  if (draft.held.some(({ reason }) => ["InstanceProtected", "AwaitingIdle", "DrainBlocked"].includes(reason)))
    draft.lookAgainAt(draft.now + 10 * MINUTE);

  for (const { phase, pollAt, sentAt, expiresAt, growth } of draft.operations) {
    draft.lookAgainAt(expiresAt);
    if (pollAt !== undefined) draft.lookAgainAt(Math.max(pollAt, draft.now + (draft.now - sentAt) / 6));
    if (growth?.awaited && phase !== "failed") draft.lookAgainAt(draft.now + pollInterval(draft, sentAt));
  }

  const stuck = draft.inState("deleting", "parking").filter(({ stageSince }) => isStuck(draft, stageSince));
  if (stuck.length > 0) {
    draft.hold(
      "OperationStuck",
      `Azure has been removing ${names(stuck)} for over 30 minutes. The rest of the pool goes on; ask Azure support if it lasts.`,
    );
  }
  reportFailingRemovals(draft);
  const unknown = draft.machines.filter(
    ({ stage, stageSince }) => stage === "unknown" && draft.hasCome(stageSince + UNKNOWN_REPORTED_AFTER),
  );
  if (unknown.length > 0) {
    draft.hold(
      "MachineUnknown",
      `The state of ${names(unknown)} cannot be told, so nothing is done to them. Look at them, or remove them by name.`,
    );
  }
}

/** A removal that keeps failing blocks the pool also while its next try is under way. */
function reportFailingRemovals(draft: Draft): void {
  const failing = draft.leaving().filter(({ entry }) => entry.retry && entry.retry.attempts >= TRIES_REPORTED);
  const failure = failing[0]?.entry.retry?.failure;
  if (!failure || firstBlocker(draft.held)) return;
  const names = listed(failing.map(({ machine }) => machine.name));
  draft.hold("WriteFailed", `The removal of ${names} keeps failing, and is tried again. ${describeFailure(failure)}`);
}
