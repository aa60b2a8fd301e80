import { byKey } from "../../sandbox/arm/catalog.ts";
import {
  type ArmCall,
  type ArmReply,
  type Json,
  refuse,
  refuseMissing,
  timestamp,
} from "../../sandbox/arm/protocol.ts";
import { pageOf, readTime } from "../../sandbox/arm/reads.ts";
import type { Served } from "../audit.ts";
import { sandboxDefaults } from "../world.ts";
import { filteredSetId, findFlexibleMachine, findMember, findSet } from "./lookup.ts";
import { type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf, type VmState, vmNamesOf } from "./model.ts";
import {
  provisioningStatus,
  renderFlexibleStub,
  renderInstanceView,
  renderMachine,
  renderMember,
  renderSet,
  scaleSetEtag,
  setType,
  type View,
} from "./render.ts";
import { renderSkus } from "./sizes.ts";

export function getSet(call: ArmCall): ArmReply {
  const set = findSet(call);
  const asOf = readTime(call);
  const state = set.history.asOf(asOf) ?? refuseMissing(call, setType);
  call.record.served = { asOf, sets: [state] };
  return { status: 200, headers: { etag: scaleSetEtag(state) }, body: renderSet(state) };
}

export function listSets(call: ArmCall): ArmReply {
  const { items, nextLink, position } = pageOf(call, call.world.scaleSets.under(call.scope));
  const asOf = readTime(call);
  const sets = items.flatMap((set) => set.history.asOf(asOf) ?? []);
  call.record.served = { asOf, sets, page: position };
  return { status: 200, body: { value: sets.map(renderSet), nextLink } };
}

export function getSetInstanceView(call: ArmCall): ArmReply {
  const set = findSet(call);
  const { mode, provisioning } = scaleSetStateOf(set);
  if (mode === "Flexible")
    refuse(
      400,
      "BadRequest",
      "Operation 'VirtualMachineScaleSets.instanceView.GET' is not allowed on a Flexible scale set.",
    );
  const counts = new Map<string, number>();
  for (const machine of set.machines.values()) {
    const code = `ProvisioningState/${scaleSetStateOf(machine).provisioning.toLowerCase()}`;
    counts.set(code, (counts.get(code) ?? 0) + 1);
  }
  const statusesSummary = [...counts].map(([code, count]) => ({ code, count }));
  const statuses = [provisioningStatus({ provisioning, error: undefined, changedAt: call.world.now })];
  return { status: 200, body: { virtualMachine: { statusesSummary }, statuses } };
}

export function getLatestUpgrade(call: ArmCall): ArmReply {
  const set = findSet(call);
  const upgrade = set.rollingUpgrade ?? refuse(404, "NotFound", "The entity was not found in this Azure location.");
  const startTime = timestamp(upgrade.startedAt);
  const code = call.world.now < upgrade.endsAt ? "RollingForward" : "Completed";
  const properties = { runningStatus: { code, startTime, lastAction: "Start", lastActionTime: startTime } };
  return {
    status: 200,
    body: { type: `${setType}/rollingUpgrades`, location: scaleSetStateOf(set).location, properties },
  };
}

export function listMembers(call: ArmCall): ArmReply {
  const set = findSet(call);
  return listMachines(call, [set], scaleSetStateOf(set).mode === "Flexible");
}

/** The group's ordinary VMs: the members of its Flexible sets. */
export function listGroupMachines(call: ArmCall): ArmReply {
  const { world, query, scope } = call;
  const filter = query.get("$filter");
  let sets = world.scaleSets.under(scope);
  if (filter !== null) {
    const id = filteredSetId(call);
    if (!id) refuse(400, "InvalidParameter", "The value of parameter $filter is invalid.", "$filter");
    const set = world.scaleSets.get(id);
    sets = set?.key.startsWith(`${scope.toLowerCase()}/`) ? [set] : [];
  } else if (query.has("$expand")) {
    refuse(
      400,
      "BadRequest",
      "Expand Instance View is only supported when Virtual Machine Scale Set resource filter is applied.",
    );
  }
  return listMachines(
    call,
    sets.filter((set) => scaleSetStateOf(set).mode === "Flexible"),
    false,
  );
}

function listMachines(call: ArmCall, sets: readonly SimulatedScaleSet[], asStubs: boolean): ArmReply {
  const asOf = readTime(call);
  const { standbyVms } = call.world.switches;
  const showsStandby = standbyVms !== "unlisted" && !(asStubs && standbyVms === "listedAsVmsOnly");
  const present: { key: string; machine: SimulatedVm; state: VmState }[] = [];
  for (const set of sets) {
    const hidden = hiddenMachines(call, set);
    for (const machine of [...set.machines.values(), ...set.standby.values(), ...set.departed]) {
      const state = machine.history.asOf(asOf);
      if (state?.standby && !showsStandby) continue;
      if (state?.exists && !hidden?.has(state.vmId)) present.push({ key: machine.key, machine, state });
    }
  }
  const { items, nextLink, position } = pageOf(call, present.sort(byKey));
  const served: Served = { asOf, machines: items.map(({ state }) => state), page: position };
  call.record.served = served;
  const value = items.map(({ machine, state }): Json => {
    const set = scaleSetStateOf(machine.set);
    return asStubs
      ? renderFlexibleStub(set, state, call.world.switches)
      : renderMachine(set, state, viewOf(call, machine, served, isExpanded(call)));
  });
  return { status: 200, headers: { "x-ms-request-charge": "1" }, body: { value, nextLink } };
}

/** The vmIds that this listing leaves out, as a replica that has lost track of them would. */
function hiddenMachines({ world, subject }: ArmCall, set: SimulatedScaleSet): ReadonlySet<string> | undefined {
  const { now, random, timings, faults } = world;
  const { hidden, endsAt = Number.NEGATIVE_INFINITY } = set.shortSpell ?? {};
  if (!subject || now <= endsAt) return subject && hidden;
  if (now < endsAt + timings.shortListingsApartMs) return undefined;
  const aim = faults.strikes("shortListing", {
    ...subject,
    names: [set.key, scaleSetStateOf(set).name, ...set.aliases],
  });
  if (!aim) return undefined;
  const machines = [...set.machines.values()].map(scaleSetStateOf);
  const chosen = aim.instanceIds
    ? machines.filter(({ instanceId }) => aim.instanceIds?.includes(instanceId))
    : random.shuffled(machines).slice(0, random.between(1, 3));
  const forMs = aim.forMs ?? random.between(1, timings.maxReadLagMs);
  set.shortSpell = { hidden: new Set(chosen.map(({ vmId }) => vmId)), endsAt: now + forMs };
  return set.shortSpell.hidden;
}

const isExpanded = (call: ArmCall): boolean => call.query.get("$expand")?.toLowerCase() === "instanceview";

function viewOf({ world, subject }: ArmCall, machine: SimulatedVm, served: Served, wanted: boolean): View {
  if (!wanted) return "none";
  if (!subject) return "whole";
  const target = { ...subject, names: vmNamesOf(machine) };
  const missing = world.faults.strikes("missingInstanceView", target);
  if (!missing && !world.faults.strikes("missingPowerState", target)) return "whole";
  served.obscured = [...(served.obscured ?? []), scaleSetStateOf(machine).vmId];
  if (missing) served.withoutView = [...(served.withoutView ?? []), scaleSetStateOf(machine).vmId];
  return missing ? "none" : "withoutPower";
}

export function getMachine(call: ArmCall, part: "machine" | "instanceView"): ArmReply {
  const isMember = call.names.length > 1;
  const machine = isMember ? findMember(call) : findFlexibleMachine(call);
  const asOf = readTime(call);
  const state =
    machine.history.asOf(asOf) ?? refuse(404, "NotFound", "The entity was not found in this Azure location.");
  const served: Served = { asOf, machines: [state] };
  call.record.served = served;
  const set = scaleSetStateOf(machine.set);
  const view = viewOf(call, machine, served, part === "instanceView" || isExpanded(call));
  const headers = { "x-ms-request-charge": "1" };
  if (part === "instanceView") return { status: 200, headers, body: renderInstanceView(state, view) };
  const body = isMember ? renderMember(set, state, view, call.world.switches) : renderMachine(set, state, view);
  return { status: 200, headers: { ...headers, etag: '"1"' }, body: { ...body, etag: '"1"' } };
}

export function listSkus({ query, world }: ArmCall): ArmReply {
  const location = /^location eq '([^']+)'$/i.exec(query.get("$filter") ?? "")?.[1];
  // Without the filter Azure sends every region at once, in tens of megabytes.
  const locations = location
    ? [location]
    : [sandboxDefaults.location, "northeurope", "eastus", "eastus2", "westus", "westus2"];
  return {
    status: 200,
    body: { value: locations.flatMap((each) => renderSkus(each, world.switches.largeSkuList || !location)) },
  };
}
