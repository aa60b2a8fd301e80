import type { ActionView, DifferenceView, HeldView, PlanView, SpecChangeView } from "../../model/views.ts";
import { plural, quoted } from "../../model/wording.ts";
import { colour } from "../terminal.ts";
import { withFlags } from "./flags.ts";
import { indented } from "./table.ts";

export interface PlanReport {
  plans: PlanView[];
  /** The pools that --prune would forget. */
  pruned: string[];
  /** False when the plan was made straight against Azure. */
  storedState: boolean;
}

const headings: Record<PlanView["spec"], (name: string) => string> = {
  new: (name) => colour.green(`+ ${name} (new)`),
  changed: (name) => colour.yellow(`~ ${name} (spec changes)`),
  unchanged: (name) => `= ${name}`,
  unknown: (name) => `? ${name}`,
};

export function renderPlan({ plans, pruned, storedState }: PlanReport): string[] {
  const blocks = [
    ...plans.map((plan) => [colour.bold(headings[plan.spec](plan.name)), ...indented(indented(planLines(plan)))]),
    ...pruned.map((name) => [colour.bold(colour.red(`- ${name} (forgotten; its machines stay)`))]),
  ];
  const count = (spec: PlanView["spec"]): number => plans.filter((plan) => plan.spec === spec).length;
  const actions = plural(plans.flatMap((plan) => plan.actions).length, "action");
  const summary = storedState
    ? `Plan: ${count("new")} to add, ${count("changed")} to change, ${pruned.length} to forget; ${actions} in Azure.`
    : `Plan: ${actions} in Azure. Made without the stored state (desired counts, open removals, backoffs); add --url to include it.`;
  return [...blocks.flatMap((block) => [...block, ""]), summary];
}

function planLines(plan: PlanView): string[] {
  return [...plan.specChanges.map(specChangeLine), ...plan.diff.map(differenceLine), ...passLines(plan)];
}

export function passLines({ actions, held }: { actions: ActionView[]; held: HeldView[] }): string[] {
  const lines = [...actions.map(actionLine), ...heldLines(held)];
  return lines.length > 0 ? lines : [colour.dim("Nothing to do in Azure.")];
}

export function heldLines(held: HeldView[]): string[] {
  return held.map(({ reason, message }) => colour.cyan(`! ${reason}: ${withFlags(message)}`));
}

function specChangeLine({ field, from, to }: SpecChangeView): string {
  if (from === undefined) return colour.green(`+ ${field}: ${quoted(to)}`);
  if (to === undefined) return colour.red(`- ${field}: ${quoted(from)}`);
  return colour.yellow(`~ ${field}: ${quoted(from)} -> ${quoted(to)}`);
}

export function differenceLine({ field, live, wanted, change }: DifferenceView): string {
  const values = `in Azure, ${field}: ${quoted(live ?? undefined)} -> ${quoted(wanted ?? undefined)}`;
  return change === "InPlace" ? colour.yellow(`~ ${values}`) : colour.red(`! ${values} is not written (${change})`);
}

function actionLine({ type, summary, reason }: ActionView): string {
  const paint = /delete/i.test(type) ? colour.red : /deallocate|park/i.test(type) ? colour.yellow : colour.green;
  return `${paint(`> ${summary}`)}: ${reason}`;
}
