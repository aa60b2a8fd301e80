// Changes that raise no event and that Resource Graph does not show, which leaves them to the safety net.
import { describe, expect, test } from "vitest";
import { changeSet } from "../../src/sandbox/compute/model.ts";
import { resolveSet } from "../../src/sandbox/truth.ts";
import { DAY, HOUR, MINUTE } from "../support/world.ts";
import { fleet, spec, watchCalls } from "./fleet.ts";

const AT_THE_LATEST = 6 * HOUR + 15 * MINUTE;

async function atRest(set = {}) {
  const made = await fleet(1, { set: () => set, settings: { sweepMs: 5 * MINUTE } });
  await made.advance(10 * MINUTE);
  made.azure.graph.lagMs = Infinity;
  return Object.assign(made, { pool: made.pools[0] });
}

test.each([
  ["Uniform", { "member.list": 4 }],
  ["Flexible", { "member.list": 4, "vm.list": 4 }],
])("a %s set at rest is not read by itself, and its status stays recent", async (mode, expected) => {
  const made = await atRest({ mode, parked: 1 });
  await made.advance(HOUR);
  const calls = watchCalls(made);
  await made.advance(DAY);
  expect(calls).toEqual({ ...expected, "scaleSet.list": 4, "graph.query": expect.any(Number) });
  const { observedAt, parkedMachineHours } = await made.pool.status();
  expect(made.now - Date.parse(observedAt)).toBeLessThan(6 * HOUR);
  expect(parkedMachineHours).toBeCloseTo(25.2, 0);
});

describe.each([1, 6.5, 9, 11.5])("a change after %f hours", (hours) => {
  const changed = async (change, set = {}) => {
    const made = await atRest(set);
    await made.advance(hours * HOUR);
    await change(made);
    await made.advance(AT_THE_LATEST);
    return made;
  };
  const toLargerSize = ({ azure: { world }, pool }) =>
    changeSet(world, resolveSet(world, pool), { vmSize: "Standard_D8s_v5" }, { by: "other" });
  const storedSize = async ({ services, pool }) =>
    (await services.store.pools.read(pool.name)).lastRead.found.set.sku.name;

  test("to a machine's power is put right by a whole pass", async () => {
    const { azure, pool } = await changed(({ azure, pool }) => azure.others.deallocate(azure.machines(pool).all[0]));
    const names = azure.audit.calls.filter(({ resourceId }) => resourceId === pool.resourceId).map(({ name }) => name);
    const start = names.indexOf("scaleSet.start");
    expect(names.slice(start - 2, start + 1)).toEqual(["scaleSet.get", "member.list", "scaleSet.start"]);
    expect(azure.machines(pool).running).toBe(3);
  });

  test("to a machine's protection alone lets a held scale-in go on", async () => {
    const { azure, pool } = await changed(async ({ azure, pool, advance }) => {
      for (const machine of azure.machines(pool).all) azure.others.protect(machine, "scaleIn");
      await advance(MINUTE);
      await pool.apply({ ...spec, capacity: { max: 2 } });
      await advance(30 * MINUTE);
      expect(azure.machines(pool).running).toBe(3);
      azure.others.protect(azure.machines(pool).all[0], undefined);
    });
    expect(azure.machines(pool).running).toBe(2);
  });

  test("to the set's model alone is read", async () => {
    expect(await storedSize(await changed(toLargerSize))).toBe("Standard_D8s_v5");
  });

  test("to the set's model is read although the scope's list has begun to fail", async () => {
    const made = await changed((made) => {
      made.azure.faults.aim("serverError", { call: "scaleSet.list", times: Infinity });
      toLargerSize(made);
    });
    expect(await storedSize(made)).toBe("Standard_D8s_v5");
  });
});

test("a record without a model, as the released version stored it, gets a whole pass", async () => {
  const made = await atRest();
  await made.services.store.pools.change("pool-0", ({ lastRead: _, fingerprints, ...record }) => ({
    record: { ...record, fingerprints: { ...fingerprints, model: undefined } },
    result: undefined,
  }));
  const calls = watchCalls(made);
  await made.advance(DAY);
  expect(calls).toMatchObject({ "scaleSet.get": 1, "member.list": 4 });
});
