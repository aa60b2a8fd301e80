import { describe, expect, test } from "vitest";
import { importFile } from "../../src/cli/import/file.ts";
import { parseResourceId } from "../../src/model/resource-id.ts";
import { CLUSTER } from "./pools.ts";

const GROUP = CLUSTER.split("/providers/")[0];
const run = (input: unknown, cluster?: string) =>
  importFile(Buffer.from(JSON.stringify(input)), parseResourceId(cluster ?? ""));
const manifest = (kind: string, name: string, spec: object, namespace = "fleet") => ({
  apiVersion: "cluster.x-k8s.io/v1beta1",
  kind,
  metadata: { name, namespace },
  spec,
});
const machinePool = (kind: string, replicas = 3) =>
  manifest("MachinePool", "workers", {
    clusterName: "shop",
    replicas,
    template: { spec: { version: "v1.30.9", infrastructureRef: { kind, name: "shop-batch" } } },
  });
const cluster = (kind: string, name: string) => manifest("Cluster", "shop", { controlPlaneRef: { kind, name } });

describe("controlPlaneRef", () => {
  const plane = (name: string, namespace?: string) =>
    manifest(
      "AzureManagedControlPlane",
      name,
      { subscriptionID: GROUP.split("/")[2], resourceGroupName: "k8s" },
      namespace,
    );
  const pool = [
    cluster("AzureManagedControlPlane", "prod"),
    machinePool("AzureManagedMachinePool"),
    manifest("AzureManagedMachinePool", "shop-batch", { name: "batch", sku: "Standard_D4s_v5" }),
  ];

  test("leads to a control plane of another name, past one that has the cluster's", () => {
    expect(run([plane("shop"), plane("prod"), ...pool]).pools[0].resourceId).toBe(`${CLUSTER}/agentPools/batch`);
  });

  test("that leads nowhere asks for --cluster", () => {
    expect(() => run([plane("shop"), plane("prod", "elsewhere"), ...pool])).toThrow("Add --cluster");
  });
});

describe("an AzureASOManagedMachinePool", () => {
  const KIND = "AzureASOManagedMachinePool";
  const pool = (spec = {}) =>
    manifest(KIND, "shop-batch", {
      resources: [
        manifest("ManagedClustersAgentPool", "shop-batch", {
          azureName: "batch",
          owner: { name: "shop-aks" },
          type: "VirtualMachineScaleSets",
          vmSize: "Standard_D4s_v5",
          ...spec,
        }),
      ],
    });
  const plane = (spec: object) => [
    cluster("AzureASOManagedControlPlane", "shop-plane"),
    manifest("AzureASOManagedControlPlane", "shop-plane", {
      resources: [manifest("ManagedCluster", "shop-aks", spec)],
    }),
  ];

  test("becomes a pool under ARM's names, with the size and version of its MachinePool", () => {
    const subnet = `${GROUP}/providers/Microsoft.Network/virtualNetworks/net/subnets/nodes`;
    const securityGroup = `${GROUP}/providers/Microsoft.Network/applicationSecurityGroups/web`;
    const written = pool({
      count: 1,
      nodeTaints: ["dedicated=batch:NoSchedule"],
      vnetSubnetReference: { armId: subnet },
      podSubnetReference: { group: "network.azure.com", kind: "VirtualNetworksSubnet", name: "pods" },
      networkProfile: { applicationSecurityGroupsReferences: [{ armId: securityGroup }] },
    });
    const { pools, notes } = run([machinePool(KIND), written], CLUSTER);
    expect(pools).toEqual([
      {
        name: "batch",
        resourceId: `${CLUSTER}/agentPools/batch`,
        capacity: { min: 0, max: 3, desired: 3 },
        properties: {
          vmSize: "Standard_D4s_v5",
          orchestratorVersion: "1.30.9",
          nodeTaints: ["dedicated=batch:NoSchedule"],
          vnetSubnetID: subnet,
          networkProfile: { applicationSecurityGroups: [securityGroup] },
        },
      },
    ]);
    expect(notes).toEqual([expect.stringMatching(/^batch: left out podSubnetReference: it names a Kubernetes object/)]);
  });

  test("finds its cluster by its owner's id, or by that of its control plane's group", () => {
    const id = `${CLUSTER}/agentPools/batch`;
    expect(run(pool({ owner: { armId: CLUSTER } })).pools[0].resourceId).toBe(id);
    const planes = plane({ azureName: "prod", owner: { armId: GROUP } });
    expect(run([...planes, machinePool(KIND), pool()]).pools[0].resourceId).toBe(id);
  });

  test("needs --cluster where no id is written, and refuses one that names another cluster", () => {
    const input = [...plane({ owner: { name: "k8s" } }), machinePool(KIND), pool()];
    expect(() => run(input)).toThrow("Add --cluster");
    expect(() => run(input, CLUSTER)).toThrow('is in the AKS cluster "shop-aks", and --cluster names "prod"');
    expect(run(input, CLUSTER.replace("prod", "shop-aks")).pools).toHaveLength(1);
  });

  test("leaves the size to AKS's autoscaler", () => {
    const { pools } = run([machinePool(KIND), pool({ enableAutoScaling: true, minCount: 1, maxCount: 5 })], CLUSTER);
    expect(pools[0].capacity).toBeUndefined();
  });

  test("does not take the size of a MachinePool that refers to another kind of the same name", () => {
    const { pools } = run([machinePool("AzureMachinePool", 9), pool({ count: 2 })], CLUSTER);
    expect(pools[0].capacity.desired).toBe(2);
  });

  test("without an embedded pool is refused", () => {
    expect(() => run(manifest(KIND, "empty", { resources: [] }), CLUSTER)).toThrow("has no ManagedClustersAgentPool");
  });
});

test("an AzureMachinePool is to be imported by its id, which the note gives where the manifest has it", () => {
  const id = `${GROUP}/providers/Microsoft.Compute/virtualMachineScaleSets/workers`;
  const input = [
    manifest("AzureMachinePool", "workers", { providerID: `azure://${id}` }),
    manifest("AzureMachinePool", "planned", {}),
  ];
  expect(run(input)).toEqual({
    pools: [],
    notes: [
      `workers: left out the pool: an AzureMachinePool is a scale set; import it by its resource id: poolkeeper import ${id}`,
      expect.stringMatching(/^planned: .* poolkeeper import SCALE_SET_ID$/),
    ],
  });
});
