import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "vitest";

export type Exchange = {
  request: { method: string; url: string; headers?: Record<string, string>; body?: unknown };
  response: { status: number; headers: Record<string, string>; body: unknown };
};
export type Recording = { name: string; exchanges: Exchange[] };

const folder = process.env.POOLKEEPER_RECORDINGS;

export function load(from: string): Recording[] {
  const files = readdirSync(from).filter((file) => file.endsWith(".json"));
  if (files.length === 0) throw new Error(`POOLKEEPER_RECORDINGS names ${from}, which holds no .json recording.`);
  return files.sort().map((file) => ({
    name: basename(file, ".json"),
    exchanges: JSON.parse(readFileSync(join(from, file), "utf8")).exchanges,
  }));
}

/** Recorded ARM traffic, one story to a file. Empty when POOLKEEPER_RECORDINGS is not set. */
export const recordings: Recording[] = folder ? load(folder) : [];

/** Excerpts in its folder `more`. They show shapes, and have too many gaps to be replayed. */
export const excerpts: Recording[] = folder && existsSync(join(folder, "more")) ? load(join(folder, "more")) : [];

/** The exchanges of one call in every story and excerpt. `path` is matched without the query. */
export function recordedCalls(method: string, path: RegExp): Exchange[] {
  return [...recordings, ...excerpts]
    .flatMap(({ exchanges }) => exchanges)
    .filter(({ request }) => request.method === method && path.test(request.url.split("?")[0]));
}

export function recording(name: string): Recording {
  const found = [...recordings, ...excerpts].find((each) => each.name === name);
  if (!found) throw new Error(`There is no recording "${name}" in ${folder}.`);
  return found;
}

/** Call once in a test file that needs the recordings, so that a run without them says so. */
export function sayIfSkipped(): void {
  if (folder) return;
  const reason = "POOLKEEPER_RECORDINGS is not set; point it at a folder of recorded ARM traffic";
  test("the checks against recorded Azure traffic", ({ skip }) => {
    process.stderr.write(`Contract test skipped: ${reason}.\n`);
    skip(reason);
  });
}
