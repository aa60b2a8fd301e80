import { AsyncOperation } from "../../sandbox/arm/operations.ts";
import type { World } from "../world.ts";
import { growBy, undeletedVms } from "./capacity.ts";
import { type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf } from "./model.ts";
import { byService, runService } from "./services.ts";
import { orderWork } from "./work.ts";

/** Moves one machine at a time, seldom, and only once the set has been left alone for a while. */
export function runZoneRebalancing(world: World, set: SimulatedScaleSet): void {
  const { rebalanceQuietMs, rebalanceApartMs } = world.timings;
  let notBefore = world.now + rebalanceQuietMs;
  set.services.push(() => {
    notBefore = Math.max(notBefore, world.now + rebalanceQuietMs);
  });
  runService(world, set, {
    dueAt: () => machineToMove(set) && notBefore,
    act() {
      notBefore = world.now + rebalanceApartMs;
      rebalanceZones(world, set);
    },
  });
}

/** Creates a machine in the emptiest zone and, once that runs, deletes one in the fullest. False if none should move. */
export function rebalanceZones(world: World, set: SimulatedScaleSet): boolean {
  const source = machineToMove(set);
  if (!source) return false;
  const creation = new AsyncOperation(world);
  growBy(world, set, 1, creation, byService);
  const { etag } = scaleSetStateOf(set);
  creation.onEnd(({ status }) => {
    // A change of the set's size meanwhile cancels the move.
    if (status !== "Succeeded" || scaleSetStateOf(set).etag !== etag || !isMovable(source)) return;
    orderWork(world, source, { kind: "delete", operation: new AsyncOperation(world), cause: byService });
  });
  return true;
}

/** Zones are uneven if they differ by two machines, parked ones included. A move must also even out the running ones. */
function machineToMove(set: SimulatedScaleSet): SimulatedVm | undefined {
  const { zones, zoneRebalancing, exists } = scaleSetStateOf(set);
  if (!zoneRebalancing || !exists) return undefined;
  const members = undeletedVms(set);
  const byZone = zones
    .map((zone) => members.filter((machine) => scaleSetStateOf(machine).zone === zone))
    .sort((a, b) => a.length - b.length);
  const [emptiest = [], fullest = []] = [byZone[0], byZone.at(-1)];
  const uneven = fullest.length > emptiest.length + 1 && fullest.filter(runs).length > emptiest.filter(runs).length;
  return uneven ? fullest.findLast(isMovable) : undefined;
}

const runs = (machine: SimulatedVm): boolean => scaleSetStateOf(machine).power === "running";

function isMovable(machine: SimulatedVm): boolean {
  const { exists, provisioning, protection, locked } = scaleSetStateOf(machine);
  return exists && provisioning === "Succeeded" && runs(machine) && !protection && !locked;
}
