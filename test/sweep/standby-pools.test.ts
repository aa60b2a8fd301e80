// Resource Graph may count a standby pool's VMs with their set, although they are no members.
import { describe, expect, test } from "vitest";
import { switchTable } from "../../src/sandbox/switches.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { fleet, watchCalls } from "./fleet.ts";

async function settled(standbyVms, standbyPool) {
  const set = () => ({ mode: "Flexible", standbyPool });
  const made = await fleet(1, { set, sandbox: { switches: { standbyVms } } });
  // A capacity that counts them looks like a short listing for the first hour.
  await made.advance(70 * MINUTE);
  return made;
}

/** The calls of two idle hours, after the pool has grown. */
async function idleCalls(made) {
  await made.pools[0].scaleTo(4);
  await made.advance(30 * MINUTE);
  expect(made.azure.machines("pool-0")).toMatchObject({ running: 4, total: 4 });
  const calls = watchCalls(made);
  await made.advance(2 * HOUR);
  return calls;
}

describe.each(switchTable.standbyVms)("where standby VMs are %s", (standbyVms) => {
  test.each(["deallocated", "running"])("a set with %s ones is as quiet as one without", async (power) => {
    const calls = await idleCalls(await settled(standbyVms, { size: 2, power }));
    expect(calls).toEqual(await idleCalls(await settled(standbyVms, undefined)));
    expect(calls["graph.query"]).toBe(240);
  });

  test("the sweep still notices a member that was deallocated", async () => {
    const { azure, advance } = await settled(standbyVms, { size: 1, power: "running" });
    azure.others.deallocate(azure.machines("pool-0").all[0]);
    await advance(10 * MINUTE);
    expect(azure.machines("pool-0").running).toBe(3);
  });
});
