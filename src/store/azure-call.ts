import { isObject } from "../model/collections.ts";
import { messageOf, StorageError } from "../model/errors.ts";
import { SECOND } from "../model/time.ts";
import { shorten } from "../model/wording.ts";

const STORAGE_TIMEOUT = 30 * SECOND;

export function httpStatusOf(error: unknown): number | undefined {
  return isObject(error) && typeof error.statusCode === "number" ? error.statusCode : undefined;
}

/** Keeps the SDK's message and drops its error, which carries the request and with it the credentials. */
export async function storageCall<T>(what: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  // `AbortSignal.timeout` would wake the process and build an error for every call, long after its answer.
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), STORAGE_TIMEOUT);
  try {
    return await work(deadline.signal);
  } catch (error) {
    const detail = messageOf(error).replace(/([?&]sig=)[^&\s"]+/gi, "$1…");
    throw new StorageError(`Cannot use ${what}: ${shorten(detail || `status ${httpStatusOf(error)}`, 300)}`);
  } finally {
    clearTimeout(timer);
  }
}
