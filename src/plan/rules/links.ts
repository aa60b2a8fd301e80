import type { Draft } from "../draft.ts";
import { missingConsents } from "../peers.ts";

/** Says why `replaces` or `fallbackTo` has no effect, where a person has to step in. */
export function noteLinks(draft: Draft): void {
  const { record, spec, input } = draft;
  draft.held.push(...missingConsents(record, input.peers));
  const running = draft.inState("running");
  const allFailed = running.length > 0 && running.every(({ seen }) => seen.provisioning === "Failed");
  if (spec.replaces !== record.retires && allFailed) {
    draft.hold(
      "MachineFailed",
      `"${spec.replaces}" is not retired yet: the last operation failed on every running machine of this pool. Replace one, or add one.`,
    );
  }
}
