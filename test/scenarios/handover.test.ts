import { describe, expect, test } from "vitest";
import { classify } from "../../src/azure/failures.ts";
import { HOUR, MINUTE, world } from "../support/world.ts";
import { network } from "./probes.ts";

const capacity = { min: 0, max: 100 };

describe("a pool that was only watched", () => {
  test("keeps what others added meanwhile, once its spec lets it act", async () => {
    const { azure, pool, advance } = await world({ running: 2, spec: { suspended: true, scaleDownMode: "Delete" } });
    azure.others.resize(pool, 10);
    await advance(10 * MINUTE);
    await pool.apply({ capacity });
    await advance(HOUR);
    expect([azure.machines(pool).running, azure.audit.writes(), (await pool.status()).desired]).toEqual([10, [], 10]);
  });

  test("still goes to a count that a person set meanwhile", async () => {
    const { azure, pool, advance } = await world({ running: 5, spec: { suspended: true } });
    await pool.scaleTo(2);
    await advance(MINUTE);
    await pool.apply({ capacity });
    await advance(HOUR);
    expect(azure.machines(pool).running).toBe(2);
  });
});

describe("a replacement", () => {
  async function replacing(spec) {
    const made = await world({ running: 5 });
    const next = made.azure.addScaleSet({ name: "next", running: 1 });
    return { ...made, file: { name: "next", resourceId: next.id, capacity, replaces: "runners", ...spec } };
  }

  test("retires nothing while it is suspended", async () => {
    const { azure, ok, advance, file } = await replacing({ suspended: true });
    await ok("PUT", "pools/next", file);
    await advance(HOUR);
    expect(azure.audit.writes()).toEqual([]);
  });

  test("says in its plan what it will delete", async () => {
    const { ok, file } = await replacing({});
    const [{ held }] = (await ok("POST", "plan", file)).plans;
    expect(held).toMatchObject([
      { reason: "Replacing", message: expect.stringContaining('"runners" is deleted (5 running)') },
    ]);
  });

  test("leaves a pool whose count is someone else's, which says why", async () => {
    const { azure, ok, pool, advance, file } = await replacing({});
    await pool.apply({});
    await ok("PUT", "pools/next", file);
    await advance(HOUR);
    expect([azure.audit.writes(), await pool.condition("Blocked")]).toMatchObject([[], { reason: "OtherScaler" }]);
  });
});

test("a suspension of all pools outlasts a resume that was under way", async () => {
  const { ok, api, pool, advance, services } = await world({ running: 1 });
  await ok("POST", "suspend", {});
  await advance(MINUTE);
  const summaries = services.store.pools.summaries.bind(services.store.pools);
  services.store.pools.summaries = async () => {
    services.store.pools.summaries = summaries;
    await ok("POST", "suspend", { reason: "stop now" });
    return summaries();
  };
  expect((await api("POST", "resume", { confirm: true })).status).toBe(409);
  expect((await pool.status()).suspended).toMatchObject({ reason: "stop now" });
});

test("a listing that lacks most of the set is reported for an hour, and lowers no capacity meanwhile", async () => {
  const made = await world({ running: 20 });
  const { azure, pool, advance, services } = made;
  const readPool = services.azure.readPool;
  services.azure.readPool = async (...asked) => {
    const found = await readPool(...asked);
    return { ...found, machines: found.machines.slice(0, 2) };
  };
  await pool.apply({ capacity: { max: 5, desired: 4 } });
  await advance(HOUR - MINUTE);
  expect([azure.audit.writes(), azure.machines(pool).running]).toEqual([[], 20]);
  expect(await pool.condition("Blocked")).toMatchObject({
    reason: "CapacityMismatch",
    message: expect.stringContaining("suspend the pool"),
  });
});

test.each([
  ["OperationNotAllowed", "The provided max price '0.03 USD' is lower than the current spot price '0.04 USD'."],
  ["CreateVMSSAgentPoolFailed", 'Code="ZonalAllocationFailed" Message="Allocation failed."'],
])("%s can mean that Azure has no room", (code, message) => {
  expect(classify(409, { error: { code, message } }).kind).toBe("allocation");
});

test("a Flexible set whose group lists only some of its members is unreadable, however long that lasts", async () => {
  const made = await world({ running: 10, mode: "Flexible" });
  const { azure, pool, advance } = made;
  made.restart(
    network(azure, ({ url }, answer) => {
      const reply = answer();
      if (!/Microsoft\.Compute\/virtualMachines\?/.test(url)) return reply;
      return { ...reply, bodyAsText: JSON.stringify({ value: JSON.parse(reply.bodyAsText).value.slice(0, 3) }) };
    }),
  );
  await pool.scaleTo(5);
  await advance(3 * HOUR);
  expect([azure.audit.writes(), azure.machines(pool).running]).toEqual([[], 10]);
  expect(await pool.condition("Blocked")).toMatchObject({ message: expect.stringContaining("the group lists 3") });
});
