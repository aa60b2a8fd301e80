// Other scalers, and Azure's own services, which keep working on a scale set for a long while.
import { MINUTE } from "../../support/world.ts";
import type { Write } from "../events.ts";
import type { Action, Pool, Stage } from "./stage.ts";

export const DEVOPS_TAG = "__AzureDevOpsElasticPool";

/** The storm's requests take the count back once, three reversals then show the rival, and one may be missed. */
const RESTORES_TO_NOTICE = 5;

/** Resource Graph lags and sweeps fail, so a rival that was turned off may go on showing. */
const STILL_SHOWS_FOR = 15 * MINUTE;

/** Every 35 minutes it puts the set back to its own size, for as long as the controller takes machines away again. */
const runSlowRival: Action = async ({ sim, pause }, pool) => {
  const size = pool.truth().capacity + sim.random.between(1, 3);
  let wasUndone = true;
  sim.monitor.listeners.push({
    wrote(write) {
      // Clearing away a machine that has failed or is spent takes nothing from the rival.
      const isUseless = ({ phase, entry }: Write["named"][number]) => phase === "failed" || entry?.cause === "spent";
      const isClearing = write.named.length > 0 && write.named.every(isUseless);
      wasUndone ||= write.pool === pool && write.kind === "delete" && !isClearing;
    },
  });
  for (let restores = 0; wasUndone && pool.truth().capacity < size && sim.violations.length === 0; restores++) {
    if (restores > RESTORES_TO_NOTICE)
      return sim.violate("Yields to a rival", pool.label, `A rival had to restore its size ${restores} times.`);
    sim.trace?.note("other", `restores ${size}`, pool.label);
    wasUndone = false;
    const { total } = pool.truth();
    sim.azure.others.resize(pool.setId, size);
    // Where Azure has no room for its machines, the controller takes none from it.
    if (pool.truth().total === total) return;
    await pause(35 * MINUTE);
  }
};

/** A rival that shows, and may be turned off later. Most users then say that the count is theirs again. */
async function withDeclaredRival(stage: Stage, pool: Pool, turnOff: () => void): Promise<void> {
  const { sim, pause, api } = stage;
  pool.declaredRivalUntil = Infinity;
  await pause(sim.random.between(5, 30) * MINUTE);
  if (sim.random.chance(0.3)) return;
  sim.trace?.note("other", "the rival is turned off", pool.label);
  turnOff();
  pool.meddledAt = sim.now;
  if (sim.random.chance(0.3)) return;
  const { status } = await api("POST", `pools/${pool.name}/retry`);
  if (status < 200 || status >= 300) return;
  pool.declaredRivalUntil = sim.now + STILL_SHOWS_FOR;
  // A retry counts only if a pass sees the rival go within half an hour, which an outage can prevent.
  sim.scheduler.after(STILL_SHOWS_FOR, () => {
    if ((["hosts", "storage", "arm"] as const).some((part) => sim.isDown(part))) pool.declaredRivalUntil = Infinity;
  });
}

const runAutoscaleSetting: Action = (stage, pool) => {
  const { azure, random, trace } = stage.sim;
  const min = Math.max(0, pool.truth().capacity + random.between(-2, 2));
  const group = random.chance(0.3) ? "monitoring" : undefined;
  const setting = azure.autoscale.add({ target: pool.setId, min, max: min + random.between(0, 4), group });
  trace?.note("other", `adds an autoscale setting from ${setting.min} to ${setting.max}`, pool.label);
  return withDeclaredRival(stage, pool, () => azure.autoscale[random.pick(["disable", "remove"] as const)](setting));
};

const runDevOpsPool: Action = (stage, pool) => {
  const { azure, trace } = stage.sim;
  const otherTags = () => Object.entries(azure.scaleSet(pool.setId).tags).filter(([key]) => key !== DEVOPS_TAG);
  trace?.note("other", "Azure DevOps takes the set", pool.label);
  azure.others.setTags(pool.setId, { ...Object.fromEntries(otherTags()), [DEVOPS_TAG]: "agents" });
  return withDeclaredRival(stage, pool, () => azure.others.setTags(pool.setId, Object.fromEntries(otherTags())));
};

/** Rebalancing would wait for a quiet hour, so it is prodded. Both end, since a pool could never rest beside them. */
const runServices: Action = async ({ sim: { azure, random, trace }, pause }, pool) => {
  for (let left = random.between(4, 8); left > 0; left--) {
    await pause(random.between(1, 7) * MINUTE);
    if (azure.others.rebalanceZones(pool.setId)) trace?.note("other", "rebalances the zones", pool.label);
  }
  azure.others.turnOffRepairsAndRebalancing(pool.setId);
};

/** Gives some scale sets a rival, from the start or from some time within `withinMs`. */
export function drawRivals(stage: Stage, pool: Pool, withinMs: number): void {
  const { azure, random } = stage.sim;
  if (pool.live()) return;
  const { automaticRepairs, zoneRebalancing } = azure.scaleSet(pool.setId);
  if (automaticRepairs || zoneRebalancing) stage.later(0, () => runServices(stage, pool));
  if (!random.chance(0.12)) return;
  const rival = random.pick([runSlowRival, runAutoscaleSetting, runDevOpsPool]);
  stage.later(random.pick([0, random.between(0, withinMs)]), () => rival(stage, pool));
}
