import { describe, expect, test } from "vitest";
import { aksChoice } from "../../src/plan/removal/guards/aks-choice.ts";
import { aksCount } from "../../src/plan/removal/guards/aks-count.ts";
import { budget } from "../../src/plan/removal/guards/budget.ts";
import { checkIn } from "../../src/plan/removal/guards/check-in.ts";
import { checkInKey } from "../../src/plan/removal/guards/check-in-key.ts";
import { doubt } from "../../src/plan/removal/guards/doubt.ts";
import { drain } from "../../src/plan/removal/guards/drain.ts";
import { memberRead } from "../../src/plan/removal/guards/member-read.ts";
import { minimum } from "../../src/plan/removal/guards/minimum.ts";
import { parking } from "../../src/plan/removal/guards/parking.ts";
import { pipelineAgent } from "../../src/plan/removal/guards/pipeline-agent.ts";
import { previewed } from "../../src/plan/removal/guards/previewed.ts";
import { protection } from "../../src/plan/removal/guards/protection.ts";
import { replacement } from "../../src/plan/removal/guards/replacement.ts";
import { retry } from "../../src/plan/removal/guards/retry.ts";
import { upgrade } from "../../src/plan/removal/guards/upgrade.ts";
import { cordonTaint } from "../../src/sandbox/kubernetes/manifests.ts";
import { kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { HOUR, MINUTE, SECOND, world } from "../support/world.ts";
import { situationOf } from "./situation.ts";

const CHECKPOINTS = ["asked", "chosen", "sending"];

/** Gives a function that shows the guard some machines, and says which passed and why the others did not. */
async function guarding(guard, made, name = "runners") {
  const { facts, goal, removals } = await situationOf(made, name);
  return (when, ids, terms = {}) => {
    const { value, held, drains = [] } = guard(facts, removals(ids, terms), { when, target: goal.target });
    const calls = drains.flatMap(({ actions }) => actions.map(({ kind }) => kind));
    return [value.map(({ machine }) => machine.id), ...held.map(({ reason }) => reason), ...calls];
  };
}

describe("protection", () => {
  test.each(CHECKPOINTS)("holds a protected machine when it is %s, unless a user overrides that", async (when) => {
    const made = await world({ running: 2 });
    made.azure.others.protect(made.azure.machine(made.pool, "1"), "scaleIn");
    const check = await guarding(protection, made);
    expect(check(when, ["0", "1"])).toEqual([["0"], "InstanceProtected"]);
    expect(check(when, ["1"], { ignoreProtection: true })).toEqual([["1"]]);
  });
});

describe("memberRead", () => {
  test("holds the call for a Flexible machine that was not read, unless a user overrides protection", async () => {
    const made = await world({ mode: "Flexible", running: 1 });
    const check = await guarding(memberRead, made);
    const ids = (await made.pool.status()).instances.map(({ id }) => id);
    expect(check("chosen", ids)).toEqual([ids]);
    expect(check("sending", ids)).toEqual([[], "OperationInProgress"]);
    expect(check("sending", ids, { ignoreProtection: true })).toEqual([ids]);
  });

  test("holds nothing of a Uniform set, whose list shows protection", async () => {
    expect((await guarding(memberRead, await world({ running: 1 })))("sending", ["0"])).toEqual([["0"]]);
  });
});

describe("aksChoice", () => {
  test("holds a lower count while any node has a pod that must stay, and no removal that names its machine", async () => {
    const { world: made, cluster, pool } = await kubeWorld({ aks: true, running: 2 });
    const check = async (standsForAny) => {
      await made.advance(MINUTE);
      const { facts, removals } = await situationOf(made, "work");
      const proposed = removals(["0"]).map((removal) => ({ ...removal, standsForAny }));
      const { value, held } = aksChoice(facts, proposed, { when: "chosen" });
      return [value.length, ...held.map(({ reason }) => reason)];
    };
    expect(await check(true)).toEqual([1]);
    cluster.run({ name: "job", protected: true }, pool.nodes[1]);
    expect(await check(true)).toEqual([0, "DrainBlocked"]);
    expect(await check(false)).toEqual([1]);
  });
});

describe("aksCount", () => {
  test("holds the delete of a node that AKS counts, while its count is below the nodes", async () => {
    const properties = { scaleDownMode: "Deallocate" };
    const spec = { suspended: true };
    const { world: made, azure } = await kubeWorld({ aks: true, running: 1, parked: 1, properties, spec });
    const deleting = { action: "Delete" };
    expect((await guarding(aksCount, made, "work"))("sending", ["0"], deleting)).toEqual([["0"]]);
    azure.others.resize("work", 3);
    await made.advance(5 * MINUTE);
    const check = await guarding(aksCount, made, "work");
    expect(check("sending", ["0", "1"], deleting)).toEqual([["1"], "OperationInProgress"]);
    expect(check("sending", ["0"])).toEqual([["0"]]);
    expect(check("asked", ["0"], deleting)).toEqual([["0"]]);
  });
});

describe("upgrade", () => {
  test.each(CHECKPOINTS)("holds every machine when it is %s, until the upgrade ends", async (when) => {
    const made = await world({ running: 2 });
    made.azure.others.startRollingUpgrade(made.scaleSet, 5 * MINUTE);
    expect((await guarding(upgrade, made))(when, ["0", "1"])).toEqual([[], "UpgradeInProgress"]);
    await made.advance(6 * MINUTE);
    expect((await guarding(upgrade, made))(when, ["0", "1"])).toEqual([["0", "1"]]);
  });
});

describe("parking", () => {
  test("holds the parking of a machine with an ephemeral disk, and not its deletion", async () => {
    const check = await guarding(parking, await world({ running: 1, ephemeral: true }));
    expect(CHECKPOINTS.map((when) => check(when, ["0"]))).toEqual([[[], "EphemeralDisk"], [[]], [[], "EphemeralDisk"]]);
    expect(check("sending", ["0"], { action: "Delete" })).toEqual([["0"]]);
  });
});

describe("retry", () => {
  test("holds a removal for as long as its backoff runs", async () => {
    const made = await world({ running: 1 });
    const check = await guarding(retry, made);
    const failed = (until) => ({
      retry: { attempts: 1, until, failure: { kind: "conflict", code: "Busy", message: "" } },
    });
    expect(check("sending", ["0"], failed(made.now + 1))).toEqual([[], "WriteFailed"]);
    expect(check("sending", ["0"], failed(made.now))).toEqual([["0"]]);
  });
});

describe("budget", () => {
  test("lets maxRemovalsPerHour automatic removals through, less those of the last hour, and any that a user asks for", async () => {
    const made = await world({ running: 5, spec: { maxRemovalsPerHour: 2 } });
    await made.pool.scaleTo(4);
    await made.settle();
    const check = await guarding(budget, made);
    expect(check("chosen", ["0", "1", "2"])).toEqual([["0"], "RemovalRateLimited"]);
    expect(check("sending", ["0", "1", "2"])).toEqual([["0"], "RemovalRateLimited"]);
    expect(check("asked", ["0", "1", "2"], { cause: "request" })).toEqual([["0", "1", "2"]]);
    await made.advance(HOUR);
    expect((await guarding(budget, made))("chosen", ["0", "1", "2"])).toEqual([["0", "1"], "RemovalRateLimited"]);
  });

  test("lets repair take a fifth of the pool at a time", async () => {
    const check = await guarding(budget, await world({ running: 10 }));
    expect(check("chosen", ["0", "1", "2"], { cause: "repair" })).toEqual([["0", "1"], "RepairLimited"]);
  });
});

describe("previewed", () => {
  test("lets through what a token's preview showed, parks in place of deletes, and any that a user asks for", async () => {
    const { facts, removals } = await situationOf(await world({ running: 4 }));
    const limited = { ...facts, pacing: { ...facts.pacing, previewLimit: { left: { park: 1, delete: 1 } } } };
    const passed = (when, terms) => previewed(limited, removals(["0", "1", "2"], terms), { when }).value.length;
    expect(CHECKPOINTS.map((when) => passed(when, {}))).toEqual([3, 2, 2]);
    expect(passed("chosen", { action: "Delete" })).toBe(1);
    expect(passed("sending", { cause: "request" })).toBe(3);
  });
});

describe("minimum", () => {
  test("refuses a request whole, sends what the minimum allows, and lets a replacement through", async () => {
    const check = await guarding(minimum, await world({ running: 3, spec: { capacity: { min: 2 } } }));
    expect(check("asked", ["0", "1"])).toEqual([[], "BelowMinimum"]);
    expect(check("asked", ["0"])).toEqual([["0"]]);
    expect(check("asked", ["0", "1"], { keepDesired: true })).toEqual([["0", "1"]]);
    expect(check("chosen", ["0", "1"])).toEqual([["0", "1"]]);
  });

  test("holds a stored removal once another machine is lost", async () => {
    const made = await world({ running: 3, spec: { capacity: { min: 2 } } });
    await made.whileBusy(made.pool, () => made.pool.remove(["0"]));
    expect((await guarding(minimum, made))("sending", ["0"])).toEqual([["0"]]);
    made.azure.others.deallocate(made.azure.machine(made.pool, "1"));
    expect((await guarding(minimum, made))("sending", ["0"])).toEqual([[], "BelowMinimum"]);
  });

  test("keeps a machine that is starting before one that may never have worked", async () => {
    const made = await world({ running: 2 });
    made.azure.faults.aim("missingInstanceView", { target: "runners_3", times: Infinity });
    await made.pool.scaleTo(4);
    await made.pool.reconcile();
    await made.whileBusy(made.pool, async () => {
      await made.pool.remove(["2", "3"]);
      await made.pool.apply({ capacity: { min: 3 } });
    });
    const check = await guarding(minimum, made);
    expect(check("sending", ["2", "3"])).toEqual([["3"], "BelowMinimum"]);
  });
});

describe("doubt", () => {
  test("holds the call for a machine that a listing lacked, until it has been listed for two minutes", async () => {
    const made = await world({ running: 2 });
    made.azure.faults.aim("shortListing", { instanceIds: ["1"], forMs: SECOND });
    await made.pool.reconcile();
    await made.advance(2 * SECOND);
    const check = await guarding(doubt, made);
    expect(check("asked", ["0", "1"])).toEqual([["0", "1"]]);
    expect(check("sending", ["0", "1"])).toEqual([["0"], "OperationInProgress"]);
    for (let reads = 0; reads < 5; reads++) {
      await made.advance(30 * SECOND);
      await made.pool.reconcile();
    }
    expect((await guarding(doubt, made))("sending", ["0", "1"])).toEqual([["0", "1"]]);
  });

  test("holds the parking of a machine whose start got no answer", async () => {
    const made = await world({ running: 1, parked: 1 });
    made.azure.faults.aim("errorAfterWrite", { method: "POST" });
    await made.pool.scaleTo(2);
    await made.advance(0);
    const check = await guarding(doubt, made);
    expect(check("sending", ["0", "1"])).toEqual([["0"], "OperationInProgress"]);
    expect(check("sending", ["1"], { action: "Delete" })).toEqual([["1"]]);
  });

  test("lets scale-in choose nothing while Azure may take spare machines away itself", async () => {
    const made = await world({ running: 2, overprovision: true });
    await made.pool.scaleTo(3);
    await made.advance(0);
    expect((await guarding(doubt, made))("chosen", ["0"])).toEqual([[], "OperationInProgress"]);
  });
});

describe("drain", () => {
  test("evicts no pod that came back long after the Node's mark, even if the record dates the cordon later", async () => {
    const { world: made, cluster, pool, advance } = await kubeWorld({ running: 2 });
    cluster.run({ name: "anchor", cores: 2.5 }, pool.nodes[0]);
    cluster.run({ name: "job", protected: true }, pool.nodes[1]);
    await pool.remove([pool.nodes[1]]);
    await advance(10 * MINUTE);
    cluster.delete("job");
    cluster.run({ name: "prober", kind: "Deployment", tolerates: [cordonTaint] }, pool.nodes[1]);
    await advance(10 * MINUTE);
    const { facts, removals } = await situationOf(made, "work");
    const redated = removals(["1"]).map(({ machine, entry }) => ({
      entry,
      machine: { ...machine, cordonedAt: facts.now - MINUTE },
    }));
    expect(drain(facts, redated, { when: "sending" })).toMatchObject({
      held: [{ reason: "DrainBlocked" }],
      drains: [{ actions: [] }],
    });
  });

  test("cordons a Node, evicts its pod, and lets the machine go once the Node is empty", async () => {
    const { world: made, pool, cluster, advance } = await kubeWorld({ running: 2 });
    cluster.run({ name: "web", kind: "Deployment", replicas: 1 }, pool.nodes[0]);
    await advance(MINUTE);
    const check = await guarding(drain, made, "work");
    expect(check("chosen", ["0"])).toEqual([["0"]]);
    expect(check("sending", ["0"])).toEqual([[], "mark"]);
    expect(check("sending", ["0"], { skipDrain: true })).toEqual([["0"]]);

    await pool.remove(["0", "1"]);
    await pool.reconcile();
    made.now += 11 * SECOND;
    expect((await guarding(drain, made, "work"))("sending", ["0", "1"])).toEqual([["1"], "Draining", "evict"]);
  });

  test.each(["asked", "sending"])("holds a machine that must be drained and cannot be, when it is %s", async (when) => {
    const check = await guarding(drain, await world({ running: 1, parked: 1 }));
    expect(check(when, ["0", "1"], { mustDrain: true })).toEqual([["1"], "DrainBlocked"]);
  });
});

describe("checkIn", () => {
  test("holds the call for a machine that was told to work or has no agent, unless a user says skipDrain", async () => {
    const made = await world({ running: 3, spec: { checkIn: {} } });
    const say = (id, state) =>
      made.ok("PUT", `pools/runners/machines/${made.azure.machine(made.pool, id).vmId}`, { state, key: id, seq: 1 });
    await made.whileBusy(made.pool, () => Promise.all([say("0", "busy"), say("1", "spent")]));
    const check = await guarding(checkIn, made);
    expect(check("chosen", ["0", "1", "2"])).toEqual([["0", "1", "2"]]);
    expect(check("sending", ["0", "1", "2"])).toEqual([["1"], "MachineSilent", "AwaitingIdle"]);
    expect(check("sending", ["0", "2"], { skipDrain: true })).toEqual([["0", "2"]]);
  });
});

describe("checkInKey", () => {
  test.each(["chosen", "sending"])(
    "keeps a machine for which another key spoke when it is %s, unless it is named",
    async (when) => {
      const made = await world({ running: 2, spec: { checkIn: {} } });
      const url = `pools/runners/machines/${made.azure.machine(made.pool, "0").vmId}`;
      for (const key of ["first", "other"]) await made.api("PUT", url, { state: "drained", key, seq: 1 });
      const check = await guarding(checkInKey, made);
      expect(check(when, ["0", "1"], { cause: "scaleIn" })).toEqual([["1"]]);
      expect(check(when, ["0"], { cause: "request" })).toEqual([["0"]]);
    },
  );
});

describe("pipelineAgent", () => {
  test("holds the call until the agent has been read as disabled and idle for a while, or skipDrain is said", async () => {
    const { facts, goal, removals } = await situationOf(await world({ running: 1 }));
    const check = (agent, { terms = {}, byMachine = new Map(), later = 0, createdAt = 0 } = {}) => {
      const seen = { ...facts, now: facts.now + later, agentView: { source: "pipelines", byMachine } };
      const asked = removals(["0"], terms).map((each) => ({ ...each, machine: { ...each.machine, agent, createdAt } }));
      const { value, held } = pipelineAgent(seen, asked, { when: "sending", target: goal.target });
      return value.length > 0 ? "goes" : held.map(({ reason }) => reason).join();
    };
    expect(check({ state: "busy" })).toBe("AwaitingIdle");
    expect(check({ state: "busy" }, { terms: { skipDrain: true } })).toBe("goes");
    expect(check({ state: "idle" })).toBe("Draining");
    expect(check({ state: "idle", quietSince: facts.readAt })).toBe("Draining");
    expect(check({ state: "idle", quietSince: facts.readAt - 15 * SECOND })).toBe("goes");
    const namesake = { state: "idle", quietSince: facts.readAt - 15 * SECOND };
    expect(check(namesake, { createdAt: facts.now - MINUTE })).toBe("Draining");
    expect(check({ state: "none" })).toBe("Draining");
    expect(check({ state: "none" }, { later: HOUR })).toBe("goes");
    expect(check({ state: "unknown" }, { later: HOUR })).toBe("AgentUnmatched");
    expect(check({ state: "unknown" }, { byMachine: null })).toBe("NotReadAfresh");
  });
});

describe("replacement", () => {
  test("lets only as many outdated machines go as work beyond the target", async () => {
    const made = await world({ running: 3 });
    await made.whileBusy(made.pool, () => made.pool.scaleTo(2));
    const check = await guarding(replacement, made);
    expect(check("sending", ["0", "1"], { cause: "outdated" })).toEqual([["0"], "AwaitingReplacement"]);
    expect(check("chosen", ["0", "1"], { cause: "outdated" })).toEqual([["0", "1"]]);
    expect(check("sending", ["0", "1"])).toEqual([["0", "1"]]);
  });
});
