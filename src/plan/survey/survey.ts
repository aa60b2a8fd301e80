import type { Found } from "../../model/observation.ts";
import type { PlanInput } from "../../model/plan.ts";
import { HOUR } from "../../model/time.ts";
import { Draft } from "../draft.ts";
import { templateOf } from "../nodes/summary.ts";
import { trackOrphans } from "../nodes/upkeep.ts";
import { isUpgrading, trackAgentPool } from "./agent-pool.ts";
import { enterAksChoices } from "./aks-choices.ts";
import { settleEntries } from "./entries.ts";
import { settleOperations } from "./failures.ts";
import { trackDisagreement, trackGap } from "./listing.ts";
import { trackMachines } from "./machines.ts";
import { trackAutoscaler, trackRivalry } from "./rivalry.ts";
import { trackSavings } from "./savings.ts";
import { adoptCount, trackReplacing } from "./takeover.ts";

/** Brings the record up to date with an observation. It decides nothing, so it is safe for any pool, even a suspended one. */
export function survey(input: PlanInput, found: Found): Draft {
  const upgrading = found.upgrading || isUpgrading(found, input.record);
  const draft = new Draft(input, { ...found, upgrading });
  const { machines, pacing } = input.record;
  const known = [...machines, ...(pacing.unlisted ?? []).map(({ machine }) => machine)];
  trackMachines(draft, known);
  // What the rest of the survey finds in here and not in the listing is gone.
  const remembered = new Map(known.map((machine) => [machine.vmId, machine]));
  for (const { vmId } of draft.unlisted) remembered.delete(vmId);
  trackDisagreement(draft);
  trackGap(draft, remembered);
  settleEntries(draft, remembered);
  enterAksChoices(draft, remembered);
  settleOperations(draft, remembered);
  if (found.agentPool) trackAgentPool(draft, found.agentPool);
  trackRivalry(draft, remembered);
  trackAutoscaler(draft);
  trackSavings(draft, remembered);
  adoptCount(draft);
  if (draft.nodes) {
    trackOrphans(draft, draft.nodes, remembered);
    draft.template = templateOf(draft, draft.nodes);
  }
  trackReplacing(draft);
  draft.pacing.upgrading = upgrading || undefined;
  draft.pacing.absent = undefined;
  draft.pacing.removals = draft.pacing.removals.filter((at) => draft.now < at + HOUR);
  return draft;
}
