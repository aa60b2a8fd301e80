import { expect, test } from "vitest";
import { MINUTE } from "../../support/world.ts";
import { getsThere } from "../checkers/gets-there.ts";
import { story } from "../story.ts";

test("a roll on a host whose clock is ahead does not take its own first replacement", async () => {
  const { sim, pool, api, broken } = await story({ hosts: 1, set: { running: 1 } });
  sim.platform.hosts[0].skewMs = 4000;
  await api("POST", "pools/red/roll");
  await getsThere(sim);
  expect([broken(), pool.truth().everDeleted]).toEqual([[], 1]);
});

test("an outdated machine that stops while Azure refuses its replacement is started again", async () => {
  const { sim, azure, pool, api } = await story({ set: { running: 1 } });
  azure.faults.aim("serverError", { call: "scaleSet.update", times: Infinity });
  await api("POST", "pools/red/roll");
  await sim.run(MINUTE);
  azure.others.powerOff(pool.truth().all[0]);
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, total: 1 });
});
