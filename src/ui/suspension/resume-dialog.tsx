import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { describeTally } from "../../model/tally.ts";
import type { PreviewsView } from "../../model/views.ts";
import { Choice } from "../../ui/parts/controls.tsx";
import { type PreviewedChange, type PreviewState, totalCalls, usePreview } from "../../ui/preview/change.ts";
import { PreviewDialog } from "../../ui/preview/preview-dialog.tsx";
import { poolPath } from "../api.ts";
import { explain, KEEP_LABEL } from "../words.ts";

function describeStops(view: PreviewsView): string {
  return describeTally({ ...totalCalls(view), start: 0, create: 0 });
}

/**
 * Adopting keeps machines by raising a desired count; it lowers that of a pool which is short, and keeps nothing by it.
 * Comparing stops would not tell, since the machines that refill a warm pool are parked too.
 */
function keepsMachines({ previews }: PreviewsView): boolean {
  return previews.some(({ desired: { from, to } }) => from !== null && to !== null && to > from);
}

/** Without a pool, it resumes all pools. */
export function ResumeDialog({ pool, onClose }: { pool?: string; onClose(): void }): VNode {
  const [wantsToKeep, setWantsToKeep] = useState(true);
  const subject = pool ?? "all pools";
  const path = pool ? poolPath(pool, "resume") : "resume";
  // The preview is the question that `confirm` answers, and its token bounds what is confirmed.
  const resume = (body: object): PreviewedChange => ({ method: "POST", path, body, extra: { confirm: true } });

  const plain = usePreview(resume({}));
  const wouldStop = useRef(false);
  wouldStop.current ||= plain.answer.kind === "given" && describeStops(plain.answer.value) !== "";
  const keeping = usePreview(wouldStop.current ? resume({ adopt: true }) : undefined);
  const kept = keeping.answer.kind === "given" && keepsMachines(keeping.answer.value) && keeping.answer.value;
  // Nothing can be confirmed until the choices are known, or the default would change under the user's hand.
  const isUndecided = wouldStop.current && keeping.answer.kind === "waiting";
  const [chosen, other] = wantsToKeep && (kept || isUndecided) ? [keeping, plain] : [plain, keeping];

  return (
    <PreviewDialog
      title={`Resume ${subject}`}
      verb="Resume"
      pool={pool}
      preview={chosen}
      onOutdated={other.reload}
      onDone={() => `Resumed ${subject}.`}
      onClose={onClose}
    >
      {!pool && <p class="muted">Pools that were suspended one by one stay suspended.</p>}
      {kept ? (
        <div class="choices" role="radiogroup" aria-label="How to resume">
          <Choice
            group="resume"
            label={KEEP_LABEL}
            hint={`Raises the desired count where that keeps machines.${describeStops(kept) && ` poolkeeper will still ${describeStops(kept)}.`}`}
            value={wantsToKeep}
            onChange={() => setWantsToKeep(true)}
          />
          <Choice
            group="resume"
            label="Go ahead"
            hint={`Changes no desired count.${stopsHint(plain)}`}
            value={!wantsToKeep}
            onChange={() => setWantsToKeep(false)}
          />
        </div>
      ) : (
        <WhyNotKept keeping={keeping} />
      )}
    </PreviewDialog>
  );
}

function stopsHint({ answer }: PreviewState): string {
  const stops = answer.kind === "given" && describeStops(answer.value);
  return stops ? ` poolkeeper will ${stops}.` : "";
}

function WhyNotKept({ keeping: { answer, reload } }: { keeping: PreviewState }): VNode | null {
  if (answer.kind === "waiting") return null;
  if (answer.kind === "failed") {
    return (
      <p class="muted">
        Whether what runs now could be kept is not known. {explain(answer.error)}{" "}
        <button type="button" class="button small" onClick={reload}>
          Ask again
        </button>
      </p>
    );
  }
  const losesSome = answer.value.previews.some(({ held }) => held.some(({ reason }) => reason === "NotAdopted"));
  return losesSome ? (
    <p class="muted">“{KEEP_LABEL}” is not offered, since it would keep none of these machines.</p>
  ) : null;
}
