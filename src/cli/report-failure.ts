import { messageOf, Refusal } from "../model/errors.ts";
import type { GlobalOptions } from "./definitions/options.ts";
import { EXIT } from "./exit-codes.ts";
import { Failure } from "./failure.ts";
import { withFlags } from "./render/flags.ts";
import { printJson, progress } from "./terminal.ts";

/** Prints the error without a stack, and returns the exit code. */
export function reportFailure(error: unknown, { output }: GlobalOptions): number {
  const explained = error instanceof Failure || error instanceof Refusal;
  const { code, message, details } = explained ? error : new Failure("Failed", messageOf(error));
  // A message about bad input quotes what the user wrote, which must stay as written.
  const text = code === "InvalidInput" ? message : withFlags(message);
  for (const line of `error: ${text}`.split("\n")) progress(line);
  if (output === "json") printJson({ error: { code, message, details } });
  return code === "TimedOut" ? EXIT.timedOut : EXIT.failed;
}
