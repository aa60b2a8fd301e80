import { isObject } from "../model/collections.ts";
import { messageOf } from "../model/errors.ts";
import type { CloudFailure, FailureKind } from "../model/failure.ts";
import { shorten } from "../model/wording.ts";

/** A failed ARM call, on its way through the SDK to the adapter. */
export class ArmError extends Error {
  override readonly name = "ArmError";

  constructor(
    readonly failure: CloudFailure,
    /** False only when Azure certainly did nothing. */
    readonly mayHaveLanded: boolean,
  ) {
    super(failure.message);
  }
}

export interface ErrorDetail {
  code: string;
  message: string;
  target?: string;
}

/** An error and all that it nests, with or without the `error` wrapper. */
export function detailsOf(body: unknown, depth = 0): ErrorDetail[] {
  if (!isObject(body) || depth > 4) return [];
  const text = (value: unknown): string => (typeof value === "string" ? value : "");
  const own = text(body.code)
    ? [{ code: text(body.code), message: text(body.message), target: text(body.target) }]
    : [];
  const nested = [body.error, ...(Array.isArray(body.details) ? body.details : [])];
  return [...own, ...nested.flatMap((inner) => detailsOf(inner, depth + 1))];
}

const NO_ROOM = /^((Zonal)?AllocationFailed|Overconstrained(Zonal)?AllocationRequest|SkuNotAvailable)$/i;
// A full subnet behaves like a quota: a smaller request may fit.
const OVER_QUOTA = /Quota|^SubnetIsFull$|^InsufficientSubnetSize$/i;
const FORBIDDEN = /AuthorizationFailed$|^ScopeLocked$|^RequestDisallowedByPolicy$/i;

// `OperationNotAllowed` covers throttling, quota and conflicts alike, so the code alone decides nothing.
function kindOfDetail({ code, message }: ErrorDetail): FailureKind | undefined {
  // AKS quotes Compute's code inside its own message.
  const quotedCode = /Code="(\w+)"/.exec(message)?.[1] ?? "";
  if (NO_ROOM.test(code) || NO_ROOM.test(quotedCode) || /lower than the current spot price/i.test(message))
    return "allocation";
  if (OVER_QUOTA.test(code) || (/^OperationNotAllowed$/i.test(code) && /quota/i.test(message))) return "quota";
  return FORBIDDEN.test(code) ? "forbidden" : undefined;
}

function kindOfStatus(status: number | undefined): FailureKind {
  if (status === undefined || status >= 500 || status === 408) return "transient";
  if (status === 429) return "throttled";
  if (status === 401 || status === 403) return "forbidden";
  if (status === 409 || status === 412) return "conflict";
  return status === 404 ? "notFound" : "invalid";
}

/** Classifies an error reply, or, with no status, the error of an operation or a machine. */
export function classify(status: number | undefined, body: unknown): CloudFailure {
  const details = detailsOf(body);
  const telling = status === 429 ? undefined : details.find(kindOfDetail);
  const { code = status ? `Http${status}` : "OperationFailed", message = "" } = telling ?? details[0] ?? {};
  const kind = (telling && kindOfDetail(telling)) ?? kindOfStatus(status);
  return {
    kind,
    code: shorten(code, 100),
    message: shorten(withoutSecrets(gistOf(code, message)) || "Azure gave no reason", 400),
    shareThatFits: kind === "quota" ? shareThatFits(message) : undefined,
  };
}

/** This message begins with what the caller may do, at a length that would leave no room for what it may not. */
function gistOf(code: string, message: string): string {
  return code === "LinkedAuthorizationFailed" ? message.replace(/^.*?; however, it /s, "The identity ") : message;
}

function shareThatFits(message: string): number | undefined {
  const amount = (label: string): number => Number(new RegExp(`${label}: *(\\d+)`, "i").exec(message)?.[1]);
  const share = (amount("Current Limit") - amount("Current Usage")) / amount("Additional Required");
  return Number.isFinite(share) ? Math.max(0, share) : undefined;
}

/** Error text can quote the request that caused it. */
export function withoutSecrets(text: string): string {
  return text.replace(/Bearer\s+\S+|eyJ[\w-]{8,}\.[\w.-]+/g, "[token]").replace(/(https?:\/\/[^\s?]+)\?\S+/g, "$1");
}

export function asArmError(error: unknown): ArmError {
  if (error instanceof ArmError) return error;
  return new ArmError(
    { kind: "transient", code: "UnreadableReply", message: shorten(withoutSecrets(messageOf(error)), 400) },
    true,
  );
}

export function unreadable(code: string, message: string): ArmError {
  return new ArmError({ kind: "transient", code, message }, false);
}
