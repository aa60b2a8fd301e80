import type { VNode } from "preact";
import { groupBy } from "../../model/collections.ts";
import { describeTally } from "../../model/tally.ts";
import { describePreview } from "../../model/view-wording.ts";
import type { PreviewsView, PreviewView } from "../../model/views.ts";
import { plural } from "../../model/wording.ts";
import { HeldNotices } from "../../ui/parts/held.tsx";
import { totalCalls } from "./change.ts";

function changesNothing(preview: PreviewView): boolean {
  const { desired, target } = preview;
  return !describeTally(preview) && desired.from === desired.to && target.from === target.to;
}

function isUnread({ held }: PreviewView): boolean {
  return held.some(({ reason }) => reason === "NotReadAfresh");
}

/** Every pool of the preview. The one that is `named` comes first, and then those that lose the most machines. */
export function PreviewList({ view, named }: { view: PreviewsView; named?: string }): VNode {
  const { previews } = view;
  const [only] = previews;
  if (!only) return <p>No pool is changed.</p>;
  if (previews.length === 1 && only.name === named) return <PoolPreview preview={only} />;

  const isNamed = ({ name }: PreviewView): number => Number(name === named);
  const groups = groupBy(previews, (preview) => {
    if (isNamed(preview) || !changesNothing(preview)) return "listed";
    // The zeros of a pool that was not read may stand for "not known", so only its note is shown.
    if (isUnread(preview)) return "unread";
    return preview.held.length > 0 ? "listed" : "untouched";
  });
  const [listed = [], unread = [], untouched = []] = (["listed", "unread", "untouched"] as const).map((key) =>
    groups.get(key),
  );
  listed.sort((a, b) => isNamed(b) - isNamed(a) || b.delete - a.delete || b.park - a.park);
  const total = describeTally(totalCalls(view));
  const none = `No machine is ${unread.length > 0 ? "known to be " : ""}started, created, parked or deleted.`;
  return (
    <>
      <p class="total">{total ? `In all, poolkeeper will ${total}.` : none}</p>
      {listed.map((preview) => (
        <PoolPreview key={preview.name} preview={preview} titled />
      ))}
      {[...groupBy(unread, ({ held }) => held.map(({ message }) => message).join(" "))].map(([note, pools]) => (
        <FoldedPools
          key={note}
          pools={pools}
          summary={`Not read just now: ${plural(pools.length, "pool")}`}
          note={note}
        />
      ))}
      {untouched.length > 0 && (
        <FoldedPools pools={untouched} summary={`No count or machine changes in ${plural(untouched.length, "pool")}`} />
      )}
    </>
  );
}

function FoldedPools({ pools, summary, note }: { pools: PreviewView[]; summary: string; note?: string }): VNode {
  return (
    <details>
      <summary>
        {summary}
        {note && <small>{note}</small>}
      </summary>
      {pools.map(({ name }) => name).join(", ")}
    </details>
  );
}

function PoolPreview({ preview, titled }: { preview: PreviewView; titled?: true }): VNode {
  const counts = describePreview(preview);
  const machines = counts.pop();
  // The reason for deleting a machine can be the reason for parking it, with more said.
  const reasons = [...new Set(preview.reasons)].filter(
    (reason, _, all) => !all.some((other) => other !== reason && other.startsWith(reason)),
  );
  return (
    <section aria-label={preview.name}>
      {titled && <h4>{preview.name}</h4>}
      <ul>
        {counts.map((sentence) => (
          <li key={sentence}>{sentence}</li>
        ))}
        <li>
          {describeTally(preview) ? (
            <strong class={preview.delete > 0 ? "problem" : undefined}>{machines}</strong>
          ) : (
            machines
          )}
          {reasons.map((reason) => (
            <small key={reason}>{reason}</small>
          ))}
        </li>
      </ul>
      <HeldNotices held={preview.held} previewed />
    </section>
  );
}
