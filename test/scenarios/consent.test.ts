import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, World } from "../support/world.ts";

const capacity = { min: 0, max: 20 };
const tagged = (tags) => ({
  "poolkeeper-enabled": "true",
  "poolkeeper-max": "20",
  ...Object.fromEntries(Object.entries(tags).map(([name, value]) => [`poolkeeper-${name}`, value])),
});
const slowWorld = () => new World({ settings: { sweepMs: 5 * MINUTE } });
const blockerOf = async (w, name) => (await w.poolCalled(name).condition("Blocked")).reason;

describe("replaces", () => {
  async function retired() {
    const w = slowWorld();
    const old = w.azure.addScaleSet({ name: "old", running: 2 });
    const green = w.azure.addScaleSet({ name: "green", running: 2 });
    await w.manage(old, { capacity, name: "blue" });
    await w.manage(green, { capacity, replaces: "blue" });
    await w.advance(HOUR);
    expect(w.azure.machines(old).total).toBe(0);
    return { w, old, green };
  }

  test("does not reach a later pool of the same name, until that consents", async () => {
    const { w, green } = await retired();
    await w.ok("DELETE", "pools/blue");
    const set = w.azure.addScaleSet({ name: "unrelated", running: 5, parked: 2 });
    const pool = await w.manage(set, { name: "blue", capacity });
    await w.advance(HOUR);
    expect([w.azure.machines(set).everDeleted, await blockerOf(w, "green")]).toEqual([0, "ConsentMissing"]);

    await pool.apply({ capacity, replacedBy: green.id.toUpperCase() });
    await w.advance(HOUR);
    expect([w.azure.machines(set).total, await blockerOf(w, "green")]).toEqual([0, "NothingBlocks"]);
  });

  test.each(["one after the other", "at the same moment"])(
    "in the tags of two pools that name each other leaves machines at work, read %s",
    async (how) => {
      const w = slowWorld();
      const sets = ["blue", "green"].map((name) => w.azure.addScaleSet({ name, running: 2, tags: tagged({}) }));
      await w.advance(10 * MINUTE);
      w.azure.others.setTags(sets[0], tagged({ replaces: "green" }));
      w.azure.others.setTags(sets[1], tagged({ replaces: "blue" }));
      if (how === "at the same moment") await Promise.all(sets.map(({ name }) => w.poolCalled(name).reconcile()));
      await w.advance(HOUR);
      expect(Math.max(...sets.map((set) => w.azure.machines(set).running))).toBe(2);
      expect(Math.min(...sets.map((set) => w.azure.machines(set).everDeleted))).toBe(0);
    },
  );

  test("is not written anew when a tagged pool is applied with the same value", async () => {
    const w = slowWorld();
    const old = w.azure.addScaleSet({ name: "old", running: 2, tags: tagged({ name: "blue" }) });
    await w.advance(10 * MINUTE);
    const green = w.azure.addScaleSet({ name: "green", running: 2, tags: tagged({ replaces: "blue" }) });
    await w.advance(HOUR);
    w.azure.others.deleteScaleSet(old);
    await w.advance(HOUR);
    const set = w.azure.addScaleSet({ name: "unrelated", running: 5, tags: tagged({ name: "blue" }) });
    await w.advance(HOUR);
    await w.manage(green, { capacity, replaces: "blue" });
    await w.advance(HOUR);
    expect([w.azure.machines(set).everDeleted, await blockerOf(w, "green")]).toEqual([0, "ConsentMissing"]);
  });

  test("does not reach the same resource once it has been forgotten and declared again", async () => {
    const { w, old } = await retired();
    await w.ok("DELETE", "pools/blue");
    await w.manage(old, { name: "blue", capacity: { ...capacity, desired: 2 } });
    await w.advance(HOUR);
    expect(w.azure.machines(old).running).toBe(2);
  });

  test("does not reach a pool that was declared a moment after it", async () => {
    const w = slowWorld();
    await w.manage(w.azure.addScaleSet({ name: "green", running: 1 }), { capacity, replaces: "blue" });
    await w.manage(w.azure.addScaleSet({ name: "blue", running: 2 }), { capacity });
    await w.advance(HOUR);
    expect([w.azure.audit.writes(), await blockerOf(w, "green")]).toEqual([[], "ConsentMissing"]);
  });

  test("ends when the new pool's scale set is gone", async () => {
    const { w, old, green } = await retired();
    w.azure.others.deleteScaleSet(green);
    await w.advance(HOUR);
    expect(w.azure.machines(old).running).toBe(2);
  });

  test("neither empties nor refills the old pool on the word of one that has not been read for hours", async () => {
    const { w, old, green } = await retired();
    w.azure.faults.aim("serverError", { target: green.id, times: Infinity });
    await w.advance(8 * HOUR);
    w.azure.others.resize(old, 1);
    await w.advance(HOUR);
    expect(w.azure.machines(old).total).toBe(1);
    expect((await w.poolCalled("blue").status()).held).toMatchObject([{ reason: "Replacing" }]);
  });

  test("goes on where rows without a declaration's id had begun it, and reaches no pool declared since", async () => {
    const { w, old } = await retired();
    for (const name of ["blue", "green"]) {
      const withoutIds = ({ declarationId, replacedId, ...record }) => ({ record });
      await w.services.store.pools.change(name, withoutIds);
    }
    w.azure.others.resize(old, 1);
    await w.advance(HOUR);
    expect(w.azure.machines(old).total).toBe(0);
    await w.ok("DELETE", "pools/blue");
    await w.manage(w.azure.addScaleSet({ name: "unrelated", running: 2 }), { name: "blue", capacity });
    await w.advance(HOUR);
    expect(w.azure.machines("unrelated").running).toBe(2);
  });

  test("says so when it waits because every running machine's last operation failed", async () => {
    const w = slowWorld();
    await w.manage(w.azure.addScaleSet({ name: "blue", running: 2 }), { capacity });
    const green = w.azure.addScaleSet({ name: "green", machines: [{ provisioning: "Failed" }] });
    await w.manage(green, { capacity, replaces: "blue" });
    await w.advance(HOUR);
    expect([w.azure.audit.writes(), await blockerOf(w, "green")]).toEqual([[], "MachineFailed"]);
  });
});

describe.each([
  { other: "applied", group: "dev", consents: false, holds: false },
  { other: "applied", group: "prod", consents: true, holds: true },
  { other: "tagged", group: "prod", consents: false, holds: false },
  { other: "tagged", group: "prod", consents: true, holds: true },
  { other: "tagged", group: "dev", consents: false, holds: true },
])("a tag in the group dev, about a pool that is $other in $group (consent: $consents)", (situation) => {
  async function linked(link, consentField, consentTag) {
    const { other, group, consents } = situation;
    const w = slowWorld();
    const dev = w.azure.addScaleSet({ name: "dev", group: "dev", running: 1 });
    const tags = other === "tagged" ? tagged(consents ? { [consentTag]: dev.id } : {}) : {};
    const set = w.azure.addScaleSet({ name: "other", group, running: 3, tags });
    const consent = consents ? { [consentField]: consentField === "fallbackFor" ? [dev.id] : dev.id } : {};
    if (other === "applied") await w.manage(set, { capacity, ...consent });
    await w.advance(10 * MINUTE);
    w.azure.faults.aim("createAllocationFails", { target: dev.id, times: Infinity });
    w.azure.others.setTags(dev, tagged({ ...link, desired: link.replaces ? "1" : "3" }));
    await w.advance(HOUR);
    const { held } = await w.poolCalled("dev").status();
    return [w.azure.machines(set).running, held.some(({ reason }) => reason === "ConsentMissing")];
  }

  test(situation.holds ? "retires it" : "does not retire it", async () => {
    expect(await linked({ replaces: "other" }, "replacedBy", "replaced-by")).toEqual(
      situation.holds ? [0, false] : [3, true],
    );
  });

  test(situation.holds ? "has it carry a shortfall" : "does not grow it", async () => {
    const outcome = await linked({ "fallback-to": "other" }, "fallbackFor", "fallback-for");
    expect(outcome).toEqual(situation.holds ? [5, false] : [3, true]);
  });
});
