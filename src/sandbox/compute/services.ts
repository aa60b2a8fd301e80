import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import { type SimulatedScaleSet, scaleSetStateOf } from "./model.ts";

/** What Azure's own services do to a set is someone else's change, and no caller's. */
export const byService: Cause = { by: "other" };

/** `dueAt` says when the service next acts if nothing changes, and is undefined while it has nothing to do. */
type SetService = { dueAt(): number | undefined; act(): void };

/** Runs a service for as long as the set exists. An idle one sets no timer, so the sandbox still comes to rest. */
export function runService(world: World, set: SimulatedScaleSet, service: SetService): void {
  let wakesAt: number | undefined;
  const dueAt = (): number | undefined => {
    const { exists, provisioning } = scaleSetStateOf(set);
    return exists && provisioning !== "Deleting" ? service.dueAt() : undefined;
  };
  const schedule = (): void => {
    const at = Math.max(world.now, dueAt() ?? Number.POSITIVE_INFINITY);
    if (at >= (wakesAt ?? Number.POSITIVE_INFINITY)) return;
    wakesAt = at;
    world.timeline.after(at - world.now, () => {
      if (wakesAt !== at) return;
      if ((dueAt() ?? Number.POSITIVE_INFINITY) <= world.now) service.act();
      wakesAt = undefined;
      schedule();
    });
  };
  set.services.push(schedule);
  schedule();
}
