import type { Cause } from "../audit.ts";
import { History } from "../history.ts";
import { sandboxDefaults, type World } from "../world.ts";
import { ensureImage, type ImageSetup } from "./images.ts";
import { addMachine } from "./membership.ts";
import {
  changeSet,
  type ScaleSetState,
  type SimulatedScaleSet,
  scaleSetStateOf,
  type VmProvisioning,
  type VmState,
} from "./model.ts";
import { setType } from "./render.ts";
import { runAutomaticRepairs } from "./repairs.ts";
import { sizeNamed } from "./sizes.ts";
import { runStandbyPool } from "./standby-pool.ts";
import { runZoneRebalancing } from "./zone-rebalancing.ts";

export type MachineSetup = Partial<
  Pick<
    VmState,
    | "power"
    | "provisioning"
    | "error"
    | "zone"
    | "protection"
    | "latestModelApplied"
    | "createdAt"
    | "createdAt"
    | "vmSize"
    | "priority"
    | "locked"
  >
> & {
  /** Attached to a Flexible set by hand, and so not made from its profile. */
  attached?: boolean;
};

export type ScaleSetSetup = Partial<
  Pick<
    ScaleSetState,
    | "location"
    | "mode"
    | "vmSize"
    | "vmSizes"
    | "priorityMix"
    | "standbyPool"
    | "identity"
    | "automaticRepairs"
    | "zoneRebalancing"
    | "tags"
    | "zones"
    | "spot"
    | "ephemeral"
    | "overprovision"
    | "osType"
    | "computerNamePrefix"
  >
> & {
  name: string;
  subscription?: string;
  group?: string;
  /** Ids are given in this order: running, parked, stopped, then `machines`. */
  running?: number;
  parked?: number;
  stopped?: number;
  /** Further machines, each running unless it says otherwise. */
  machines?: readonly MachineSetup[];
  /** By how much `sku.capacity` is above its machines, as after a growth that failed. */
  extraCapacity?: number;
  /** Tags it as AKS does, without a cluster behind it. */
  aksOwned?: boolean;
  /** How many machines its subnet has addresses for. */
  subnetSize?: number;
  /** Its model names the latest version of this. Default: a marketplace image of its own. */
  image?: ImageSetup;
};

/** An empty set that Azure does not list yet. One that starts out Succeeded has always been there. */
export function newSet(world: World, provisioning: VmProvisioning, setup: ScaleSetSetup): SimulatedScaleSet {
  const { name } = setup;
  const flaw = flawOf(setup);
  if (flaw) throw new Error(`"${name}": ${flaw}.`);
  const vmSizes = setup.vmSizes?.map((size) => sizeNamed(size).name);
  const group = world.ensureGroup(
    setup.subscription ?? sandboxDefaults.subscription,
    setup.group ?? sandboxDefaults.group,
  );
  const location = setup.location ?? sandboxDefaults.location;
  const ownImage = { kind: "marketplace", name: `${setup.group ?? sandboxDefaults.group}-${name}` } as const;
  const image = ensureImage(world, setup.image ?? ownImage, location);
  const state: ScaleSetState = {
    id: `${group}/providers/${setType}/${name}`,
    name,
    location,
    uniqueId: world.random.guid(),
    createdAt: world.now,
    exists: true,
    mode: setup.mode ?? "Uniform",
    vmSize: vmSizes?.[0] ?? sizeNamed(setup.vmSize ?? sandboxDefaults.vmSize).name,
    vmSizes,
    capacity: machinesOf(setup).length + (setup.extraCapacity ?? 0),
    etag: 1,
    provisioning,
    tags: { ...(setup.aksOwned && { "aks-managed-poolName": name }), ...setup.tags },
    zones: setup.zones ?? [],
    spot: setup.spot,
    priorityMix: setup.priorityMix,
    standbyPool: setup.standbyPool,
    standbyInCapacity: world.switches.standbyVms === "listedAndCounted" ? (setup.standbyPool?.size ?? 0) : 0,
    identity: setup.identity,
    automaticRepairs: setup.automaticRepairs ?? false,
    zoneRebalancing: setup.zoneRebalancing ?? false,
    ephemeral: setup.ephemeral ?? false,
    overprovision: setup.overprovision ?? false,
    osType: setup.osType ?? "Linux",
    computerNamePrefix: setup.computerNamePrefix ?? name,
    imageId: image.id,
    imageVersion: "latest",
    profileCreatedAt: world.now,
  };
  return {
    key: state.id.toLowerCase(),
    history: new History(state, provisioning === "Succeeded" ? Number.NEGATIVE_INFINITY : world.now),
    machines: new Map(),
    standby: new Map(),
    departed: new Set(),
    aliases: [],
    nextInstanceId: 0,
    image,
    everCreated: 0,
    everDeleted: 0,
    openWrites: 0,
    subnetSize: setup.subnetSize ?? Number.POSITIVE_INFINITY,
    shortSpell: undefined,
    rollingUpgrade: undefined,
    services: [],
    onMachineChange: undefined,
  };
}

/** Why Azure has no such set. */
function flawOf(setup: ScaleSetSetup): string | undefined {
  const { mode, vmSizes, priorityMix, standbyPool, spot, machines } = setup;
  const hasOwnVms = machines?.some(({ attached, locked }) => attached || locked);
  if (mode === "Flexible" && setup.overprovision) return "a Flexible set cannot overprovision";
  if (mode === "Flexible" && setup.identity?.system) return "a Flexible set can have only user-assigned identities";
  if (mode !== "Flexible" && (vmSizes || priorityMix || standbyPool || hasOwnVms))
    return "only a Flexible set can have a mix, a standby pool, or attached or locked VMs";
  if (setup.ephemeral && (setup.parked || spot === "Deallocate" || standbyPool?.power === "deallocated"))
    return "ephemeral disks cannot be deallocated";
  if (priorityMix && !spot) return "a priority mix needs a Spot profile";
  if (standbyPool && spot) return "a standby pool cannot hold Spot VMs";
  if (setup.zoneRebalancing && (setup.zones?.length ?? 0) < 2) return "zone rebalancing needs two zones or more";
  return undefined;
}

export function registerSet(world: World, set: SimulatedScaleSet, cause: Cause): void {
  const state = scaleSetStateOf(set);
  if (world.scaleSets.get(state.id)) throw new Error(`The scale set ${state.id} already exists.`);
  world.scaleSets.add(set);
  for (const alias of [state.id, state.name, ...set.aliases]) world.setAliases.set(alias.toLowerCase(), set);
  world.audit.recordChange({ kind: "scaleSet", cause, after: state }, world.now);
}

/** Its aliases stay, so that a test can still ask what became of its machines. */
export function forgetSet(world: World, set: SimulatedScaleSet, cause: Cause): void {
  if (!scaleSetStateOf(set).exists) return;
  world.scaleSets.remove(set);
  changeSet(world, set, { exists: false }, cause);
}

export function addScaleSet(world: World, setup: ScaleSetSetup, aliases: string[] = []): SimulatedScaleSet {
  const cause = { by: "setup" } as const;
  const set = newSet(world, "Succeeded", setup);
  set.aliases.push(...aliases);
  registerSet(world, set, cause);
  for (const { attached, ...machine } of machinesOf(setup)) {
    // A Flexible member tells its model only by these times, so an outdated one must predate the set's profile.
    const earlier = world.now - 1000;
    const isOutdated = setup.mode === "Flexible" && machine.latestModelApplied === false;
    const origin = attached
      ? { profileCreatedAt: undefined }
      : isOutdated && { profileCreatedAt: earlier, createdAt: earlier };
    addMachine(world, set, { provisioning: "Succeeded", power: "running", boots: 1, ...origin, ...machine }, cause);
  }
  if (setup.standbyPool) runStandbyPool(world, set, setup.standbyPool);
  if (setup.automaticRepairs) runAutomaticRepairs(world, set);
  if (setup.zoneRebalancing) runZoneRebalancing(world, set);
  return set;
}

function machinesOf({ running = 0, parked = 0, stopped = 0, machines = [] }: ScaleSetSetup): MachineSetup[] {
  const many = (length: number, power: VmState["power"]): MachineSetup[] => Array.from({ length }, () => ({ power }));
  return [...many(running, "running"), ...many(parked, "deallocated"), ...many(stopped, "stopped"), ...machines];
}
