// What the replies themselves show, below the adapters, which hide these differences.
import * as z from "zod";
import { isObject } from "../../model/collections.ts";
import { formatDuration, MINUTE } from "../../model/time.ts";
import { plural } from "../../model/wording.ts";
import type { ArmExchange } from "./exchanges.ts";
import type { TrialFindings } from "./findings.ts";
import type { Trial } from "./step.ts";

const isCompute = ({ request }: ArmExchange): boolean => /\/providers\/Microsoft\.Compute\//i.test(request.url);
const pathOf = (url: string): string => url.replace(/\?.*/, "");

export function judgeReplies(trial: Trial): void {
  const { findings, exchanges, scratch } = trial;
  const compute = exchanges.filter(isCompute);
  const accepted = compute.filter(({ request, response }) => request.method !== "GET" && response.status < 300);
  if (accepted.length > 0) {
    judgeStatusUrls(findings, accepted, compute);
    const carrying = accepted.filter(({ response }) => "retry-after" in response.headers).length;
    const detail = `${carrying} of ${plural(accepted.length, "accepted write")} did.`;
    findings.answer("operationsSendRetryAfter", carrying > 0, detail);
  }
  if (scratch.found.set.orchestration === "Flexible") judgeMemberList(trial);
  if (findings.hasHeld("growth")) judgeProfileTime(findings, compute);

  // ARM's own 429, which has another code, always has the wrapper.
  const throttled = compute.find(
    ({ response }) => response.status === 429 && JSON.stringify(response.body).includes("TooManyRequests"),
  )?.response.body;
  if (isObject(throttled)) findings.answer("throttleBodyWrapped", "error" in throttled, "Compute throttled a call.");
  findings.skip(["throttleBodyWrapped"], "Compute throttled no call.");
  findings.skip(["quotaFails", "quotaCode"], "The trial met no lack of quota.");
  findings.skip(["failedCreateLeaves"], "No new machine failed for lack of room.");
}

function judgeStatusUrls(findings: TrialFindings, accepted: ArmExchange[], all: ArmExchange[]): void {
  let ended = 0;
  for (const { request, response } of accepted) {
    const call = `${request.method} ${pathOf(request.url).split("/").at(-1)}`;
    const handle = response.headers["azure-asyncoperation"] ?? response.headers.location;
    if (handle === undefined) {
      findings.judge("statusUrls", false, `${call} was accepted without one.`);
      continue;
    }
    const polls = all.filter((poll) => pathOf(poll.request.url) === pathOf(handle)).map((poll) => poll.response);
    if (polls.some(reportsEnd)) ended++;
    else if (polls.some(({ status }) => status === 404))
      findings.judge("statusUrls", false, `The URL of ${call} answered 404 before it had reported an end.`);
  }
  if (ended > 0) findings.judge("statusUrls", true, `${plural(ended, "operation")} reported an end.`);
  findings.skip(["statusUrls"], "No status URL was read to its end.");
}

function reportsEnd({ status, body }: ArmExchange["response"]): boolean {
  if (isObject(body) && typeof body.status === "string") return /^(Succeeded|Failed|Canceled)$/i.test(body.status);
  return status === 200 || status === 204;
}

/** Every entry that a Flexible set's own list has shown. */
export function memberListEntries(exchanges: readonly ArmExchange[]): Record<string, unknown>[] {
  return exchanges
    .filter(({ request }) => /\/virtualMachineScaleSets\/[^/]+\/virtualMachines$/i.test(pathOf(request.url)))
    .flatMap(({ response: { body } }) => (isObject(body) && Array.isArray(body.value) ? body.value : []))
    .filter(isObject);
}

/** Only the trial's own machines count, since a protected member's entry may differ. */
function judgeMemberList({ scratch, findings, exchanges }: Trial): void {
  const own = [...scratch.ownership.own.values()].map(({ machine }) => machine.name);
  const entries = memberListEntries(exchanges).filter(({ name }) => own.includes(String(name)));
  const detailed = entries.filter(({ properties }) => properties !== undefined).length;
  if (entries.length > 0)
    findings.answer("bareMemberList", detailed === 0, `${detailed} of ${entries.length} entries had properties.`);
}

const profileSchema = z.object({
  properties: z.object({ virtualMachineProfile: z.object({ timeCreated: z.string() }) }),
});

function judgeProfileTime(findings: TrialFindings, exchanges: ArmExchange[]): void {
  const times = exchanges.flatMap(
    ({ response }) => profileSchema.safeParse(response.body).data?.properties.virtualMachineProfile.timeCreated ?? [],
  );
  const [first, last] = [times[0], times.at(-1)];
  if (first) findings.answer("anyWriteRenewsProfileTime", first !== last, `It was ${first}, and then ${last}.`);
  else findings.skip(["anyWriteRenewsProfileTime"], "The profile has no timeCreated.");
}

/** Asks once more for the oldest operation. Its URL's lifetime is only known to be longer or shorter than the trial. */
export async function tryOldStatusUrl({ azure, clock, findings, exchanges, oldestOperation }: Trial): Promise<void> {
  if (!oldestOperation) return;
  const { kind } = await azure.poll(oldestOperation.handle);
  const age = formatDuration(Math.floor((clock.now() - oldestOperation.endedAt) / MINUTE) * MINUTE);
  if (kind === "succeeded") findings.answer("statusUrlExpires", false, `It still answered ${age} after its end.`);
  else if (kind === "lost" && exchanges.at(-1)?.response.status === 404)
    findings.answer("statusUrlExpires", true, `It answered 404 about ${age} after its end.`);
  else findings.skip(["statusUrlExpires"], "The status URL gave no answer.");
}
