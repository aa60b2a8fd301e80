import type { Moment } from "../../model/plan.ts";
import type { PoolRecord } from "../../model/record.ts";
import { awaitingPass, withFreshStart } from "./pending.ts";

export function retryNow(record: PoolRecord, by: string, moment: Moment): PoolRecord {
  const reason = "Its waits were ended, so that it tries again now.";
  return awaitingPass(withFreshStart(record), { action: "Retry", reason, by }, moment);
}
