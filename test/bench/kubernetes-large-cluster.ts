// A made-up cluster of `nodes` Nodes with 30 pods each and 5 waiting pods for each, as the API server would send it.

const ZONES = ["1", "2", "3"];
const TIME = "2026-01-01T00:00:00Z";
const PODS_PER_APP = 25;

export const POOLS = 10;
export const nodeName = (index) => `aks-pool${index % POOLS}-12345678-vmss${String(index).padStart(6, "0")}`;
export const zoneOf = (index) => ZONES[index % 3];

/** What makes real objects large, and is of no use to poolkeeper. */
const managedFields = (count) => [
  {
    manager: "kubelet",
    operation: "Update",
    time: TIME,
    fieldsV1: Object.fromEntries(
      Array.from({ length: count }, (_, i) => [`k:{"name":"FIELD_${i}"}`, { ".": {}, "f:name": {}, "f:value": {} }]),
    ),
  },
];

export function node(index) {
  const name = nodeName(index);
  const set = `/subscriptions/0/resourceGroups/mc/providers/Microsoft.Compute/virtualMachineScaleSets/pool${index % POOLS}`;
  const labels = {
    "kubernetes.io/hostname": name,
    "topology.kubernetes.io/region": "westeurope",
    "topology.kubernetes.io/zone": `westeurope-${zoneOf(index)}`,
    agentpool: `pool${index % POOLS}`,
    ...Object.fromEntries(Array.from({ length: 25 }, (_, i) => [`kubernetes.azure.com/label-${i}`, "value"])),
  };
  return {
    metadata: { name, uid: `node-${index}`, resourceVersion: "1", labels, managedFields: managedFields(40) },
    spec: { providerID: `azure://${set}/virtualMachines/${index}` },
    status: {
      allocatable: { cpu: "15740m", memory: "60Gi", pods: "110" },
      conditions: [{ type: "Ready", status: "True", lastTransitionTime: TIME }],
      images: Array.from({ length: 50 }, (_, i) => ({
        names: [`example.invalid/image-${i}@sha256:${"0".repeat(64)}`],
      })),
    },
  };
}

/** Of every five apps one keeps apart by host, one spreads over zones and one wants a certain pool. */
function constraints(app, labels) {
  const labelSelector = { matchLabels: { app: labels.app } };
  const terms = [{ labelSelector, topologyKey: "kubernetes.io/hostname" }];
  const spread = {
    labelSelector,
    topologyKey: "topology.kubernetes.io/zone",
    maxSkew: 1,
    whenUnsatisfiable: "DoNotSchedule",
  };
  return [
    { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } } },
    { topologySpreadConstraints: [spread] },
    { nodeSelector: { agentpool: `pool${Math.floor(app / 5) % POOLS}` } },
  ][app % 5];
}

export function pod(index, nodes) {
  const app = Math.floor(index / PODS_PER_APP);
  const isBound = index < 30 * nodes;
  // A fifth of the nodes is lightly used, which gives scale-down work to do.
  const cpu = isBound ? (index % nodes < nodes / 5 ? 100 : 400) + (app % 50) : 1000 + (app % 20) * 150;
  const labels = { app: `app-${app}`, "pod-template-hash": String(app * 7919), team: `team-${app % 20}` };
  const env = Array.from({ length: 20 }, (_, i) => ({ name: `SETTING_${i}`, value: `value-${index}-${i}` }));
  return {
    metadata: {
      name: `app-${app}-${index}`,
      namespace: labels.team,
      uid: `00000000-0000-4000-8000-${String(index).padStart(12, "0")}`,
      labels,
      ownerReferences: [{ kind: "ReplicaSet", name: labels.app, controller: true }],
      managedFields: managedFields(50),
    },
    spec: {
      nodeName: isBound ? nodeName(index % nodes) : undefined,
      containers: [
        { name: "main", image: "example.invalid/app", env, resources: { requests: { cpu: `${cpu}m`, memory: "1Gi" } } },
      ],
      tolerations: ["not-ready", "unreachable"].map((key) => ({
        key: `node.kubernetes.io/${key}`,
        operator: "Exists",
        effect: "NoExecute",
      })),
      ...constraints(app, labels),
    },
    status: {
      conditions: [isBound ? { type: "Ready", status: "True" } : { type: "PodScheduled", reason: "Unschedulable" }],
    },
  };
}

export function answer(nodes, target) {
  const { pathname, searchParams } = new URL(target, "https://cluster.invalid");
  if (pathname.includes("configmaps")) return { status: 404, body: { kind: "Status" } };
  const [count, make] = { "/api/v1/nodes": [nodes, node], "/api/v1/pods": [35 * nodes, pod] }[pathname] ?? [0];
  const from = Number(searchParams.get("continue") ?? 0);
  const to = Math.min(count, from + Number(searchParams.get("limit")));
  const items = Array.from({ length: to - from }, (_, offset) => make(from + offset, nodes));
  return { status: 200, body: { metadata: { continue: to < count ? String(to) : undefined }, items } };
}
