import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../support/world.ts";
import { blockedBy, blocker, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

test("without capacity nothing is started, created or repaired", async () => {
  const machines = [{ power: "stopped", provisioning: "Failed" }];
  const { azure, pool, advance } = await world({
    running: 4,
    parked: 1,
    stopped: 1,
    machines,
    spec: { capacity: undefined },
  });
  azure.others.delete(azure.machine(pool, "0"));
  await advance(2 * HOUR);
  expect(writes(azure)).toEqual([]);
});

test("a scale set that AKS owns is not written to until allowAksManaged says so", async () => {
  const spec = { capacity: { desired: 1 }, scaleDownMode: "Deallocate" };
  const { azure, pool, advance } = await world({ running: 2, aksOwned: true, spec });
  await advance(HOUR);
  expect(await blocker(pool)).toEqual(blockedBy("AksManaged", "allowAksManaged"));
  expect(writes(azure)).toEqual([]);
  await pool.apply({ ...spec, allowAksManaged: true });
  await advance(MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 1 });
});

test("Deallocate on ephemeral disks is refused with the reason, in a dry run too, and never becomes Delete", async () => {
  const spec = { capacity: { desired: 1 }, scaleDownMode: "Deallocate", parked: { min: 1, max: 1 } };
  const { azure, pool, advance, ok } = await world({ running: 4, ephemeral: true, spec });
  await advance(HOUR);
  expect(await blocker(pool)).toEqual(blockedBy("EphemeralDisk", "ephemeral"));
  expect(writes(azure)).toEqual([]);
  const { plans } = await ok("POST", "plan", { name: pool.name, resourceId: pool.resourceId, ...spec });
  expect(plans).toMatchObject([{ actions: [], held: [{ reason: "EphemeralDisk" }] }]);
});

test("a stored pool whose scope was taken away is no longer read or written", async () => {
  const w = await world({ running: 2 });
  w.settings.scopes = [{ subscription: "11111111-0000-0000-0000-000000000000" }];
  const calls = w.azure.audit.calls.length;
  await w.pool.scaleTo(0);
  await w.advance(10 * MINUTE);
  expect(await blocker(w.pool)).toEqual(blockedBy("OutOfScope", "POOLKEEPER_SCOPES"));
  expect(w.azure.audit.calls.slice(calls).filter(({ path }) => path.includes("runners"))).toEqual([]);
});
