import { describe, expect, test } from "vitest";
import { ASSUMPTIONS, QUESTIONS } from "../../src/cli/verify/findings.ts";
import { trialPassed } from "../../src/cli/verify/trial.ts";
import { RIGHTS } from "../../src/model/rights.ts";
import { drawSwitches, switchTable } from "../../src/sandbox/switches.ts";
import { read } from "../docs/pages.ts";
import { MINUTE, SECOND } from "../support/world.ts";
import { Bench, MODES } from "./bench.ts";

const eachValue = (name) => switchTable[name].map((value) => [name, value]);

async function passingTrial(bench) {
  const report = await bench.run();
  expect(report).toMatchObject({ broken: [], problems: [], left: null });
  bench.expectAsFound();
  bench.expectOnlyOwnMachinesTouched();
  return report;
}

describe.each(MODES)("on a %s set", (mode) => {
  test.each([{ running: 0 }, { running: 1 }, { running: 1, parked: 1, stopped: 1 }])(
    "with %o every assumption holds",
    async (machines) => {
      const report = await passingTrial(new Bench({ mode, ...machines }));
      const notForMode = mode === "Flexible" ? "uniqueVmIds" : "memberDetails";
      expect(report.held).toEqual(
        expect.arrayContaining(Object.keys(ASSUMPTIONS).filter((name) => name !== notForMode)),
      );
      expect(trialPassed(report)).toBe(true);
    },
  );

  const answeredAsNamed = [
    "operationsSendRetryAfter",
    "overlappingWrite",
    "capacityDrops",
    "anyWriteRenewsProfileTime",
    "deleteChangesEtag",
    "vanishedIdStatus",
    "vanishedIdFailsBatch",
    ...(mode === "Uniform" ? ["reuseInstanceIds"] : ["flexibleMemberTellsModel"]),
  ];
  test.each(answeredAsNamed.flatMap(eachValue))("%s is answered with %s", async (name, value) => {
    const report = await passingTrial(new Bench({ mode }, { switches: { [name]: value } }));
    expect(report.check(name)).toMatchObject({ outcome: "held", answer: value });
  });

  test.each([1, 2, 3, 4, 5, 6])("the answers are right with all switches drawn from seed %i", async (seed) => {
    const switches = drawSwitches(seed);
    const report = await passingTrial(new Bench({ mode, running: 2 }, { seed, switches }));
    for (const name of answeredAsNamed) expect(report.check(name).answer, name).toBe(switches[name]);
  });

  test.each(switchTable.ephemeralRefusalCode)("ephemeral disks are refused with %s, and not parked", async (code) => {
    const report = await passingTrial(
      new Bench({ mode, ephemeral: true }, { switches: { ephemeralRefusalCode: code } }),
    );
    expect(report.check("ephemeralRefusalCode").answer).toBe(code);
    expect([report.check("parking").outcome, report.check("deleting").outcome]).toEqual(["skipped", "held"]);
    expect(report.measurements.start).toBeNull();
  });

  test("the times are those of the sandbox, to within a poll", async () => {
    const timings = {
      createMs: 200_000,
      deallocateMs: 33_000,
      startMs: 70_000,
      deleteMs: 120_000,
      graphLagMs: 150_000,
    };
    const { measurements } = await passingTrial(new Bench({ mode }, { timings: { ...timings, jitter: 0 } }));
    for (const [name, seconds] of Object.entries({ create: 200, park: 33, start: 70, delete: 120 })) {
      const { atLeastSeconds, atMostSeconds } = measurements[name];
      expect([atLeastSeconds <= seconds, atMostSeconds >= seconds], name).toEqual([true, true]);
      expect(atMostSeconds - atLeastSeconds).toBeLessThanOrEqual(11);
    }
    expect(measurements.readLag).toEqual({ atLeastSeconds: 0, atMostSeconds: 0 });
    expect(measurements.graphLag.atLeastSeconds).toBeGreaterThanOrEqual(130);
    expect(measurements.graphLag.atMostSeconds).toBeLessThanOrEqual(160);
  });

  test("reads that lag by 45 seconds are measured, break nothing, and lead to no guess", async () => {
    const bench = new Bench({ mode });
    bench.azure.faults.aim("laggingRead", { times: Infinity, forMs: 45 * SECOND });
    const report = await passingTrial(bench);
    expect(report.measurements.readLag.atLeastSeconds).toBeGreaterThanOrEqual(25);
    expect(report.measurements.readLag.atMostSeconds).toBeLessThanOrEqual(55);
    expect(report.check("capacityDrops")).toEqual({
      name: "capacityDrops",
      outcome: "skipped",
      detail: expect.any(String),
    });
  });
});

test.each(switchTable.flexibleBatchPower)("a Flexible set's batch calls are answered as %s", async (value) => {
  const report = await passingTrial(new Bench({ mode: "Flexible" }, { switches: { flexibleBatchPower: value } }));
  expect([report.check("flexibleBatchPark").answer, report.check("flexibleBatchStart").answer]).toEqual([value, value]);
});

test.each(switchTable.operationLifetimeMs)(
  "a status URL that lives %i ms is judged by the trial's length",
  async (ms) => {
    const bench = new Bench({}, { switches: { operationLifetimeMs: ms }, timings: { startMs: 6 * MINUTE } });
    expect((await passingTrial(bench)).check("statusUrlExpires").answer).toBe(ms < 20 * MINUTE);
  },
);

test.each(switchTable.throttleBodyWrapped)("a throttle is waited out, and shows its wrapper: %s", async (wrapped) => {
  const bench = new Bench({}, { switches: { throttleBodyWrapped: wrapped } });
  bench.azure.faults.aim("throttle", { call: "scaleSet.deallocate", bucket: "resource", forMs: 3 * MINUTE });
  expect((await passingTrial(bench)).check("throttleBodyWrapped").answer).toBe(wrapped);
  expect(bench.azure.audit.calls.filter(({ status }) => status === 429)).toHaveLength(1);
});

test.each(switchTable.quotaFails.flatMap((when) => switchTable.quotaCode.map((code) => [when, code])))(
  "a lack of quota that fails %s with %s is answered, and breaks nothing",
  async (quotaFails, quotaCode) => {
    const bench = new Bench({}, { switches: { quotaFails, quotaCode, failedCreateLeaves: "nothing" } });
    bench.azure.setQuota(bench.set, 4);
    const report = await bench.run();
    expect([report.check("quotaFails").answer, report.check("quotaCode").answer]).toEqual([quotaFails, quotaCode]);
    expect(report).toMatchObject({ broken: [], problems: [expect.stringContaining(quotaCode)], left: null });
    expect(trialPassed(report)).toBe(false);
    bench.expectAsFound();
  },
);

test.each(switchTable.failedCreateLeaves)("a machine that finds no room is seen to leave %s", async (leaves) => {
  const bench = new Bench({}, { switches: { failedCreateLeaves: leaves } });
  bench.azure.faults.aim("createAllocationFails");
  const report = await bench.run();
  expect(report.check("failedCreateLeaves").answer).toBe(leaves);
  expect(report.broken).toEqual([]);
  expect(bench.machines().all).toEqual(bench.firstMachines);
  bench.expectOnlyOwnMachinesTouched();
  if (leaves !== "capacityOnly") return expect(report.left).toBeNull();
  expect(report.left).toMatchObject({ capacity: 2, machines: [] });
  expect(report.left.advice.at(-1)).toMatch(/az vmss scale .* --new-capacity 1$/);
});

test.each(switchTable.skuPatchNeedsFurtherRights)(
  "a login that cannot write VMs tells if growth needs that: %s",
  async (needs) => {
    const switches = { skuPatchNeedsFurtherRights: needs };
    const allowedActions = [...RIGHTS.read, ...RIGHTS.write, ...RIGHTS.subscription];
    const bench = new Bench({ mode: "Flexible" }, { switches, allowedActions });
    const report = await bench.run();
    expect(report.check("skuPatchNeedsFurtherRights").answer).toBe(needs);
    expect([report.broken, trialPassed(report)]).toEqual([[], !needs]);
    bench.expectAsFound();

    const asOwner = await passingTrial(new Bench({ mode: "Flexible" }, { switches }));
    expect(asOwner.check("skuPatchNeedsFurtherRights").outcome).toBe("skipped");
  },
);

test("a login that may not read status URLs gets a trial by reads, without the operations' times", async () => {
  const report = await passingTrial(new Bench({}, { allowedActions: [...RIGHTS.read, ...RIGHTS.write] }));
  expect(report.held).toEqual(expect.arrayContaining(["growth", "parking", "starting", "deleting"]));
  expect([report.check("statusUrls").outcome, report.check("readLag").outcome]).toEqual(["skipped", "skipped"]);
  expect(report.measurements).toMatchObject({ create: null, start: null, readLag: null });
  expect(report.measurements.graphLag.atMostSeconds).toBeLessThanOrEqual(40);
});

test.each(switchTable.protectedMemberListedBare)("a protected member's entry is seen to be bare: %s", async (bare) => {
  const setup = { mode: "Flexible", machines: [{ protection: "scaleIn" }] };
  const report = await passingTrial(new Bench(setup, { switches: { protectedMemberListedBare: bare } }));
  expect([report.check("protectedMemberListedBare").answer, report.check("bareMemberList").answer]).toEqual([
    bare,
    true,
  ]);
});

test("a member list with properties is told from a bare one", async () => {
  const bench = new Bench({ mode: "Flexible" });
  bench.wrap = (request, next) => {
    const reply = next(request);
    if (request.path.endsWith("/trial/virtualMachines")) for (const entry of reply.body.value) entry.properties = {};
    return reply;
  };
  const report = await passingTrial(bench);
  expect(report.check("bareMemberList").answer).toBe(false);
  expect(report.check("protectedMemberListedBare").outcome).toBe("skipped");
});

test("an instance mix can be tried", async () => {
  await passingTrial(new Bench({ mode: "Flexible", vmSizes: ["Standard_D4s_v5", "Standard_D8s_v5"] }));
});

test("what a trial did not meet has no answer", async () => {
  const report = await passingTrial(new Bench());
  const unmet = [
    "quotaFails",
    "quotaCode",
    "failedCreateLeaves",
    "throttleBodyWrapped",
    "ephemeralRefusalCode",
    "flexibleBatchPark",
    "bareMemberList",
  ];
  for (const name of unmet)
    expect(report.check(name)).toEqual({ name, outcome: "skipped", detail: expect.any(String) });
});

test("writes that end too soon to overlap answer nothing about overlapping", async () => {
  const bench = new Bench({}, { switches: { overlappingWrite: "conflicts" } });
  bench.wrap = (request, next) => {
    if (request.path.endsWith("/start")) bench.now += MINUTE;
    return next(request);
  };
  expect((await passingTrial(bench)).check("overlappingWrite").outcome).toBe("skipped");
});

test("an overprovisioning set's spares are left to Azure", async () => {
  const bench = new Bench({ overprovision: true });
  await passingTrial(bench);
  expect(bench.azure.audit.writes().flatMap(({ hit }) => hit.filter((each) => each.overprovisioned))).toEqual([]);
});

test("the manual names every check", () => {
  const names = Object.keys({ ...ASSUMPTIONS, ...QUESTIONS });
  expect(names.filter((name) => !read("docs/verify.md").includes(`\`${name}\``))).toEqual([]);
});
