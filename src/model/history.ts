import type { MachineCounts, MachineName } from "./machine.ts";
import type { Instant } from "./time.ts";

export const CONTROLLER = "poolkeeper";

export interface HistoryEntry {
  /** See `orderedId`. */
  readonly id: string;
  readonly at: Instant;
  readonly action: string;
  readonly reason: string;
  readonly by: string;
  readonly machines?: readonly MachineName[];
  readonly correlationId?: string;
  readonly target?: number;
  readonly counts: MachineCounts;
}

export const ORDERED_ID = /^[\da-f]{22}$/;

export function orderedIdPrefix(at: Instant): string {
  return Math.floor(at).toString(16).padStart(11, "0");
}

/** An id that sorts by time, then by position within one change. The nonce is a UUID. */
export function orderedId(at: Instant, nonce: string, position: number): string {
  return `${orderedIdPrefix(at)}${nonce.slice(0, 8)}${position.toString(16).padStart(3, "0")}`;
}
