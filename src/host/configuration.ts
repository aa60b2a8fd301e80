import { readFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import type { AppSettings } from "./protocol.ts";

const timeSpanMs = z
  .string()
  .regex(/^\d\d:\d\d:\d\d(\.\d+)?$/, "Expected a time span such as 00:00:30")
  .transform((text) => 1000 * text.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0));

// The defaults and limits are those of the Functions host.
const queueOptions = z.object({
  maxPollingInterval: timeSpanMs.pipe(z.number().min(100)).default(60_000),
  visibilityTimeout: timeSpanMs.default(0),
  batchSize: z.int().min(1).max(32).default(16),
  newBatchThreshold: z.int().min(0).optional(),
  maxDequeueCount: z.int().min(1).default(5),
  messageEncoding: z.enum(["base64", "none"]).default("base64"),
});

const hostJson = z.object({
  functionTimeout: timeSpanMs.default(30 * 60_000),
  extensions: z
    .object({
      http: z.object({ routePrefix: z.string().default("api") }).prefault({}),
      queues: queueOptions.prefault({}),
    })
    .prefault({}),
});

export type QueueOptions = z.infer<typeof queueOptions>;
export type Configuration = z.infer<typeof hostJson> & { bundle: string };

/** Reads what Azure reads from a deployed app's folder: host.json, and `main` in package.json. Times are in ms. */
export async function readConfiguration(appRoot: string): Promise<Configuration> {
  const { main } = await readJsonFile(join(appRoot, "package.json"), z.object({ main: z.string() }));
  return { ...(await readJsonFile(join(appRoot, "host.json"), hostJson)), bundle: join(appRoot, main) };
}

async function readJsonFile<Shape>(path: string, schema: z.ZodType<Shape>): Promise<Shape> {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(await readFile(path))));
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? z.prettifyError(cause) : (cause as Error).message;
    throw new Error(`Cannot use ${path}: ${reason}`, { cause });
  }
}

/** Replaces each `%NAME%` in a binding's property with that setting. */
export function expandSettings(text: string, settings: AppSettings): string {
  return text.replace(/%([^%]+)%/g, (_, name: string) => {
    const value = settings[name];
    if (value === undefined) throw new Error(`The setting ${name} is missing.`);
    return value;
  });
}
