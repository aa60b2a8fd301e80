import type { PoolSpec } from "../../../src/model/spec/schema.ts";
import type { ClusterState, PoolProperties } from "../../../src/sandbox/aks/model.ts";
import type { Json } from "../../../src/sandbox/arm/protocol.ts";
import type { Random } from "../../../src/sandbox/random.ts";
import { sandboxDefaults } from "../../../src/sandbox/world.ts";
import { ALL_RIGHTS, MINUTE } from "../../support/world.ts";
import { OURS } from "../declared.ts";
import type { Simulation } from "../simulation.ts";
import type { Role } from "./fleet.ts";
import type { Action, DrawnSpec, Pool, Traits, Weighted } from "./stage.ts";

const CLUSTER = "prod";
const PLACEMENT_GROUP = `/subscriptions/${sandboxDefaults.subscription}/resourceGroups/shared/providers/Microsoft.Compute/proximityPlacementGroups/near`;
const PLACEMENT_RIGHT = "Microsoft.Compute/proximityPlacementGroups/write";

export function aksCluster(sim: Simulation): ClusterState {
  sim.aksCluster ??= sim.azure.addCluster({
    name: CLUSTER,
    version: "1.33",
    systemPool: false,
    lockedNodeGroup: sim.random.chance(0.15),
  });
  return sim.aksCluster;
}

export function addAgentPool(sim: Simulation, name: string, { bulk, fallsBack }: Role) {
  const { random, azure } = sim;
  const cluster = aksCluster(sim);
  const spot = random.chance(fallsBack ? 0.6 : 0.2) ? "Delete" : undefined;
  const parks = !spot && random.chance(0.6);
  const running = bulk + random.between(1, 4);
  const properties = {
    vmSize: "Standard_D4s_v5",
    orchestratorVersion: random.pick(["1.32", "1.33"]),
    scaleSetPriority: spot && "Spot",
    scaleDownMode: parks ? "Deallocate" : "Delete",
    availabilityZones: random.chance(0.3) ? ["1", "2"] : undefined,
    nodeLabels: { theirs: "kept" },
    nodeTaints: ["theirs=kept:PreferNoSchedule"],
    tags: { theirs: "kept" },
    mode: !spot && random.chance(0.1) ? "Gateway" : undefined,
    proximityPlacementGroupID: random.chance(0.15) ? PLACEMENT_GROUP : undefined,
    ...(random.chance(0.15) && { enableAutoScaling: true, minCount: 1, maxCount: bulk + 6 }),
  };
  const resource = azure.addAgentPool({ cluster, name, running, parked: parks ? random.between(0, 2) : 0, properties });
  const mayWriteToSet = !cluster.lockedNodeGroup && random.chance(0.4);
  const traits: Traits = { bulk, spot, holdsSettings: random.chance(0.75), mayWriteToSet };
  return { resource, traits };
}

function drawProperties({ random }: Simulation, pool: Pool, live: PoolProperties, ownsCount: boolean) {
  const keys = () =>
    ["a", "b"].filter(() => random.chance(0.6)).map((key) => [OURS + key, random.pick(["x", "x", "y"])]);
  const sometimes = <T>(chance: number, value: T): T | false => random.chance(chance) && value;
  const statesPriority = random.chance(0.5);
  return {
    nodeLabels: Object.fromEntries(keys()),
    tags: Object.fromEntries(keys()),
    nodeTaints: pool.runsPods ? undefined : keys().map(([key, value]) => `${key}=${value}:NoSchedule`),
    // What the pool has already, spelled as AKS does not echo it.
    ...sometimes(0.6, { vmSize: live.vmSize.toLowerCase(), availabilityZones: live.availabilityZones?.toReversed() }),
    ...(statesPriority &&
      (pool.spot ? { scaleSetPriority: "Spot" } : { scaleSetPriority: "Regular", enableUltraSSD: false })),
    // AKS refuses a surge of 0, and any on Spot. Unless the spec says Spot, only the live pool shows either.
    ...sometimes(
      0.3,
      !(pool.spot && statesPriority) && { upgradeSettings: { maxSurge: random.pick(["1", "33%", "0"]) } },
    ),
    ...sometimes(0.1, { osSKU: "AzureContainerLinux" }),
    ...sometimes(0.15, { orchestratorVersion: random.pick(["1.32", "1.33"]) }),
    // A fixed field: it can only be reported.
    ...sometimes(0.05, { osDiskSizeGB: 77 }),
    ...sometimes(
      0.7,
      ownsCount
        ? { enableAutoScaling: false }
        : { enableAutoScaling: true, minCount: 1, maxCount: pool.bulk + random.between(5, 6) },
    ),
  };
}

/** Takes from a spec what an agent pool cannot do, and adds settings. */
export function fitToAgentPool(sim: Simulation, pool: Pool, spec: DrawnSpec, live: PoolProperties): void {
  spec.allowAksManaged = (pool.mayWriteToSet && sim.random.chance(0.9)) || undefined;
  if (sim.random.chance(0.1))
    Object.assign(spec, { capacity: undefined, schedules: undefined, fallbackTo: undefined, replaces: undefined });
  if (pool.spot) spec.scaleDownMode = undefined;
  if (!spec.allowAksManaged || !spec.capacity || spec.scaleDownMode !== "Deallocate") {
    spec.parked &&= { ...spec.parked, min: undefined };
    spec.schedules = spec.schedules?.filter(({ parkedMin }) => !parkedMin);
  }
  if (pool.holdsSettings)
    spec.properties = drawProperties(sim, pool, live, spec.capacity !== undefined) as PoolSpec["properties"];
}

const stopAndStart: Action = async ({ sim, pause }, pool) => {
  if (!sim.azure.aks.updatePool(pool.resourceId, { powerState: { code: "Stopped" } })) return;
  await pause(sim.random.between(3, 6) * MINUTE);
  sim.azure.aks.updatePool(pool.resourceId, { powerState: { code: "Running" } });
};

const restartCluster: Action = async ({ sim, pause }) => {
  if (!sim.azure.aks.stopCluster(CLUSTER)) return;
  do await pause(sim.random.between(3, 6) * MINUTE);
  while (!sim.azure.aks.startCluster(CLUSTER) && sim.azure.cluster(CLUSTER).power === "Stopped");
};

/** For a while the app has only the rights that the templates grant, and none on the placement group. */
const withholdPlacementRight: Action = async ({ sim, pause }, pool) => {
  if (!pool.live()?.proximityPlacementGroupID || sim.azure.world.allowedActions) return;
  sim.azure.setAllowedActions(ALL_RIGHTS.filter((right) => right !== PLACEMENT_RIGHT));
  await pause(sim.random.between(1, 5) * MINUTE);
  sim.azure.setAllowedActions(undefined);
};

const setTagPolicy: Action = ({ sim }) => {
  const forces = sim.random.chance(0.3);
  for (const pool of sim.monitor.pools) pool.tagsAreForced ||= forces;
  sim.azure.aks.setTagPolicy(
    CLUSTER,
    forces ? { overwrite: { [`${OURS}a`]: "forced" } } : { add: { costCentre: "7" } },
  );
};

const update =
  (changes: (random: Random, live: Partial<PoolProperties>, pool: Pool) => Json): Action =>
  ({ sim }, pool) =>
    sim.azure.aks.updatePool(pool.resourceId, changes(sim.random, pool.live() ?? {}, pool));

const actions: Weighted<Action> = [
  [1, update((random, _, { bulk }) => ({ count: bulk + random.between(0, 5) }))],
  [1, update((random, { nodeLabels }) => ({ nodeLabels: { ...nodeLabels, theirs: random.hex() } }))],
  [0.5, update((_, { nodeLabels: { [`${OURS}a`]: _dropped, ...rest } = {} }) => ({ nodeLabels: rest }))],
  [0.5, update(() => ({ orchestratorVersion: "1.33" }))],
  [0.5, ({ sim }) => sim.azure.aks.updateCluster(CLUSTER)],
  [1, ({ sim }, pool) => sim.azure.aks.autoscale(pool.resourceId, pool.bulk + sim.random.between(1, 6))],
  [
    1,
    ({ sim }, pool) =>
      sim.azure.aks.addNovelField(pool.resourceId, sim.random.pick(["novel.mode", "upgradeSettings.novel"]), "On"),
  ],
  [0.7, setTagPolicy],
  [0.3, update(() => ({ osSKU: "AzureContainerLinux" }))],
  [0.5, update((_, { count = 0, maxCount }) => (maxCount ? { minCount: Math.min(count + 1, maxCount) } : {}))],
  [0.5, stopAndStart],
  [0.1, restartCluster],
  [1, withholdPlacementRight],
];

/** What AKS, Azure Policy and other people do to an agent pool, each with its weight. */
export const aksActions: Weighted<Action> = actions.map(([weight, action]) => [
  weight,
  (stage, pool) => pool.live() && action(stage, pool),
]);
