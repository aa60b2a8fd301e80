import { describe, expect, test } from "vitest";
import { trialPassed } from "../../src/cli/verify/trial.ts";
import { drawSwitches } from "../../src/sandbox/switches.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { Bench, MODES, SCRATCH } from "./bench.ts";

const newIds = (bench) =>
  bench
    .machines()
    .all.filter(({ vmId }) => !bench.firstMachines.some((first) => first.vmId === vmId))
    .map(({ instanceId }) => instanceId);

describe.each(MODES)("on a %s set", (mode) => {
  test.each([
    [{ tags: {} }, "lacks the tag poolkeeper-scratch=true"],
    [{ tags: { "poolkeeper-scratch": "false" } }, "lacks the tag"],
    [{ tags: { "poolkeeper-scratch": "" } }, "lacks the tag"],
    [{ running: 2, parked: 2 }, "It has 4 machines"],
    [{ running: 1, extraCapacity: 3 }, "It has 4 machines"],
    [{ aksOwned: true }, "AKS manages it"],
    [{ tags: { ...SCRATCH, "poolkeeper-enabled": "true" } }, "poolkeeper manages it"],
    [{ tags: { ...SCRATCH, __AzureDevOpsElasticPool: "ci" } }, "Azure DevOps"],
    [{ tags: { ...SCRATCH, "cluster-autoscaler-enabled": "true" } }, "Cluster Autoscaler"],
    [{ automaticRepairs: true }, "Automatic repairs"],
    [{ zones: ["1", "2"], zoneRebalancing: true }, "Zone rebalancing"],
    [{ running: 2, extraCapacity: 1 }, "a capacity of 3 and lists 2 machines"],
    [{ machines: [{ provisioning: "Creating" }] }, "an operation in progress"],
  ])("%j gets no write", async (setup, cause) => {
    const bench = new Bench({ mode, ...setup });
    await expect(bench.run()).rejects.toThrow(cause);
    expect(bench.azure.audit.writes()).toEqual([]);
  });

  test("an interruption after any write leaves the set as it was", async () => {
    for (let nth = 0, isInSteps = true; isInSteps; nth++) {
      const bench = new Bench({ mode });
      bench.azure.onCall(() => {
        if (bench.interrupt.signal.aborted || bench.azure.audit.writes().length < nth) return;
        isInSteps = !bench.said.includes("Putting the set back to its first size.");
        bench.interrupt.abort();
      });
      const report = await bench.run();
      expect(report).toMatchObject({ broken: [], left: null });
      if (nth < 8) expect(report.problems).toEqual(["It was interrupted."]);
      if (nth === 0) expect(bench.azure.audit.writes()).toEqual([]);
      bench.expectAsFound();
      bench.expectOnlyOwnMachinesTouched();
    }
  });

  test.each(["serverError", "errorAfterWrite", "conflict", "throttle"])("%s on writes is got over", async (fault) => {
    for (const parity of [0, 1]) {
      const bench = new Bench({ mode });
      let writes = 0;
      bench.wrap = (request, next) => {
        const isWrite = request.method !== "GET" && !request.path.includes("ResourceGraph");
        if (isWrite && writes++ % 2 === parity)
          bench.azure.faults.aim(fault, { method: request.method, target: "trial" });
        return next(request);
      };
      expect(await bench.run()).toMatchObject({ broken: [], problems: [], left: null });
      expect(bench.azure.faults.fired[fault]).toBeGreaterThan(2);
      bench.expectAsFound();
      bench.expectOnlyOwnMachinesTouched();
    }
  });

  test("under random faults it touches only its own machines, and says truly what is left", async () => {
    const share = (rate, ...names) => Object.fromEntries(names.map((name) => [name, rate]));
    const rates = {
      ...share(0.03, "serverError", "throttle", "shortListing", "missingPowerState"),
      ...share(0.08, "errorAfterWrite", "conflict", "staleEtag", "operationFails", "operationPreempted"),
      ...share(0.08, "operationVanishes", "createAllocationFails", "startFails", "slowBoot"),
      ...share(0.3, "laggingRead", "laggingCapacity"),
    };
    for (let seed = 1; seed <= 12; seed++) {
      const switches = drawSwitches(seed);
      const bench = new Bench({ mode, parked: 1 }, { seed, switches });
      bench.confirm = async () => bench.azure.faults.setRates(rates);
      const { left, checks } = await bench.run();
      bench.expectOnlyOwnMachinesTouched();
      expect(newIds(bench), `seed ${seed}`).toEqual(left ? [...left.machines, ...left.unclaimed].sort() : []);
      if (!left) bench.expectAsFound();
      // A drawn conflict looks just like the one that an overlap causes, and a lagging capacity like a late drop.
      const mimicked = ["overlappingWrite", "capacityDrops"];
      const answered = checks.filter((check) => check.name in switches && "answer" in check);
      for (const { name, answer } of answered.filter((check) => !mimicked.includes(check.name)))
        expect(answer, `seed ${seed}: ${name}`).toBe(switches[name]);
    }
  });

  test("a machine that someone adds during the growth makes every new machine unknown", async () => {
    const bench = new Bench({ mode });
    bench.after("operation.get", () => bench.azure.others.resize(bench.set, 4));
    const report = await bench.run();
    expect(report).toMatchObject({ broken: [], problems: [expect.stringContaining("Someone else")] });
    expect(report.left).toMatchObject({ machines: [], unclaimed: newIds(bench), capacity: 4 });
    expect(bench.azure.audit.writes()).toHaveLength(1);
  });

  test("a machine that someone adds later stays, and the trial's own go", async () => {
    const bench = new Bench({ mode });
    bench.after(mode === "Uniform" ? "scaleSet.start" : "vm.start", () => bench.azure.others.resize(bench.set, 4));
    const report = await bench.run();
    expect(report.broken).toEqual([]);
    expect(newIds(bench)).toHaveLength(1);
    expect(report.left).toMatchObject({ machines: [], unclaimed: newIds(bench) });
    bench.expectOnlyOwnMachinesTouched();
  });

  test("without the right to delete, it gives the command that removes what is left", async () => {
    const bench = new Bench(
      { mode },
      { allowedActions: ["*/read", "*/write", "*/start/action", "*/deallocate/action"] },
    );
    const report = await bench.run();
    expect(report.check("deleting").outcome).toBe("skipped");
    expect(report.left).toMatchObject({
      machines: newIds(bench),
      reason: expect.stringContaining("AuthorizationFailed"),
    });
    expect(report.left.advice[1]).toBe(
      `  az vmss delete-instances --subscription "00000000-0000-0000-0000-000000000000" --resource-group "sandbox" --name "trial" --instance-ids ${newIds(bench).join(" ")}`,
    );
    expect(trialPassed(report)).toBe(false);
  });
});

test.each([true, false])("an autoscale setting in another group forbids a trial if it is on: %s", async (enabled) => {
  const bench = new Bench();
  bench.azure.autoscale.add({ target: bench.set, min: 0, max: 9, group: "monitoring", enabled, isOld: true });
  if (!enabled) return expect(trialPassed(await bench.run())).toBe(true);
  await expect(bench.run()).rejects.toThrow("the autoscale setting");
  expect(bench.azure.audit.writes()).toEqual([]);
});

test.each(["listed", "listedAsVmsOnly", "listedAndCounted"])(
  "a standby pool that is %s forbids a trial",
  async (standbyVms) => {
    const bench = new Bench(
      { mode: "Flexible", standbyPool: { size: 1, power: "deallocated" } },
      { switches: { standbyVms } },
    );
    await expect(bench.run()).rejects.toThrow("a standby pool");
    expect(bench.azure.audit.writes()).toEqual([]);
  },
);

test("the tag may be written in any case", async () => {
  expect(trialPassed(await new Bench({ tags: { "Poolkeeper-Scratch": "True" } }).run())).toBe(true);
});

test("a refused confirmation makes no write", async () => {
  const bench = new Bench();
  bench.confirm = () => Promise.reject(new Error("No."));
  await expect(bench.run()).rejects.toThrow("No.");
  expect(bench.azure.audit.writes()).toEqual([]);
});

test.each([
  ["loses its tag", ({ azure, set }) => azure.others.setTags(set, {})],
  ["grows", ({ azure, set }) => azure.others.resize(set, 9)],
])("a set that %s while the question is open gets no write", async (_, change) => {
  const bench = new Bench();
  bench.confirm = async () => void change(bench);
  expect((await bench.run()).problems).toHaveLength(1);
  expect(bench.azure.audit.writes()).toEqual([]);
});

test("once the tag is removed nothing more is written, not even to clean up", async () => {
  const bench = new Bench();
  bench.after("scaleSet.deallocate", () => bench.azure.others.setTags(bench.set, {}));
  const report = await bench.run();
  expect(bench.azure.audit.writes().at(-1).name).toBe("scaleSet.deallocate");
  expect(report.left).toMatchObject({ machines: ["1", "2"], reason: expect.stringContaining("lacks the tag") });
});

test("after a growth that half failed, a read from before it does not hide the other half", async () => {
  const bench = new Bench({}, { timings: { maxReadLagMs: 2 * MINUTE } });
  const { faults } = bench.azure;
  faults.aim("createAllocationFails");
  bench.after("scaleSet.update", () => faults.aim("laggingRead", { forMs: 2 * MINUTE, times: 2 }));
  bench.after("operation.get", () => bench.interrupt.abort());
  expect((await bench.run()).left).toBeNull();
  expect(faults.fired.laggingRead).toBe(2);
  bench.expectAsFound();
});

test("a machine that someone adds after a growth was taken back is not taken for ours", async () => {
  const bench = new Bench({}, { switches: { failedCreateLeaves: "nothing" } });
  bench.azure.faults.aim("operationFails");
  bench.after("operation.get", () => bench.after("member.list", () => bench.azure.others.resize(bench.set, 2)));
  expect((await bench.run()).left).toMatchObject({ machines: [], unclaimed: newIds(bench), capacity: 2 });
  expect(bench.azure.audit.writes()).toHaveLength(1);
});

test("an instance id that has passed to someone else's machine is not named again", async () => {
  const bench = new Bench({}, { switches: { reuseInstanceIds: true } });
  const stop = bench.azure.onChange(({ kind, after }) => {
    if (kind !== "machine" || after.exists) return;
    stop();
    bench.azure.world.timeline.after(1, () => bench.azure.others.resize(bench.set, 3));
  });
  const report = await bench.run();
  expect(report).toMatchObject({ broken: [], left: { machines: [], unclaimed: ["1"] } });
  bench.expectOnlyOwnMachinesTouched();
});

test("a second interruption ends the clean-up, and says how to find what is left", async () => {
  const bench = new Bench();
  bench.after("scaleSet.update", () => {
    bench.interrupt.abort();
    bench.abandon.abort();
  });
  const { left } = await bench.run();
  expect(left.advice.join("\n")).toMatch(
    /began with trial_0.*\n.*az vmss list-instances.*\n.*az vmss delete-instances/,
  );
  expect(bench.azure.audit.writes()).toHaveLength(1);
});

test.each([
  ["operationHangs", {}],
  ["stuckDelete", {}],
  ["throttle", { method: "POST", target: "trial", forMs: 5 * MINUTE }],
  ["serverError", { target: "trial" }],
])("with %s for good, the trial ends and names the machines that are left", async (fault, aim) => {
  const bench = new Bench();
  const start = bench.now;
  bench.after("scaleSet.deallocate", () => bench.azure.faults.aim(fault, { ...aim, times: Infinity }));
  const { left } = await bench.run();
  expect(left.machines).toEqual(newIds(bench));
  expect(left.machines).toHaveLength(2);
  expect(bench.now - start).toBeLessThan(3 * HOUR);
});

test("after its growth has failed and was taken back, it leaves alone a machine that someone else adds", async () => {
  const bench = new Bench({ mode: "Uniform" }, { switches: { quotaFails: "late", failedCreateLeaves: "nothing" } });
  bench.azure.setQuota(bench.set, 8);
  let calls = 0;
  let theirs: string | undefined;
  bench.wrap = (request, next) => {
    const reply = next(request);
    if (++calls === 12) {
      bench.azure.others.resize(bench.set, 2);
      theirs = bench.machines().all.at(-1).vmId;
    }
    return reply;
  };
  const { left } = await bench.run();
  expect(bench.machines().all.map(({ vmId }) => vmId)).toContain(theirs);
  expect(left.unclaimed).toHaveLength(1);
});
