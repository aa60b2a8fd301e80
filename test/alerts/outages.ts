// Each outage sets up a healthy world, and says how the trouble begins and ends.
import { vi } from "vitest";
import { StorageError } from "../../src/model/errors.ts";
import { clusterWorld } from "../agent-pool/cluster.ts";
import { autoscaled, kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { world } from "../support/world.ts";

export const owner = "team-ci";

const runners = (setup = {}) => world({ running: 2, ...setup, spec: { owner, ...setup.spec } });

/** Azure refuses new machines, by `refuse`, to a pool that wants four more. */
const refusal = (refuse, setup) => async () => {
  const made = await runners(setup);
  const { azure, pool } = made;
  return {
    made,
    pool,
    async begin() {
      refuse(azure);
      await pool.scaleTo(azure.machines(pool).running + 4);
    },
    async end() {
      azure.faults.clear();
      azure.setQuota("runners", 1000);
      await made.ok("POST", "pools/runners/retry");
    },
  };
};

const always = (fault, aim) => (azure) => azure.faults.aim(fault, { times: Infinity, ...aim });

export const noQuota = refusal((azure) => azure.setQuota("runners", 0), { running: 0 });
export const quotaForSome = refusal((azure) => azure.setQuota("runners", 16));
export const noRoom = refusal(always("createAllocationFails"));
export const noRoomToStart = refusal(
  (azure) => {
    always("startAllocationFails")(azure);
    always("createAllocationFails")(azure);
  },
  { parked: 4 },
);
export const failingWrites = refusal(always("operationFails"));
export const unreadable = refusal(always("serverError", { call: "member.list" }));
export const hungGrowth = refusal(always("operationHangs"));

export async function agentPoolWithoutQuota() {
  const made = clusterWorld();
  const { azure, pool, agentPool } = made;
  await made.declare({ owner, capacity: { max: 10 } });
  return {
    made,
    pool,
    async begin() {
      azure.setQuota(agentPool, 0);
      await pool.scaleTo(azure.machines(agentPool).running + 2);
    },
    async end() {
      azure.setQuota(agentPool, 1000);
      await made.ok("POST", "pools/batch/retry");
    },
  };
}

export async function hungPoolCreation() {
  const made = clusterWorld();
  const pool = made.poolCalled("gpu", `${made.cluster.id}/agentPools/gpu`);
  return {
    made,
    pool,
    async begin() {
      always("operationHangs")(made.azure);
      await pool.apply({ owner, create: true, capacity: { desired: 2 }, properties: { vmSize: "Standard_D4ds_v5" } });
    },
    end: () => made.azure.faults.clear(),
  };
}

export const podsBeyondMaximum = (aks) => async () => {
  const spec = autoscaled({}, { owner, capacity: { min: 1, max: 2 } });
  const { world: made, cluster, pool } = await kubeWorld({ aks, running: 1, spec });
  return {
    made,
    pool,
    begin: () => cluster.run({ name: "web", kind: "Deployment", replicas: 5, cores: 3 }),
    end: () => cluster.delete("web"),
  };
};

/** The fallback has room for one of the four machines that its primary is refused. */
export async function fullFallback() {
  const made = await runners({ spec: { fallbackTo: "spare" } });
  const spare = made.azure.addScaleSet({ name: "spare", running: 0 });
  const pool = await made.manage(spare, { owner: "team-spare", capacity: { max: 1 }, fallbackFor: [made.scaleSet.id] });
  return {
    made,
    pool,
    async begin() {
      always("createAllocationFails", { target: "runners" })(made.azure);
      await made.pool.scaleTo(6);
    },
    end: () => made.pool.scaleTo(2),
  };
}

/** `spy` breaks a part of the app's own platform, and then the pool is asked for one more machine. */
const breakdown = (spy) => async (setup) => {
  const made = await runners(setup);
  const { azure, pool } = made;
  const spies = [];
  const stop = () => spies.push(...spy(made));
  return {
    made,
    pool,
    stop,
    async begin() {
      stop();
      await pool.scaleTo(azure.machines(pool).running + 1);
    },
    end() {
      for (const each of spies.splice(0)) each.mockRestore();
    },
  };
};

/** No event comes either, since its inline pass would do the work that is to wait for the worker. */
export const stoppedWorker = breakdown((made) => [
  vi.spyOn(made, "deliversEvents", "get").mockReturnValue(false),
  vi.spyOn(made.storage.queue, "takeVisible").mockReturnValue([]),
  vi.spyOn(made.storage.queue, "nextVisibleAt").mockReturnValue(Infinity),
]);

export const refusingQueue = breakdown(({ storage: { queue } }) => [
  vi.spyOn(queue, "send").mockRejectedValue(new StorageError("The queue is down.")),
]);

/** Each pass takes its message and gets no further. */
export const failingPasses = breakdown(({ services }) => [
  vi.spyOn(services.store.leases, "acquire").mockRejectedValue(new StorageError("The lease cannot be read.")),
]);

export async function stoppedTimer() {
  const made = await runners();
  const sweeps = (value) => () => Object.assign(made, { sweeps: value });
  return { made, pool: made.pool, begin: sweeps(false), end: sweeps(true) };
}

/** Neither Resource Graph nor ARM's list answers, while the pool itself can be read. */
export async function failingLists() {
  const made = await runners();
  const { azure, pool } = made;
  return {
    made,
    pool,
    begin() {
      for (const call of ["graph.query", "scaleSet.list"]) always("serverError", { call })(azure);
    },
    end: () => azure.faults.clear(),
  };
}
