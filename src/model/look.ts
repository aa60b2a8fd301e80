import * as z from "zod";
import { InputError } from "./errors.ts";
import { parseInput } from "./input/fields.ts";
import { POOL_NAME } from "./spec/schema.ts";

export const LOOK_QUEUE = "poolkeeper-looks";
export const LOOK_FORMAT = 1;

const lookSchema = z.discriminatedUnion("kind", [
  /** `check` only lists the machines, and `poll` only asks after our operations. Each leads to a pass if there is news. */
  z.object({ kind: z.enum(["pass", "check", "poll"]), pool: z.string().regex(POOL_NAME) }),
  /** A scale set that is no pool yet, and whose tags may have changed. */
  z.object({ kind: z.literal("discover"), resourceId: z.string() }),
]);

const envelopeSchema = z.object({ format: z.literal(LOOK_FORMAT), token: z.string(), look: lookSchema });

export type Look = z.output<typeof lookSchema>;
export type LookMessage = z.output<typeof envelopeSchema>;

/** The Functions host hands over a JSON message parsed, and any other as text. */
export function readLookMessage(message: unknown): LookMessage {
  if (typeof message === "string")
    throw new InputError([{ path: "", message: "The queue message is not a JSON object." }]);
  return parseInput(envelopeSchema, message);
}
