import type { Outcome } from "../../sandbox/arm/operations.ts";
import type { ErrorBody } from "../../sandbox/arm/protocol.ts";
import type { Cause } from "../audit.ts";
import type { History } from "../history.ts";
import type { World } from "../world.ts";

export type VmPower = "starting" | "running" | "stopping" | "stopped" | "deallocating" | "deallocated";
export type VmProvisioning = "Creating" | "Updating" | "Succeeded" | "Failed" | "Deleting";
export type Protection = "scaleIn" | "scaleSetActions";
export type WorkKind = "create" | "start" | "deallocate" | "powerOff" | "delete";

/** The truth about a machine at one moment. Never changed, so logs can hold on to it. */
export type VmState = Readonly<{
  /** Its ARM id, which a later machine may reuse. */
  id: string;
  setId: string;
  vmId: string;
  instanceId: string;
  name: string;
  computerName: string;
  zone: string | undefined;
  faultDomain: number;
  createdAt: number;
  changedAt: number;
  /** False once it is deleted. */
  exists: boolean;
  provisioning: VmProvisioning;
  /** Undefined until it is first given a host. */
  power: VmPower | undefined;
  error: ErrorBody | undefined;
  protection: Protection | undefined;
  latestModelApplied: boolean;
  /** A spare that Azure made for overprovisioning and will take away again. */
  overprovisioned: boolean;
  /** How often it has reached `running`. */
  boots: number;
}>;

export type ScaleSetState = Readonly<{
  id: string;
  name: string;
  location: string;
  uniqueId: string;
  createdAt: number;
  exists: boolean;
  mode: "Uniform" | "Flexible";
  vmSize: string;
  /** `sku.capacity` as Azure shows it, which can trail the machines. */
  capacity: number;
  etag: number;
  provisioning: VmProvisioning;
  tags: Readonly<Record<string, string>>;
  zones: readonly string[];
  /** The eviction policy of a Spot set. */
  spot: "Deallocate" | "Delete" | undefined;
  ephemeral: boolean;
  overprovision: boolean;
  osType: "Linux" | "Windows";
  computerNamePrefix: string;
  imageVersion: string;
}>;

export type Work = { kind: WorkKind; waiting: ((outcome: Outcome) => void)[]; queued: (() => void)[] };

export type SimulatedVm = {
  /** Its place in a listing. */
  readonly key: string;
  readonly set: SimulatedScaleSet;
  readonly history: History<VmState>;
  /** Whether `sku.capacity` still includes it. */
  inCapacity: boolean;
  work: Work | undefined;
};

export type SimulatedScaleSet = {
  /** Its lower-case id. */
  readonly key: string;
  readonly history: History<ScaleSetState>;
  /** Live machines by lower-case instance id. */
  readonly machines: Map<string, SimulatedVm>;
  /** Deleted machines that a lagging read or a lagging capacity may still show. */
  readonly departed: Set<SimulatedVm>;
  /** Other names that an aimed fault may know it by. */
  readonly aliases: string[];
  nextInstanceId: number;
  everCreated: number;
  everDeleted: number;
  /** Writes to the set's own model that are still running. */
  openWrites: number;
  /** How many machines its subnet has addresses for. */
  subnetSize: number;
  /** The vmIds that listings leave out, and until when. */
  shortSpell: { hidden: ReadonlySet<string>; endsAt: number } | undefined;
  rollingUpgrade: { startedAt: number; endsAt: number } | undefined;
  /** Lets AKS follow the machines of a set that it owns. */
  onMachineChange: ((machine: SimulatedVm, cause: Cause) => void) | undefined;
};

export function scaleSetStateOf<State>(thing: { history: History<State> }): State {
  return thing.history.current;
}

export function changeMachine(world: World, machine: SimulatedVm, patch: Partial<VmState>, cause: Cause): void {
  const before = scaleSetStateOf(machine);
  const after = { ...before, ...patch, changedAt: world.now };
  machine.history.record(after, world.now, world.timings.maxReadLagMs);
  world.audit.recordChange({ kind: "machine", cause, before, after }, world.now);
  machine.set.onMachineChange?.(machine, cause);
}

export function changeSet(world: World, set: SimulatedScaleSet, patch: Partial<ScaleSetState>, cause: Cause): void {
  const before = scaleSetStateOf(set);
  const after = { ...before, ...patch };
  set.history.record(after, world.now, world.timings.maxReadLagMs);
  world.audit.recordChange({ kind: "scaleSet", cause, before, after }, world.now);
}

/** Everything that an aimed fault may know a machine by. */
export function vmNamesOf(machine: SimulatedVm): string[] {
  const { vmId, name, computerName, id, setId } = scaleSetStateOf(machine);
  return [vmId, name, computerName, id, setId, scaleSetStateOf(machine.set).name, ...machine.set.aliases];
}

export const isDeleting = (machine: SimulatedVm): boolean => scaleSetStateOf(machine).provisioning === "Deleting";
