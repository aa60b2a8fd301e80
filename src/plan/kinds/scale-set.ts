import { step } from "../step.ts";
import { RECHECK } from "../timing.ts";
import { machineCalls } from "./calls.ts";
import { planGrowth } from "./growth.ts";
import type { Kind } from "./kind.ts";

/** Machines are started, deallocated and deleted by id, and created by raising `sku.capacity`. */
export const scaleSetKind: Kind = {
  // Nothing tells us when a rolling upgrade ends.
  pause: ({ found, now }) => step(false, found.upgrading && now + RECHECK.soon),
  writes(intent, target) {
    const calls = machineCalls(intent);
    const grown = planGrowth(intent, target, { after: calls.value, wakesParked: false });
    const { raise, pacing } = grown.value;
    return step({ writes: [...calls.value, ...(raise ? [raise] : [])], pacing }, calls, grown);
  },
  unready: () => undefined,
};
