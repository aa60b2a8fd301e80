import { InputError, type Problem } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { readPoolFile } from "../model/pool-file.ts";
import type { PoolSpec } from "../model/spec/schema.ts";
import { Failure } from "./failure.ts";

const readFailures: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
};

/** Reads a file, or stdin for `-`, and stops reading at the size limit. */
export async function readInput(file: string): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of file === "-" ? process.stdin : chunksOf(file)) {
      bytes += chunk.length;
      if (bytes > LIMITS.inputBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    throw new Failure("UnreadableFile", `Cannot read ${inputName(file)}: ${readFailures[code] ?? message}.`);
  }
  if (bytes > LIMITS.inputBytes) throw new Failure("TooLarge", `${inputName(file)} is over the limit of 4 MiB.`);
  return Buffer.concat(chunks);
}

// Without streams, and without an `import` of node:fs, which loads them: that is a tenth of what `validate` takes.
function* chunksOf(file: string): Generator<Buffer> {
  const { openSync, readSync, closeSync } = process.getBuiltinModule("node:fs");
  const descriptor = openSync(file, "r");
  try {
    const buffer = Buffer.allocUnsafe(64 * 1024);
    for (let bytes = readSync(descriptor, buffer); bytes > 0; bytes = readSync(descriptor, buffer)) {
      yield Buffer.from(buffer.subarray(0, bytes));
    }
  } finally {
    closeSync(descriptor);
  }
}

/** `forApp`: only the app can tell a new spec from a stored one, so the rules for new specs are left to it. */
export async function readPools(
  file: string,
  { forApp = false } = {},
): Promise<{ bytes: Uint8Array; specs: PoolSpec[] }> {
  const bytes = await readInput(file);
  try {
    return { bytes, specs: readPoolFile(bytes, { mayBeStored: () => forApp }) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const lines = error.problems.map((problem) => locate(inputName(file), problem));
    throw new Failure(
      error.code,
      [`${inputName(file)} is not a valid pool file.`, ...lines].join("\n"),
      error.problems,
    );
  }
}

function inputName(file: string): string {
  return file === "-" ? "stdin" : file;
}

// The file:line form that editors and CI logs turn into links.
function locate(file: string, { line, path, message }: Problem): string {
  return [line ? `${file}:${line}` : file, path, message].filter(Boolean).join(": ");
}
