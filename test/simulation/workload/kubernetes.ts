import type { KubernetesSpec } from "../../../src/model/kubernetes/schema.ts";
import { SimulatedCluster } from "../../../src/sandbox/kubernetes/cluster.ts";
import { cordonTaint, type Workload } from "../../../src/sandbox/kubernetes/manifests.ts";
import type { SimulatedNode } from "../../../src/sandbox/kubernetes/state.ts";
import { MINUTE, SECOND } from "../../support/world.ts";
import { WRONG_CLUSTER } from "../declared.ts";
import type { Simulation } from "../simulation.ts";
import { LONGEST_CACHE_STALL } from "../view.ts";
import type { WatchedPool } from "../watched-pool.ts";
import { aksCluster } from "./agent-pools.ts";
import { beDown } from "./faults.ts";
import type { Action, Pool, Weighted } from "./stage.ts";

const SETUP_TAINT = "setting-up";
const TAINTS_OF_AKS = ["kubernetes.azure.com/scalesetpriority", "kubernetes.azure.com/mode"];
/** The controller waits ten seconds after a cordon, by clocks that may be five apart. */
const LATEST_BINDING = 4.8 * SECOND;

function run(sim: Simulation, { tolerates = [], ...workload }: Workload, on?: string, bindMs = 0): void {
  sim.trace?.note("user", `runs ${JSON.stringify(workload)} ${tolerates} ${on ?? ""}`);
  sim.kubernetes?.run({ ...workload, tolerates: [...TAINTS_OF_AKS, ...tolerates] }, on, { bindMs });
  for (const pool of sim.monitor.pools) pool.touchedAt = sim.now;
}

/** Pods that come at the worst moments of a drain. */
function waylayDrains(sim: Simulation, cluster: SimulatedCluster): void {
  const { random } = sim;
  const job = (): Workload => ({ name: `late-${random.hex()}`, protected: true, runMs: random.between(1, 2) * MINUTE });
  const works = (node?: SimulatedNode): boolean => node?.ready === true && node.alive;
  const isEmpty = ({ pods }: SimulatedNode): boolean =>
    [...pods].every(({ workload }) => workload.kind === "DaemonSet");
  sim.monitor.listeners.push({
    wroteToCluster({ node, commit }) {
      const isCordon = node && works(node) && !node.cordoned && cluster.findNode(node.name)?.cordoned;
      if (!isCordon || !commit || !sim.strikes("podBindsLate")) return;
      run(sim, job(), node.name, random.between(LATEST_BINDING * 0.9, LATEST_BINDING));
      // Only a pass that follows at once can miss the pod.
      void sim.platform.api("POST", `pools/${commit.pool.name}/reconcile`);
    },
    stored({ pool, before, after }) {
      // The last look cannot see a Node that joins another cluster than the spec's.
      if (!after || after.spec.kubernetes?.cluster?.endsWith(WRONG_CLUSTER)) return;
      for (const { id, state, machine: named } of after.ledger) {
        if (state !== "sent" || before?.ledger.find((entry) => entry.id === id)?.state === "sent") continue;
        const machine = pool.truth().all.find(({ vmId }) => vmId === named.vmId);
        if (machine?.power !== "running" || !pool.joinsLast.delete(machine.vmId) || pool.nodeOf(machine)) continue;
        cluster.joinLate(machine);
        if (works(pool.nodeOf(machine))) run(sim, job(), machine.computerName);
      }
    },
    readCluster() {
      for (const node of sim.rates.podToleratesCordon ? cluster.nodes() : []) {
        if (node.cordoned && works(node) && isEmpty(node) && sim.strikes("podToleratesCordon"))
          run(sim, { ...job(), tolerates: [cordonTaint] }, node.name, random.between(1, SECOND));
      }
    },
  });
}

/** Some clusters have an old API server or the role without `watch`, and any watch may go wrong. */
function troubleWatches(sim: Simulation, { api }: SimulatedCluster): void {
  const { random, scheduler } = sim;
  api.allowsWatch = random.chance(0.85);
  api.watchCache.hearsOfProgress = random.chance(0.5);
  api.watchCache.fault = () => {
    if (sim.strikes("watchCompacted")) api.journal.compact();
    if (sim.strikes("watchCacheStalls"))
      scheduler.after(random.between(SECOND, LONGEST_CACHE_STALL), api.watchCache.stall());
    if (sim.strikes("watchCut")) return "cut";
    if (sim.strikes("watchSilent")) return "silent";
    return sim.strikes("watchGone") ? "gone" : undefined;
  };
}

/** While the faults last, some new machines never join, or only once their stop has been decided. */
export function joinPool(sim: Simulation, pool: WatchedPool): void {
  pool.runsPods = true;
  pool.startupTaints = sim.random.chance(0.3) ? [SETUP_TAINT] : undefined;
  sim.kubernetes?.join(pool.setId, {
    startupTaints: pool.startupTaints,
    setupMs: MINUTE,
    neverJoins: ({ joinedAt, vmId }) => {
      if (pool.work.duds.has(vmId)) return true;
      if (joinedAt <= pool.watchedAt || !sim.strikes("nodeNeverJoins")) return false;
      if (sim.random.chance(0.5)) pool.joinsLast.add(vmId);
      return true;
    },
  });
}

/** Makes Nodes of every pool's machines. */
export function joinCluster(sim: Simulation, pools: readonly WatchedPool[], timings = {}): void {
  const { random } = sim;
  const cluster = new SimulatedCluster(sim.azure, {
    aks: aksCluster(sim),
    timings: { backInServiceMs: random.pick([2 * SECOND, MINUTE]), ...timings },
    marksOutOfService: random.chance(0.6),
  });
  sim.clusters.push(cluster);
  const isLarge = pools.some((pool) => pool.truth().total > 20);
  cluster.api.pageSize = random.pick([isLarge ? 20 : 4, 250, 250]);
  for (const pool of pools) joinPool(sim, pool);
  cluster.run({ name: "agent", kind: "DaemonSet", cores: 0.1 });
  sim.platform.watchPodsEvery(random.pick([10, 30, 30]) * SECOND);
  waylayDrains(sim, cluster);
  troubleWatches(sim, cluster);
}

/** The id of a cluster that no machine joins. */
export function emptyCluster({ azure, clusters }: Simulation): string {
  if (clusters.length < 2)
    clusters.push(new SimulatedCluster(azure, { aks: azure.addCluster({ name: WRONG_CLUSTER, systemPool: false }) }));
  return azure.cluster(WRONG_CLUSTER).id;
}

export function drawKubernetes(sim: Simulation, pool: Pool, ownsCount: boolean): KubernetesSpec {
  const { random } = sim;
  const autoscale = ownsCount && random.chance(0.55);
  return {
    cluster: pool.wrongCluster ?? (pool.live() ? undefined : aksCluster(sim).id),
    drain: random.pick(["Evict", "WhenIdle", undefined] as const),
    startupTaints: pool.startupTaints,
    ...(autoscale && { autoscale, unneededTime: `${random.between(1, 3)}m`, spareNodes: random.pick([0, 0, 0, 1]) }),
  };
}

/** Every agent pool of the workload has these. */
function labelsOfAks(sim: Simulation): Record<string, string> {
  const labels = {
    cluster: aksCluster(sim).nodeResourceGroup,
    managedby: "aks",
    "nodepool-type": "VirtualMachineScaleSets",
    "sku-cpu": "4",
    "sku-memory": "16384",
  };
  return Object.fromEntries(Object.entries(labels).map(([key, value]) => [`kubernetes.azure.com/${key}`, value]));
}

const runJobs: Action = ({ sim }) => {
  const { random } = sim;
  const isProtected = random.chance(0.5);
  run(sim, {
    name: `job-${random.hex()}`,
    kind: random.pick(["Job", "Job", "Job", "Pod"] as const),
    replicas: random.between(1, 3),
    cores: random.between(1, 3),
    protected: isProtected,
    tolerates: isProtected && random.chance(0.2) ? [cordonTaint] : [],
    runMs: random.between(1, 8) * MINUTE,
    nodeSelector: sim.monitor.pools.every((pool) => pool.live()) && random.chance(0.3) ? labelsOfAks(sim) : undefined,
  });
};

/** No pool may be able to serve it, so its owner gives up in the end. */
const runInOneZone: Action = async ({ sim, pause }, pool) => {
  const { random } = sim;
  const { zones, location } = sim.azure.scaleSet(pool.setId);
  if (zones.length < 2) return;
  const name = `zonal-${random.hex()}`;
  const disk = { "topology.kubernetes.io/zone": `${location}-${random.pick(zones)}` };
  run(sim, {
    name,
    disk,
    replicas: random.between(1, 3),
    cores: 3,
    protected: true,
    runMs: random.between(2, 6) * MINUTE,
  });
  await pause(random.between(8, 15) * MINUTE);
  sim.kubernetes?.delete(name);
  for (const each of sim.monitor.pools) each.touchedAt = sim.now;
};

const scaleService: Action = ({ sim }) => {
  const { random, kubernetes } = sim;
  const tolerates = kubernetes?.pods("web")[0]?.workload.tolerates ?? (random.chance(0.15) ? [cordonTaint] : []);
  const own = tolerates.filter((key) => key === cordonTaint);
  run(sim, { name: "web", kind: "Deployment", replicas: random.between(0, 5), cores: 1, tolerates: own });
  if (random.chance(0.2)) kubernetes?.setBudget("web", random.between(0, 3));
};

const overlapBudgets: Action = async ({ sim, pause }) => {
  const names = ["overlap-1", "overlap-2"];
  for (const name of names) sim.kubernetes?.setBudget("web", 0, name);
  await pause(sim.random.between(1, 10) * MINUTE);
  for (const name of names) sim.kubernetes?.deleteBudget(name);
  for (const pool of sim.monitor.pools) {
    pool.touchedAt = sim.now;
    const pods = pool.truth().all.flatMap((machine) => pool.podsOn(machine));
    if (pods.some(({ workload }) => workload.name === "web")) pool.podsFreedAt = sim.now;
  }
};

function nodesOf({ random }: Simulation, pool: Pool): string[] {
  return random.shuffled(pool.truth().all.flatMap((machine) => (pool.isSetUp(machine) ? machine.computerName : [])));
}

function flap(sim: Simulation, pool: Pool, node: string, forMs: number): void {
  if (!sim.kubernetes?.findNode(node) || !sim.kubernetes.flap(node, forMs)) return;
  pool.flapsEndAt.push(sim.now + forMs);
  sim.trace?.note("other", `${node} is not Ready for ${Math.round(forMs / SECOND)} s`, pool.label);
  pool.touchedAt = sim.now;
}

/** Mostly one Node, and briefly. At times most of them, and for longer than the grace period. */
const flapNodes: Action = async ({ sim, pause }, pool) => {
  const { random } = sim;
  const forMs = random.chance(0.2) ? random.between(19, 26) * MINUTE : random.between(10 * SECOND, 4 * MINUTE);
  const nodes = nodesOf(sim, pool);
  for (const node of nodes.slice(0, random.chance(0.25) ? Math.ceil(nodes.length * 0.7) : 1))
    flap(sim, pool, node, forMs);
  await pause(forMs);
};

/** The Node works all through an outage, and is not Ready just before and just after it. */
export const flapAroundOutage: Action = async ({ sim, api, pause }, pool) => {
  const [node] = nodesOf(sim, pool);
  if (!node || sim.isDown("cluster")) return;
  flap(sim, pool, node, MINUTE);
  await api("POST", `pools/${pool.name}/reconcile`);
  await beDown(sim, "cluster", sim.random.between(20, 24) * MINUTE);
  flap(sim, pool, node, 2 * MINUTE);
  await api("POST", `pools/${pool.name}/reconcile`);
  await pause(2 * MINUTE);
};

const annotateNode: Action = ({ sim }, pool) => {
  const [name] = nodesOf(sim, pool);
  const node = name ? sim.kubernetes?.node(name) : undefined;
  if (node) sim.kubernetes?.editNode(node.name, { annotations: { ...node.annotations, theirs: sim.random.hex() } });
};

/** What happens in a cluster, each with its weight. */
export const clusterActions: Record<"everyday" | "troubles", Weighted<Action>> = {
  everyday: [
    [8, runJobs],
    [4, scaleService],
    [4, runInOneZone],
  ],
  troubles: [
    [1, ({ sim }) => beDown(sim, "cluster", sim.random.between(10 * SECOND, 4 * MINUTE))],
    [0.7, ({ sim }) => sim.kubernetes?.failPage(sim.random.pick(["pods", "nodes"] as const))],
    [1.5, flapNodes],
    [1, flapAroundOutage],
    [0.5, annotateNode],
    [1, overlapBudgets],
  ],
};
