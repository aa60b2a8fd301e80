import { inWordsOf } from "../../model/view-wording.ts";

const FLAGS = { skipDrain: "--skip-drain", keepDesired: "--keep-desired", ignoreProtection: "--ignore-protection" };

/** A message of the app, with the command line's flags in place of a request's fields. JSON keeps the app's words. */
export function withFlags(message: string): string {
  return inWordsOf(FLAGS, message);
}
