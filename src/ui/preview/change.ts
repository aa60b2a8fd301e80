// A request that changes pools, and its preview. The page predicts nothing itself.
import { useState } from "preact/hooks";
import { sum } from "../../model/collections.ts";
import type { Tally } from "../../model/tally.ts";
import type { InstanceView, PreviewsView } from "../../model/views.ts";
import { type Answer, useAnswer } from "../answer.ts";
import { ApiError, type ApiMethod, type DashboardApi } from "../api.ts";
import { useSession } from "../session.ts";

export interface PreviewedChange {
  method: ApiMethod;
  path: string;
  body?: object;
  headers?: Record<string, string>;
  /** Fields of the real request that the token does not cover, and that so need no new preview. */
  extra?: object;
  /** Those that the body names by vmId, so that a refusal can name them as their tiles do. */
  machines?: InstanceView[];
}

export interface PreviewState {
  /** Absent while the dialog's input is not valid. */
  change?: PreviewedChange;
  answer: Answer<PreviewsView>;
  reload(): void;
  /** Shows the preview that came with a refusal, unless the input has changed since. */
  replace(view: PreviewsView): void;
}

/** Past this, the user is told that the outcome is unknown, and can choose. */
const PREVIEW_TIMEOUT_MS = 60_000;

const UNKNOWN_OUTCOMES = ["NoAnswer", "AzureUnavailable", "StorageUnavailable", "Contended", "InternalError"];

/** Any other failure is a refusal, which the real request would get too. */
export function leavesUnknown(error: unknown): boolean {
  return error instanceof ApiError && UNKNOWN_OUTCOMES.includes(error.code);
}

export function totalCalls({ previews }: PreviewsView): Tally {
  const total = (verb: keyof Tally): number => sum(previews.map((preview) => preview[verb]));
  return { start: total("start"), create: total("create"), park: total("park"), delete: total("delete") };
}

async function call<Body>(api: DashboardApi, change: PreviewedChange, timeoutMs?: number): Promise<Body> {
  const { method, path, body, headers, machines = [] } = change;
  try {
    return (await api.call<Body>(method, path, { body, headers, timeoutMs })).body;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const message = machines.reduce((text, { vmId, name }) => text.replaceAll(vmId, () => name), error.message);
    throw new ApiError(error.code, message, error.details);
  }
}

/** With a token, the app refuses to do more than that preview showed. */
export function sendChange(api: DashboardApi, change: PreviewedChange, token: string | undefined): Promise<unknown> {
  const query = token === undefined ? "" : `?${new URLSearchParams({ expect: token })}`;
  return call(api, { ...change, path: change.path + query, body: change.body && { ...change.body, ...change.extra } });
}

/** A preview reads Azure, so input that is typed should give a `pauseMs`. */
export function usePreview(change: PreviewedChange | undefined, pauseMs = 0): PreviewState {
  const { api } = useSession();
  const [round, setRound] = useState(0);
  const [newer, setNewer] = useState<{ than: Answer<PreviewsView>; answer: Answer<PreviewsView> }>();
  const ask =
    change && (() => call<PreviewsView>(api, { ...change, path: `previews/${change.path}` }, PREVIEW_TIMEOUT_MS));
  const request = JSON.stringify([change?.method, change?.path, change?.body, change?.headers]);
  const asked = useAnswer(ask, [request, round], pauseMs);
  return {
    change,
    answer: newer?.than === asked ? newer.answer : asked,
    reload: () => setRound((before) => before + 1),
    replace: (value) => setNewer({ than: asked, answer: { kind: "given", value } }),
  };
}
