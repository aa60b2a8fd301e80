import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { describeTally } from "../../model/tally.ts";
import type { PreviewsView } from "../../model/views.ts";
import { Choice } from "../../ui/parts/controls.tsx";
import { Consequences, Dialog } from "../../ui/parts/dialog.tsx";
import { HeldMessage } from "../../ui/parts/held-message.tsx";
import { Notice } from "../../ui/parts/notice.tsx";
import { failedWith } from "../api.ts";
import { useSession } from "../session.ts";
import { explain } from "../words.ts";
import { leavesUnknown, type PreviewedChange, type PreviewState, sendChange, totalCalls } from "./change.ts";
import { PreviewList } from "./preview-list.tsx";

interface Props {
  title: string;
  verb: string;
  /** The pool that the request names, unless it is about all. */
  pool?: string;
  preview: PreviewState;
  /** Shown in place of a preview while there is no valid change to ask about. */
  whenInvalid?: string;
  /** The pool's desired count on the page when the dialog was opened. */
  desiredAtOpening?: number | null;
  /** Sends the change when the user goes ahead without a preview, if it needs some other guard then. */
  sendUnpreviewed?(change: PreviewedChange): Promise<unknown>;
  /** Called when the app has refused, because the preview no longer holds. */
  onOutdated?(): void;
  /** Returns what was done, in words. */
  onDone(): string;
  onClose(): void;
  children?: ComponentChildren;
}

/** Shows the planner's preview of a change, and sends the change bound to that preview. */
export function PreviewDialog(props: Props): VNode {
  const { api } = useSession();
  const { title, verb, pool, preview, onClose } = props;
  const { change, answer } = preview;
  const [outdated, setOutdated] = useState<string>();
  // Consent is to one failed preview, so new input or a new try asks for it again.
  const [waived, setWaived] = useState<PreviewState["answer"]>();
  const view = answer.kind === "given" ? answer.value : undefined;
  const drift = view && describeMove(pool, props.desiredAtOpening, view);

  async function confirm(): Promise<string | undefined> {
    if (!change) return undefined;
    setOutdated(undefined);
    try {
      await (!view && props.sendUnpreviewed ? props.sendUnpreviewed(change) : sendChange(api, change, view?.token));
      return props.onDone();
    } catch (error) {
      if (view && failedWith(error, "PreviewChanged")) {
        const newer = error.details as PreviewsView;
        setOutdated(describeDifference(view, newer));
        preview.replace(newer);
        props.onOutdated?.();
        return undefined;
      }
      // The request may have landed, and what is left to do is then less than was shown.
      if (view && leavesUnknown(error)) preview.reload();
      throw error;
    }
  }

  return (
    <Dialog
      {...{ title, verb, onClose }}
      ready={view !== undefined || waived === answer}
      destructive={view ? totalCalls(view).delete > 0 : answer.kind === "failed"}
      onConfirm={confirm}
    >
      {outdated !== undefined && (
        <Notice tone="warn" icon="changing" urgent title="Something changed, so nothing was done">
          {outdated} Check the new preview, then confirm again.
        </Notice>
      )}
      {outdated === undefined && drift && (
        <Notice tone="warn" icon="changing" urgent title="Something changed while this was open">
          {drift}
        </Notice>
      )}
      {props.children}
      <Consequences>
        {answer.kind === "waiting" && <p class="muted">{change ? "Working it out…" : props.whenInvalid}</p>}
        {view && <PreviewList view={view} named={pool} />}
        {answer.kind === "failed" && <NoPreview error={answer.error} onRetry={preview.reload} />}
      </Consequences>
      {answer.kind === "failed" && leavesUnknown(answer.error) && (
        <Choice
          label="Go ahead without a preview"
          hint="Machines may be parked or deleted, and you are not asked again."
          value={waived === answer}
          onChange={(on) => setWaived(on ? answer : undefined)}
        />
      )}
    </Dialog>
  );
}

function NoPreview({ error, onRetry }: { error: unknown; onRetry(): void }): VNode {
  const isUnknown = leavesUnknown(error);
  return (
    <>
      <Notice
        tone={isUnknown ? "warn" : "bad"}
        icon={isUnknown ? "unknown" : "blocked"}
        title={isUnknown ? "The outcome is not known" : "This would be refused"}
      >
        <HeldMessage message={explain(error)} />
      </Notice>
      <button type="button" class="button small" onClick={onRetry}>
        Preview again
      </button>
    </>
  );
}

function describeMove(pool: string | undefined, was: number | null | undefined, view: PreviewsView): string {
  const is = view.previews.find(({ name }) => name === pool)?.desired.from;
  if (was === undefined || is === undefined || is === was) return "";
  return `The desired count of ${pool} is now ${is ?? "not set"}; it was ${was ?? "not set"}.`;
}

function describeDifference(shown: PreviewsView, newer: PreviewsView): string {
  const moves = shown.previews.map(({ name, desired }) => describeMove(name, desired.from, newer)).filter(Boolean);
  const [was, is] = [shown, newer].map((view) => describeTally(totalCalls(view)));
  const machines = was === is ? "" : `Before, poolkeeper would ${was || "touch no machine"}.`;
  const said = [...moves.slice(0, 3), machines].filter(Boolean);
  return said.join(" ") || "A pool or its spec is no longer as it was.";
}
