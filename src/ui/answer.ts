import { useEffect, useMemo, useState } from "preact/hooks";

export type Answer<T> = { kind: "waiting" } | { kind: "given"; value: T } | { kind: "failed"; error: unknown };

const WAITING = { kind: "waiting" } as const;

/**
 * Asks once for each set of `inputs`, when they have not changed for `pauseMs`. Unlike `useLive`, it never returns the
 * answer to earlier inputs, not even in the render that brings the new ones.
 */
export function useAnswer<T>(ask: (() => Promise<T>) | undefined, inputs: unknown[], pauseMs = 0): Answer<T> {
  const question = useMemo(() => ({ ask }), inputs);
  const [latest, setLatest] = useState<{ question: object; answer: Answer<T> }>();
  useEffect(() => {
    let isWanted = true;
    const keep = (answer: Answer<T>): void => {
      if (isWanted) setLatest({ question, answer });
    };
    const start = (): unknown =>
      question.ask?.().then(
        (value) => keep({ kind: "given", value }),
        (error: unknown) => keep({ kind: "failed", error }),
      );
    const timer = window.setTimeout(start, pauseMs);
    return () => {
      isWanted = false;
      window.clearTimeout(timer);
    };
  }, [question]);
  return latest?.question === question ? latest.answer : WAITING;
}
