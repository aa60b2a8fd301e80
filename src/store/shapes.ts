// The shapes of the small rows. Each checks what the code relies on, so that a wrong one is met here and not in a rule.
import * as z from "zod";
import { WORK_STATES } from "../model/check-in.ts";

/** The last time that a `Date` can hold. */
const END_OF_TIME = 8.64e15;

export const instantShape = z.number().min(-END_OF_TIME).max(END_OF_TIME);

const string = z.string();
const count = z.number();
const instant = instantShape;
const scopes = z.object({ subscription: string, group: string.optional() }).array();
const alert = z.object({ alert: string, since: instant, message: string });
const pause = z.object({ reason: string, until: instant, attempts: count });
const peaks = z.object({ count, until: instant }).array();
const mismatches = z.record(string, z.object({ row: string, since: instant, askedAt: instant.optional() }));

export const suspensionShape = z.object({ by: string, reason: string, since: instant });

export const SHAPES = {
  name: string.regex(/^[a-z0-9-]{1,63}$/),
  lease: z.object({ owner: string, expiresAt: instant }),
  mark: z.object({
    look: z.union([
      z.object({ kind: z.enum(["pass", "check", "poll"]), pool: string }),
      z.object({ kind: z.literal("discover"), resourceId: string }),
    ]),
    token: string,
    dueAt: instant,
    firstDueAt: instant.optional(),
    taken: z.boolean(),
    lastTakenAt: instant.optional(),
  }),
  request: z.object({ at: instant, entryIds: string.array() }),
  timesByBucket: z.record(string, count),
  sweep: z.object({
    at: instant,
    pools: count,
    queued: count,
    problems: string.array(),
    nodeGroups: scopes,
    degradedSince: instant.optional(),
    stalledSince: instant.optional(),
    alerts: alert.array().optional(),
  }),
  memory: z.object({
    mismatches: z.object({ graph: mismatches, lists: mismatches }),
    refusal: pause.optional(),
    distrusted: z.record(string, pause),
    listedAt: z.record(string, instant),
    nodeGroups: z.record(string, scopes),
  }),
  autoscaleSettings: z.record(string, z.object({ id: string, seenAt: instant, missed: z.number().optional() })),
  poisoned: alert.array(),
  poolCount: count,
  round: z.object({ startedAt: instant, stage: z.int().min(0), after: string.optional() }),
  backfill: z.object({ pool: string.optional(), row: string.optional(), done: z.boolean() }),
  address: z.object({
    askedAt: instant,
    address: z.object({ server: z.url(), ca: string }).optional(),
    problem: string.optional(),
  }),
  watch: z.object({
    pending: string,
    readAt: instant,
    digests: z.record(string, string),
    outdated: z.record(string, string).optional(),
  }),
  checkIn: z.object({
    keyHash: string.optional(),
    last: z
      .object({ state: z.enum(WORK_STATES), seq: count, next: z.enum(["work", "finish"]), at: instant })
      .optional(),
    hasBeenBusy: z.boolean().optional(),
    saidSpent: z.boolean().optional(),
    wrongKeyAt: instant.optional(),
    runner: z
      .object({ name: string, scope: string, source: string, id: z.int().optional(), unlabelledAt: instant.optional() })
      .optional(),
    runnerFault: z
      .object({ since: instant, attempts: count, until: instant, failure: z.object({ code: string, message: string }) })
      .optional(),
  }),
  demandLog: z.object({
    source: string,
    reading: z
      .object({ work: z.int().min(0), at: instant, expiresAt: instant, partialBecause: string.optional() })
      .optional(),
    problem: string.optional(),
    seenSince: instant.optional(),
    workPeaks: peaks,
    busy: count,
    busyPeaks: peaks,
    backoff: z.object({ attempts: count, until: instant }).optional(),
    endpoint: z.object({ url: z.url({ protocol: /^https$/ }), askedAt: instant }).optional(),
    history: z.object({ at: instant, work: count.optional(), machines: count }).array().optional(),
  }),
  imageLookups: z.record(
    string,
    z.object({
      triedAt: instant,
      nextAt: instant,
      latest: z.object({ version: string, since: instant, confirmedAt: instant }).optional(),
      problem: string.optional(),
    }),
  ),
  fault: z.object({ partition: string.optional(), key: string, etag: string, message: string }),
};
