import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { failedWith } from "../api.ts";
import { refresh } from "../live.ts";
import { explain } from "../words.ts";
import { Notice } from "./notice.tsx";
import { announce } from "./toast.tsx";

interface Props {
  title: string;
  /** The words on the button. */
  verb: string;
  destructive?: boolean;
  /** While false, the button does nothing. */
  ready?: boolean;
  /** Resolves to what was done, or to nothing if the dialog has another question. */
  onConfirm(): Promise<string | undefined>;
  onClose(): void;
  children: ComponentChildren;
}

/** Asks before a change, makes it, and stays open with the reason if it is refused. */
export function Dialog({ title, verb, destructive, ready = true, onConfirm, onClose, children }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<unknown>();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (busy || !ready) return;
    setBusy(true);
    setError(undefined);
    try {
      const outcome = await onConfirm();
      if (outcome === undefined) return;
      dialog.current?.close();
      announce(outcome);
    } catch (refusal) {
      if (dialog.current?.open) setError(refusal);
      else announce(explain(refusal));
    } finally {
      setBusy(false);
      refresh();
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby="dialog-title" onClose={onClose}>
      <form onSubmit={submit} onKeyDown={ignoreRepeat}>
        <h2 id="dialog-title">{title}</h2>
        {children}
        {error !== undefined && (
          <Notice tone="bad" icon="failed" urgent title={explain(error)}>
            {failedWith(error, "NoAnswer") && "The request may have arrived all the same."}
          </Notice>
        )}
        <footer>
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          <button
            type="submit"
            class={`button ${destructive ? "danger" : "primary"}`}
            aria-disabled={busy || !ready}
            onClick={ignoreRepeat}
          >
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** The second half of a double click, or an Enter that is held down, would confirm a new preview unread. */
function ignoreRepeat(event: MouseEvent | KeyboardEvent): void {
  if ("key" in event ? event.key === "Enter" && event.repeat : event.detail > 1) event.preventDefault();
}

export function Consequences({ children }: { children: ComponentChildren }): VNode {
  return (
    <div class="consequences" aria-live="polite">
      <h3>What will happen</h3>
      {children}
    </div>
  );
}
