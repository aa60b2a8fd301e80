import type { Facts } from "../facts/facts.ts";
import { agentPoolKind } from "./agent-pool.ts";
import type { Kind } from "./kind.ts";
import { scaleSetKind } from "./scale-set.ts";

export function kindOf({ found: { agentPool } }: Facts): Kind {
  return agentPool ? agentPoolKind(agentPool) : scaleSetKind;
}
