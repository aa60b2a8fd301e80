import type { Guard } from "../removal.ts";
import { aksChoice } from "./aks-choice.ts";
import { aksCount } from "./aks-count.ts";
import { budget } from "./budget.ts";
import { checkIn } from "./check-in.ts";
import { checkInKey } from "./check-in-key.ts";
import { doubt } from "./doubt.ts";
import { drain } from "./drain.ts";
import { memberRead } from "./member-read.ts";
import { minimum } from "./minimum.ts";
import { parking } from "./parking.ts";
import { pipelineAgent } from "./pipeline-agent.ts";
import { previewed } from "./previewed.ts";
import { protection } from "./protection.ts";
import { replacement } from "./replacement.ts";
import { retry } from "./retry.ts";
import { upgrade } from "./upgrade.ts";

/**
 * The checks that every removal passes, whatever its cause. Each guard sees only what those before it let through, so no
 * Node is drained for a removal that an earlier guard holds, and `minimum` counts only machines that would really go.
 */
export const GUARDS: readonly Guard[] = [
  doubt,
  upgrade,
  protection,
  checkInKey,
  parking,
  retry,
  budget,
  aksChoice,
  previewed,
  replacement,
  memberRead,
  aksCount,
  drain,
  pipelineAgent,
  checkIn,
  minimum,
];
