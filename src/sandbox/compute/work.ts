import {
  type AsyncOperation,
  failedOutcome,
  type Outcome,
  preempted,
  succeeded,
} from "../../sandbox/arm/operations.ts";
import type { ErrorBody } from "../../sandbox/arm/protocol.ts";
import type { Cause } from "../audit.ts";
import type { Aim, FaultName } from "../faults.ts";
import type { World } from "../world.ts";
import { lowerCapacityFor, removeMachine, restoreCapacityFor } from "./membership.ts";
import { drawMishaps, endWork, raiseHealth } from "./mishaps.ts";
import {
  changeMachine,
  latestModelOf,
  type SimulatedVm,
  scaleSetStateOf,
  type VmPower,
  type VmState,
  vmNamesOf,
  type Work,
  type WorkKind,
} from "./model.ts";
import { allocationError } from "./room.ts";

/** `doom` is an error that the work is already known to end in. */
export type WorkOrder = { kind: WorkKind; operation: AsyncOperation; cause: Cause; doom?: ErrorBody };

const goals = { create: "running", start: "running", deallocate: "deallocated", powerOff: "stopped" } as const;
const resting: Partial<Record<VmPower, VmPower>> = {
  starting: "deallocated",
  deallocating: "deallocated",
  stopping: "stopped",
};

const joins = (running: WorkKind, next: WorkKind): boolean =>
  running === next || (running === "create" && next === "start");

/** Whether this kind of work would have to displace, or wait for, what the machine is doing. */
export function overlaps({ work }: SimulatedVm, kind: WorkKind): boolean {
  return work !== undefined && kind !== "delete" && !joins(work.kind, kind);
}

/** Makes work on one machine a part of an operation. */
export function orderWork(world: World, machine: SimulatedVm, order: WorkOrder): void {
  const { call, by } = order.cause;
  // Growth that starts a VM from the standby pool has created it, as far as the set is concerned.
  const creates =
    order.kind === "create" || (order.kind === "start" && call?.created.includes(scaleSetStateOf(machine).vmId));
  if (call && !creates && by !== "overprovisioning") {
    call.hit.push(scaleSetStateOf(machine));
    if (by === "azureChoice" || by === "aksChoice") call.victims.push(scaleSetStateOf(machine));
  }
  dispatch(world, machine, order, order.operation.addPart());
}

function dispatch(world: World, machine: SimulatedVm, order: WorkOrder, done: (outcome: Outcome) => void): void {
  const { work } = machine;
  if (work && joins(work.kind, order.kind)) {
    work.waiting.push(done);
  } else if (!scaleSetStateOf(machine).exists || work?.kind === "delete") {
    done(order.kind === "delete" ? succeeded : preempted);
  } else if (work && order.kind !== "delete" && world.switches.overlappingWrite === "queues") {
    work.queued.push(() => dispatch(world, machine, order, done));
  } else if (!work && isAlreadyThere(scaleSetStateOf(machine), order.kind)) {
    done(succeeded);
  } else {
    endWork(world, machine, preempted);
    new Job(world, machine, order, done).begin();
  }
}

function isAlreadyThere({ power }: VmState, kind: WorkKind): boolean {
  return kind !== "delete" && (power === goals[kind] || (kind === "powerOff" && power === "deallocated"));
}

/** Where a machine comes to rest when work on it comes to nothing. An earlier failure still stands. */
function undone({ power, error }: VmState): Partial<VmState> {
  if (power === undefined) return { power: error ? undefined : "deallocated", error };
  return { power: resting[power] ?? power, error };
}

/** One machine's way from one resting state to the next. Its steps lapse once other work has taken the machine. */
class Job {
  private readonly work: Work;
  private readonly before: VmState;
  private readonly durationMs: number;

  constructor(
    private readonly world: World,
    private readonly machine: SimulatedVm,
    private readonly order: WorkOrder,
    done: (outcome: Outcome) => void,
  ) {
    const { timings, random } = world;
    this.work = { kind: order.kind, waiting: [done], queued: [] };
    this.before = scaleSetStateOf(machine);
    const slow = (order.kind === "create" || order.kind === "start") && this.strikes("slowBoot");
    this.durationMs = slow
      ? (slow.forMs ?? random.between(timings.slowBootMs / 3, timings.slowBootMs))
      : timings[`${order.kind}Ms`] * (1 + timings.jitter * (2 * random.fraction() - 1));
  }

  begin(): void {
    const { world, machine, order } = this;
    machine.work = this.work;
    if (order.kind === "create" || order.kind === "start") {
      this.boot(order.kind);
    } else if (order.kind === "delete") {
      this.remove();
    } else {
      const power = goals[order.kind];
      this.change({
        provisioning: "Updating",
        power: power === "stopped" ? "stopping" : "deallocating",
        error: undefined,
      });
      if (order.kind === "deallocate") raiseHealth(world, machine, "VirtualMachineDeallocationInitiated");
      this.conclude(() => this.rest({ power }));
    }
  }

  private boot(kind: "create" | "start"): void {
    const { world, machine, before } = this;
    const error = this.order.doom ?? this.drawBootError(kind);
    if (kind === "start") this.change({ provisioning: "Updating", power: "starting", error: undefined });
    if (error) {
      this.at(0.3, () => this.undo(failedOutcome(error)));
      return;
    }
    if (this.strikes("stoppedFlash")) this.at(0.1, () => this.change({ power: "stopped" }));
    this.at(0.5, () => scaleSetStateOf(machine).power !== "starting" && this.change({ power: "starting" }));
    const extension = kind === "create" ? this.strikes("extensionFails") : undefined;
    this.conclude(() => {
      const upgrades = !scaleSetStateOf(machine).latestModelApplied && world.switches.startAppliesLatestModel;
      const message = "VM has reported a failure when processing extension 'setup'.";
      const failure = extension && { code: extension.code ?? "VMExtensionProvisioningError", message };
      this.rest(
        { power: "running", boots: before.boots + 1, ...(upgrades && latestModelOf(machine.set)) },
        failure ? failedOutcome(failure) : succeeded,
      );
      drawMishaps(world, machine);
    });
  }

  private drawBootError(kind: "create" | "start"): ErrorBody | undefined {
    // A machine that is only stopped still has its host.
    const needsHost = kind === "create" || this.before.power !== "stopped";
    const noRoom = needsHost && this.strikes(`${kind}AllocationFails`);
    if (noRoom) return allocationError(this.machine.set, noRoom.code);
    const broken = kind === "start" && this.strikes("startFails");
    return broken
      ? { code: broken.code ?? "InternalExecutionError", message: "An internal execution error occurred." }
      : undefined;
  }

  private remove(): void {
    const { world, machine, order } = this;
    this.change({ provisioning: "Deleting", error: undefined });
    const early = world.switches.capacityDrops === "whenAccepted";
    if (early) lowerCapacityFor(world, machine, order.cause);
    const finish = (): void => {
      removeMachine(world, machine, order.cause);
      lowerCapacityFor(world, machine, order.cause);
      endWork(world, machine, succeeded);
    };
    const stuck = this.strikes("stuckDelete");
    if (stuck) world.faults.hold(() => this.conclude(finish), stuck.forMs);
    else this.conclude(finish);
  }

  /** Finishes the work when its time is up, unless the operation's fate says otherwise. */
  private conclude(finish: () => void): void {
    const { operation } = this.order;
    const { switches, random } = this.world;
    this.at(1, () =>
      operation.unlessHung(() => {
        if (this.machine.work !== this.work) return;
        const { fate } = operation;
        if (fate?.kind === "fails") this.undo(failedOutcome(fate.error));
        else if (fate?.kind !== "preempted" || switches.preemptedWork === "all") finish();
        else if (switches.preemptedWork === "some" && random.chance(0.5)) finish();
        else this.undo(preempted);
      }),
    );
  }

  private undo(outcome: Outcome): void {
    const { world, machine, order, before } = this;
    if (order.kind !== "create") {
      if (order.kind === "delete") restoreCapacityFor(world, machine, order.cause);
      this.rest(undone(before), outcome);
      return;
    }
    const leaves = world.switches.failedCreateLeaves;
    if (leaves === "failedMachine" && outcome.status === "Failed" && !order.operation.fate) {
      this.rest({ power: undefined }, outcome);
      return;
    }
    removeMachine(world, machine, order.cause);
    if (leaves === "nothing") lowerCapacityFor(world, machine, order.cause);
    endWork(world, machine, outcome);
  }

  private rest(patch: Partial<VmState>, outcome = succeeded): void {
    const error = outcome.status === "Failed" ? outcome.error : patch.error;
    this.change({ ...patch, provisioning: error ? "Failed" : "Succeeded", error });
    endWork(this.world, this.machine, outcome);
  }

  private at(share: number, step: () => void): void {
    this.world.timeline.after(this.durationMs * share, () => this.machine.work === this.work && step());
  }

  private change(patch: Partial<VmState>): void {
    changeMachine(this.world, this.machine, patch, this.order.cause);
  }

  private strikes(fault: FaultName): Aim | undefined {
    return this.world.faults.strikes(fault, { names: vmNamesOf(this.machine) });
  }
}
