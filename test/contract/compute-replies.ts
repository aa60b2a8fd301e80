import { switchTable } from "../../src/sandbox/switches.ts";
import { rig } from "../sandbox/rig.ts";

const failure = { code: "InternalExecutionError", message: "It broke." };
const machines = [{}, { power: "deallocated" }, { protection: "scaleIn" }, { provisioning: "Failed", error: failure }];
const common = { machines, zones: ["1", "2"], spot: "Delete", automaticRepairs: true, zoneRebalancing: true };
const priorityMix = { baseRegularPriorityCount: 1, regularPriorityPercentageAboveBase: 50 };

/** Between them, these sets have every option that shows in a reply. */
const setups = {
  Uniform: [common, { running: 1, ephemeral: true, overprovision: true }],
  Flexible: [
    { ...common, priorityMix, vmSizes: ["Standard_D2s_v5", "Standard_D4s_v5"] },
    { machines: [{}, { attached: true }], ephemeral: true, standbyPool: { size: 1, power: "running" } },
  ],
};

/** The defaults, and then each other value of each switch. */
export const everySwitching = [
  {},
  ...Object.entries(switchTable).flatMap(([name, values]) => values.slice(1).map((value) => ({ [name]: value }))),
];

/** The sandbox's successful replies about sets of one mode, each with the name of its call. */
export function computeReplies(mode, switches) {
  const { azure, call, settle } = rig({ switches });
  const replies = [];
  const send = (method, path, body?) => {
    const reply = call(method, path, body);
    if (reply.status < 300 && reply.body) replies.push(...withViewsApart(azure.audit.calls.at(-1).name, reply.body));
    return reply;
  };
  for (const [index, setup] of setups[mode].entries()) {
    const { id } = azure.addScaleSet({ name: `set${index}`, mode, ...setup });
    const { all, standby } = azure.machines(id);
    for (const path of readsOf(id, [...all, ...standby])) send("GET", path);
    const protectionPolicy = { protectFromScaleIn: true };
    send("PUT", `${id}/virtualMachines/${all[0].instanceId}`, { properties: { protectionPolicy } });
    send("PUT", id, {});
    azure.faults.aim("operationFails");
    const status = send("PATCH", id, { sku: { capacity: 5 } }).headers["azure-asyncoperation"];
    send("GET", status);
    settle();
    send("GET", status);
  }
  return replies;
}

function readsOf(setId, vms) {
  const provider = setId.replace(/\/virtualMachineScaleSets.*/, "");
  const expand = "$expand=instanceView";
  return [
    setId,
    `${provider}/virtualMachineScaleSets`,
    `${setId}/instanceView`,
    `${setId}/virtualMachines?${expand}`,
    `${provider}/virtualMachines?${expand}&$filter='virtualMachineScaleSet/id' eq '${setId}'`,
    ...vms
      .flatMap(({ id, instanceId }) => [...new Set([id, `${setId}/virtualMachines/${instanceId}`])])
      .flatMap((path) => [`${path}?${expand}`, `${path}/instanceView`]),
  ];
}

/** No recorded read has `$expand`. What that adds is documented to be the reply to the machine's `instanceView`. */
function withViewsApart(name, body) {
  const views = (body.value ?? [body]).flatMap(({ properties }) => {
    const view = properties?.instanceView;
    delete properties?.instanceView;
    return view ? { name: name.replace(/\..*/, ".instanceView"), body: view } : [];
  });
  return [{ name, body }, ...views];
}
