// Random pools at rest, and random requests to them.
import fc from "fast-check";
import { clusterWorld } from "../kubernetes/scenarios/kube-world.ts";
import { MINUTE, World } from "../support/world.ts";
import { comeToRest } from "./outcome.ts";

const upTo = (max) => fc.integer({ min: 0, max });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const policy = fc.record({
  min: upTo(2),
  room: fc.integer({ min: 1, max: 8 }),
  parks: fc.constantFrom(true, true, false),
  warm: maybe(upTo(3)),
  parkedRoom: maybe(upTo(2)),
  schedule: maybe(fc.record({ min: upTo(5), room: maybe(upTo(3)) })),
});

export const situation = fc.record({
  running: upTo(6),
  parked: upTo(3),
  zoned: fc.boolean(),
  flexible: fc.boolean(),
  pods: upTo(6),
  policy,
  request: fc.record({
    kind: fc.constantFrom("scale", "scale", "remove", "cancel", "apply", "resume", "resumeAll"),
    count: upTo(10),
    some: upTo(2),
    flag: fc.boolean(),
    action: fc.constantFrom(undefined, "Delete", "Deallocate"),
    policy,
  }),
});

function specOf({ min, room, parks, warm, parkedRoom, schedule }, { keepsWarm = true } = {}) {
  const max = min + room;
  const parkedMin = keepsWarm ? warm : undefined;
  const least = Math.min(schedule?.min ?? 0, max);
  const bounds = { min: least, max: schedule?.room === undefined ? undefined : Math.min(max, least + schedule.room) };
  return {
    capacity: { min, max },
    scaleDownMode: parks ? "Deallocate" : "Delete",
    warmUp: "1m",
    parked: parks
      ? { min: parkedMin, max: parkedRoom === undefined ? undefined : (parkedMin ?? 0) + parkedRoom }
      : undefined,
    schedules: schedule && [{ name: "week", timeZone: "UTC", days: ["Mon", "Tue", "Wed"], ...bounds }],
  };
}

const zonesOf = ({ zoned }) => (zoned ? ["1", "2", "3"] : []);

function withScaleSet(drawn, more = {}) {
  const world = new World({ settings: { sweepMs: 5 * MINUTE } });
  const { running, parked, flexible } = drawn;
  const mode = flexible ? "Flexible" : "Uniform";
  const resource = world.azure.addScaleSet({ name: "work", running, parked, mode, zones: zonesOf(drawn) });
  return { world, resource, pools: ["work"], specFor: (each) => ({ ...specOf(each), ...more }) };
}

function withNodes(drawn, { aks, autoscale }) {
  const { world, cluster } = clusterWorld({ aks });
  const { running, parked, pods, flexible: writesToSet, policy } = drawn;
  const properties = { vmSize: "Standard_D4s_v5", scaleDownMode: policy.parks ? "Deallocate" : "Delete" };
  const resource = aks
    ? world.azure.addAgentPool({
        cluster: "prod",
        name: "work",
        running,
        parked: policy.parks ? parked : 0,
        properties,
      })
    : world.azure.addScaleSet({ name: "work", running, parked, zones: zonesOf(drawn) });
  cluster.join("work");
  // One pod fills a node, so that the outcome does not depend on where the scheduler puts which.
  cluster.run({ name: "web", kind: "Deployment", replicas: pods, cores: 2.5 });
  const kubernetes = { ...(!aks && { cluster: "sandbox" }), ...(autoscale && { autoscale, unneededTime: "3m" }) };
  const specFor = (each) => ({
    ...specOf(each, { keepsWarm: !aks || writesToSet }),
    ...(aks && writesToSet && { allowAksManaged: true }),
    ...(autoscale !== undefined && { kubernetes }),
  });
  return { world, resource, pools: ["work"], specFor };
}

/** "work" carries what Azure refuses "spot". */
async function carrying(drawn) {
  const made = withScaleSet(drawn);
  const { azure, manage } = made.world;
  const spot = azure.addScaleSet({ name: "spot", running: 1, vmSize: "Standard_DS2_v2" });
  azure.setQuota(spot, 2);
  await manage(spot, { capacity: { desired: 2 + drawn.pods }, fallbackTo: "work" });
  return made;
}

export const SHAPES = {
  "a scale set": withScaleSet,
  "a fallback": carrying,
  "a scale set of Nodes": (drawn) => withNodes(drawn, { aks: false, autoscale: false }),
  "an autoscaled scale set": (drawn) => withNodes(drawn, { aks: false, autoscale: true }),
  "an agent pool": (drawn) => withNodes(drawn, { aks: true, autoscale: undefined }),
  "an agent pool that drains": (drawn) => withNodes(drawn, { aks: true, autoscale: false }),
  "an autoscaled agent pool": (drawn) => withNodes(drawn, { aks: true, autoscale: true }),
};

/** Brings the pool to rest, and gives the request that is then made. It may be one that is refused. */
export async function arrange(shape, drawn) {
  const { world, resource, pools, specFor } = await SHAPES[shape](drawn);
  const { azure, api, ok, advance } = world;
  const pool = await world.manage(resource, specFor(drawn.policy));
  await comeToRest(world);
  const { kind, count, some, flag, action, policy } = drawn.request;
  const { min, room } = drawn.policy;
  const inBounds = { count: min + (count % (room + 1)) };
  const machines = azure.machines("work").all;
  const instances = machines.slice(count % (machines.length || 1)).slice(0, some + 1);
  const removal = { instances: instances.map(({ name }) => name), action, keepDesired: flag, skipDrain: some === 1 };

  const requests = {
    scale: async () => ["PUT", "pools/work/desired", inBounds],
    remove: async () => ["POST", "pools/work/removals", removal],
    apply: async () => ["PUT", "pools/work", { name: "work", resourceId: pool.resourceId, ...specFor(policy) }],
    async cancel() {
      const { body } = await api("POST", "pools/work/removals", removal);
      return ["DELETE", `pools/work/removals/${body.removals?.[0].id}`];
    },
    resume: () => afterSuspension("pools/work/"),
    resumeAll: () => afterSuspension(""),
  };
  async function afterSuspension(at) {
    await ok("POST", `${at}suspend`);
    if (some === 0 || shape.includes("agent pool")) await pool.scaleTo(inBounds.count);
    else azure.others.resize(resource, count);
    await advance(10 * MINUTE);
    return ["POST", `${at}resume`, flag ? { adopt: true } : { confirm: true }];
  }
  return { world, pools, request: await requests[kind]() };
}
