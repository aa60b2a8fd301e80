// Each assumption is broken in turn, by a fault of the sandbox or by changing what passes between it and the adapters.
import { describe, expect, test } from "vitest";
import { ASSUMPTIONS } from "../../src/cli/verify/findings.ts";
import { trialPassed } from "../../src/cli/verify/trial.ts";
import { MINUTE } from "../support/world.ts";
import { Bench, MODES } from "./bench.ts";

const isSet = ({ path }) => path.endsWith("/virtualMachineScaleSets/trial");

function editRequests(bench, edit) {
  bench.wrap = (request, next) => {
    edit(request);
    return next(request);
  };
}

function editReplies(bench, edit) {
  bench.wrap = (request, next) => {
    const reply = next(request);
    if (reply.status < 300) edit(reply, request);
    return reply;
  };
}

/** Azure reports success for the first call of this kind, and has done nothing. */
function pretend(bench, action) {
  let calls = 0;
  const handle = `${bench.azure.origin}/subscriptions/0/providers/Microsoft.Compute/locations/x/operations/pretended`;
  bench.wrap = (request, next) => {
    if (request.path.endsWith("/pretended")) return { status: 200, body: { status: "Succeeded" } };
    const isHit = request.path.endsWith(`/${action}`) && calls++ === 0;
    return isHit ? { status: 202, headers: { "azure-asyncoperation": handle } } : next(request);
  };
}

const BREAKS = {
  growth: (bench) => bench.azure.faults.aim("missingPowerState", { times: Infinity }),
  etagChanges: (bench) => {
    bench.wrap = (request, next) => {
      const reply = next({ ...request, headers: { ...request.headers, "if-match": "*" } });
      if (isSet(request)) reply.body.etag = '"1"';
      return reply;
    };
  },
  staleIfMatch: (bench) => editRequests(bench, ({ headers }) => delete headers["if-match"]),
  newMachinesCurrent: (bench) =>
    editReplies(bench, ({ body }) => {
      for (const machine of body?.value ?? []) {
        if (machine.tags) machine.tags.VirtualMachineProfileTimeCreated = "1/1/2020 9:00:00 AM +00:00";
        else if (machine.properties) machine.properties.latestModelApplied = false;
      }
    }),
  memberDetails: (bench) =>
    editReplies(bench, ({ body }, { path }) => path.includes("/trial/virtualMachines/") && delete body.properties),
  parking: (bench) => pretend(bench, "deallocate"),
  parkedInCapacity: (bench) =>
    editReplies(bench, ({ body }, request) => {
      const isDeleting = bench.azure.audit.callCounts["scaleSet.deleteInstances"];
      if (isSet(request) && !isDeleting) body.sku.capacity -= bench.machines().parked;
    }),
  starting: (bench) => bench.azure.faults.aim("startFails"),
  deleting: (bench) => pretend(bench, "delete"),
  deleteLowersCapacity: (bench) =>
    editReplies(bench, ({ body }, request) => {
      const { everDeleted, total } = bench.machines();
      if (isSet(request) && total === 2) body.sku.capacity += everDeleted;
    }),
  onlyNamedMachines: (bench) =>
    editRequests(bench, ({ path }) => {
      const added = bench.machines().all.filter(({ vmId }) => vmId !== bench.firstMachines[0].vmId);
      if (path.endsWith("/deallocate")) for (const machine of added) bench.azure.others.deallocate(machine);
    }),
  uniqueVmIds: (bench) =>
    editReplies(bench, ({ body }) => {
      for (const { instanceId, properties } of body?.value ?? []) properties.vmId = `vm-${instanceId}`;
    }),
  statusUrls: (bench) => bench.azure.faults.aim("operationVanishes"),
  readLag: (bench) => {
    bench.azure.world.timings.maxReadLagMs = 3 * MINUTE;
    bench.after("scaleSet.update", () => bench.azure.faults.aim("laggingRead", { times: 70, forMs: 3 * MINUTE }));
  },
  resourceGraph: (bench) => {
    bench.azure.graph.lagMs = Infinity;
  },
};

const ONLY_IN = { uniqueVmIds: "Uniform", memberDetails: "Flexible" };

test("every assumption has a way to break it", () => {
  expect(Object.keys(BREAKS).sort()).toEqual(Object.keys(ASSUMPTIONS).sort());
});

describe.each(MODES)("on a %s set", (mode) => {
  const names = Object.keys(BREAKS).filter((name) => (ONLY_IN[name] ?? mode) === mode);
  test.each(names)("%s is reported as broken, and nothing else", async (name) => {
    const bench = new Bench({ mode });
    BREAKS[name](bench);
    const report = await bench.run();
    expect(report).toMatchObject({ broken: [name], left: null });
    expect(trialPassed(report)).toBe(false);
    bench.expectAsFound();
    bench.expectOnlyOwnMachinesTouched();
  });

  test("a delete that takes every machine is broken, and the report names the user's machine that went", async () => {
    const bench = new Bench({ mode });
    editRequests(bench, ({ path, body }) => path.endsWith("/delete") && Object.assign(body, { instanceIds: ["*"] }));
    const report = await bench.run();
    expect(report.broken).toEqual(["onlyNamedMachines"]);
    expect(report.left.advice).toEqual([expect.stringContaining(`${bench.firstMachines[0].name} was in the set`)]);
    expect(bench.azure.audit.callCounts["scaleSet.deleteInstances"]).toBe(1);
  });

  test("after parking has failed, deleting is still tried", async () => {
    const bench = new Bench({ mode });
    BREAKS.parking(bench);
    const report = await bench.run();
    expect([report.check("starting").outcome, report.check("deleting").outcome]).toEqual(["skipped", "held"]);
  });
});

test("a write that is accepted without a status URL is broken, and followed by reads", async () => {
  const bench = new Bench();
  editReplies(bench, ({ headers }, request) => isSet(request) && delete headers["azure-asyncoperation"]);
  const report = await bench.run();
  expect(report).toMatchObject({ broken: ["statusUrls"], problems: [], measurements: { create: null } });
  bench.expectAsFound();
});

test.each([
  [400, "broken"],
  [403, "skipped"],
  [503, "skipped"],
])("Resource Graph answering %i is %s", async (status, outcome) => {
  const bench = new Bench();
  bench.wrap = (request, next) =>
    request.path.includes("ResourceGraph") ? { status, body: { error: { code: "No", message: "No" } } } : next(request);
  const report = await bench.run();
  expect(report.check("resourceGraph").outcome).toBe(outcome);
  expect(report.measurements.graphLag).toBeNull();
  expect(bench.said[0]).toContain("autoscale setting scales the set is unknown");
  bench.expectAsFound();
});
