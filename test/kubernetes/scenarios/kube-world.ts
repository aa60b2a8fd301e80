import { expect, onTestFinished } from "vitest";
import type { AgentPoolSetup } from "../../../src/sandbox/aks/setup.ts";
import type { ScaleSetSetup } from "../../../src/sandbox/compute/setup.ts";
import { SimulatedCluster } from "../../../src/sandbox/kubernetes/cluster.ts";
import type { NodeSetup } from "../../../src/sandbox/kubernetes/manifests.ts";
import { World, type WrittenSpec } from "../../support/world.ts";

export { HOUR, MINUTE, SECOND } from "../../support/world.ts";

type PoolSetup = Partial<ScaleSetSetup & AgentPoolSetup> & { spec?: WrittenSpec; nodes?: NodeSetup };

/** A world with a simulated cluster. Every test in it also shows that no protected pod was harmed by our call. */
export function clusterWorld({ aks = false, timings = {} } = {}) {
  const made = new World({ settings: { kubeconfig: "unused" } });
  if (aks) made.azure.addCluster({ name: "prod", systemPool: false });
  const cluster = new SimulatedCluster(made.azure, { aks: aks ? "prod" : undefined, timings });
  const restart = () => made.restart({ kubernetesTransport: () => cluster.transport("poolkeeper") });
  restart();
  onTestFinished(() => {
    const { evictions, stops } = cluster.audit;
    const ours = stops.filter(({ cause }) => cause.call?.caller.startsWith("host"));
    expect([...evictions, ...ours.flatMap(({ pods }) => pods)].filter((pod) => pod.protected)).toEqual([]);
  });

  const manage = async (resource: { id: string; name: string }, { kubernetes, ...spec }: WrittenSpec) => {
    const full = {
      capacity: { min: 0, max: 20 },
      ...spec,
      kubernetes: { ...(!aks && { cluster: "sandbox" }), ...kubernetes },
    };
    const pool = await made.manage(resource, full);
    const { name } = pool;
    const nodes = made.azure.machines(name).all.map(({ computerName }) => computerName.toLowerCase());
    const says = async () =>
      (await pool.status()).conditions
        .map(({ reason, message }: Record<string, string>) => `${reason}: ${message}`)
        .join("\n");
    return { ...pool, spec: full, nodes, says, machines: () => made.azure.machines(name) };
  };
  const addScaleSet = ({ spec = {}, nodes = {}, name = "work", ...set }: PoolSetup = {}) => {
    const resource = made.azure.addScaleSet({ name, ...set });
    cluster.join(name, nodes);
    return manage(resource, { scaleDownMode: "Deallocate", ...spec });
  };
  const addAgentPool = ({ spec = {}, nodes = {}, name = "work", properties = {}, ...rest }: PoolSetup = {}) => {
    const settings = { vmSize: "Standard_D4s_v5", ...properties };
    const resource = made.azure.addAgentPool({ cluster: "prod", name, running: 0, properties: settings, ...rest });
    cluster.join(name, nodes);
    return manage(resource, spec);
  };
  return {
    world: made,
    azure: made.azure,
    advance: made.advance,
    cluster,
    restart,
    addPool: aks ? addAgentPool : addScaleSet,
    cordoned: () => cluster.nodes().flatMap((node) => (node.cordoned ? node.name : [])),
    phases: (workload: string) => cluster.pods(workload).map(({ phase }) => phase),
  };
}

/** The same with one pool, "work", for which no pass has run yet. */
export async function kubeWorld({ aks = false, ...pool }: PoolSetup & { aks?: boolean } = {}) {
  const made = clusterWorld({ aks });
  return { ...made, pool: await made.addPool(pool) };
}

export const autoscaled = (kubernetes = {}, spec = {}) => ({ ...spec, kubernetes: { autoscale: true, ...kubernetes } });

export const KINDS = [
  { kind: "scale set", aks: false },
  { kind: "agent pool", aks: true },
];
