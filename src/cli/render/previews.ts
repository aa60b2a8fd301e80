import { describeTally } from "../../model/tally.ts";
import { describePreview } from "../../model/view-wording.ts";
import type { HeldView, PreviewView } from "../../model/views.ts";
import type { Preview } from "../preview.ts";
import { colour } from "../terminal.ts";
import { withFlags } from "./flags.ts";
import { indented } from "./table.ts";

/** What a request does to each pool. `named` is the pool that the request names, if it names one. */
export function previewLines(preview: Preview, named?: string): string[] {
  if (preview.kind !== "known")
    return [`What this does to ${named ? `pool "${named}"` : "the pools"} is unknown. ${withFlags(preview.why)}`];
  return preview.previews.flatMap((pool) => {
    const cause = named && pool.name !== named ? `, through the change to "${named}"` : "";
    return outcomeLines(`Pool "${pool.name}"${cause}`, pool);
  });
}

export function outcomeLines(label: string, pool: PreviewView): string[] {
  const paint = pool.delete > 0 ? colour.red : pool.park > 0 ? colour.yellow : String;
  // A pool that was not read has zeros also where its last pass could not tell.
  const isUnknown = !describeTally(pool) && pool.held.some(({ reason }) => reason === "NotReadAfresh");
  return [
    paint(
      `${label}: ${isUnknown ? "No change is known, but it could not be read afresh." : describePreview(pool).join(" ")}`,
    ),
    ...indented([...pool.reasons.map(withFlags), ...heldLines(pool.held)]),
  ];
}

export function heldLines(held: HeldView[]): string[] {
  return held.map(({ reason, message }) => colour.cyan(`! ${reason}: ${withFlags(message)}`));
}
