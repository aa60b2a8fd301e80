import { World } from "../support/world.ts";

/** A world with a cluster and its pool "batch", not yet managed. `setup` is what `addAgentPool` takes. */
export function clusterWorld({ switches = {}, timings = {}, lockedNodeGroup = false, ...setup } = {}) {
  const made = new World({ sandbox: { switches, timings } });
  const { azure } = made;
  const cluster = azure.addCluster({ name: "prod", version: "1.33", lockedNodeGroup });
  const agentPool = azure.addAgentPool({ cluster, name: "batch", running: 3, ...setup });
  const pool = made.poolCalled("batch", agentPool.id);
  const puts = () => azure.audit.writes().filter(({ name }) => name === "agentPool.put");
  return Object.assign(made, {
    cluster,
    agentPool,
    pool,
    puts,
    live: () => azure.agentPool(agentPool).properties,
    nodes: () =>
      azure
        .machines(agentPool)
        .all.filter(({ exists }) => exists)
        .map(({ computerName }) => computerName.toLowerCase()),
    scaleSetWrites: () => azure.audit.writes().filter(({ path }) => /Microsoft\.Compute/i.test(path)),
    /** Whatever the sandbox holds against a PUT: read-only fields, a rollback, lost fields, a stale count. */
    carelessness: () => puts().flatMap(({ findings }) => findings ?? []),
    declare: async (spec) => {
      await pool.apply(spec);
      await made.settle();
    },
    plan: async (spec) =>
      (await made.ok("POST", "plan", { name: "batch", resourceId: agentPool.id, ...spec })).plans[0],
    /** Passes on fresh reads, far enough apart that no wait of ours could hide a write. */
    passes: async (count) => {
      for (let pass = 0; pass < count; pass++) {
        await made.advance(90_000);
        await pool.reconcile();
      }
    },
  });
}
