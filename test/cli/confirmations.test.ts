// What a command says before it acts, against what the sandbox then does.
import { describe, expect, test } from "vitest";
import { autoscaled, kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { MINUTE, World, world } from "../support/world.ts";
import { operatorOf } from "./operator.ts";

const deleting = { scaleDownMode: "Delete" };
const keepingThree = {
  schedules: [{ name: "day", days: ["Mon"], from: "00:00", to: "23:00", timeZone: "UTC", min: 3 }],
};
const NOTHING = "No machine is started, created, parked or deleted.";

async function operating(setup, app) {
  const w = await world(setup);
  await w.settle();
  const machines = async () => {
    await w.advance(20 * MINUTE);
    return w.azure.machines("runners");
  };
  return { ...w, ...(await operatorOf(w, app)), machines };
}

describe("scale", () => {
  test("counts each machine once past parked.max, and does nothing after a no", async () => {
    const { type, machines, azure } = await operating({ running: 5, spec: { parked: { max: 2 } } });
    expect((await type("scale runners 0", "n")).code).toBe(1);
    await machines();
    expect(azure.audit.writes()).toEqual([]);

    const { code, questions } = await type("scale runners 0", "y");
    expect([code, questions]).toEqual([0, [expect.stringContaining("will park 2 machines and delete 3.")]]);
    expect(await machines()).toMatchObject({ running: 0, parked: 2, everDeleted: 3 });
  });

  test("includes the warm pool's refill", async () => {
    const { type, machines } = await operating({ running: 1, parked: 2, spec: { parked: { min: 2 } } });
    expect((await type("scale runners 3", "y")).stderr).toContain("will start 2 machines, create 2 and park 2.");
    expect(await machines()).toMatchObject({ running: 3, parked: 2, everCreated: 2 });
  });

  test("shows growth on a terminal without asking", async () => {
    const { type, machines } = await operating({ running: 1 });
    const shown = expect.stringContaining("goes from 1 to 3. poolkeeper will create 2 machines.");
    expect(await type("scale runners 3")).toMatchObject({ code: 0, questions: [], stderr: shown });
    expect(await machines()).toMatchObject({ running: 3, everCreated: 2 });
  });

  test("to 0 threatens nothing that a schedule keeps, also in a script", async () => {
    const { run, machines } = await operating({ running: 3, spec: { ...deleting, ...keepingThree } });
    expect(await run("scale runners 0")).toMatchObject({ code: 0, stderr: expect.stringContaining(NOTHING) });
    expect(await machines()).toMatchObject({ running: 3, everDeleted: 0 });
  });

  test("to 0 threatens no node that pods keep", async () => {
    const { world: w, cluster, pool, advance } = await kubeWorld({ running: 2, spec: autoscaled({}, deleting) });
    for (const [i, node] of pool.nodes.entries()) cluster.run({ name: `job${i}`, protected: true, cores: 0.5 }, node);
    await advance(MINUTE);
    const { run } = await operatorOf(w);
    expect(await run("scale work 0")).toMatchObject({ code: 0, stderr: expect.stringContaining(NOTHING) });
    await advance(30 * MINUTE);
    expect(pool.machines()).toMatchObject({ running: 2, everDeleted: 0 });
  });

  test("threatens no node when it raises a floor below what pods keep", async () => {
    const { world: w, cluster, pool, advance } = await kubeWorld({ running: 3, spec: autoscaled({}, deleting) });
    for (const [i, node] of pool.nodes.entries()) cluster.run({ name: `job${i}`, protected: true, cores: 0.5 }, node);
    await pool.scaleTo(0);
    await advance(MINUTE);
    const shown = await (await operatorOf(w)).type("scale work 1");
    expect(shown).toMatchObject({ code: 0, questions: [], stderr: expect.stringContaining(NOTHING) });
    await advance(30 * MINUTE);
    expect(pool.machines()).toMatchObject({ running: 3, everDeleted: 0 });
  });

  test("of a suspended pool still needs --yes in a script, since resuming would delete", async () => {
    const { run, ok, pool } = await operating({ running: 3, spec: deleting });
    await ok("POST", "pools/runners/suspend", {});
    expect(await run("scale runners 1")).toMatchObject({ code: 1, stderr: expect.stringContaining("Suspended") });
    expect((await pool.status()).desired).toBe(3);
  });

  test("shows a colleague's change and asks again, instead of overriding it", async () => {
    const { type, pool, machines } = await operating({ running: 4, spec: deleting });
    const yesTooLate = async () => {
      await pool.scaleTo(6);
      await machines();
      return "y";
    };
    const { code, questions } = await type("scale runners 3", yesTooLate, "n");
    expect(code).toBe(1);
    expect(questions).toEqual([
      expect.stringContaining("from 4 to 3. poolkeeper will delete 1 machine."),
      expect.stringMatching(/has changed.*from 6 to 3\. poolkeeper will delete 3 machines\./s),
    ]);
    expect(await machines()).toMatchObject({ running: 6, everDeleted: 0 });
  });
});

describe("remove and cancel", () => {
  test("parking a machine at parked.max announces the one that is deleted", async () => {
    const { type, machines } = await operating({ running: 2, parked: 1, spec: { parked: { max: 1 } } });
    const { questions } = await type("remove runners 1 --action Deallocate", "y");
    expect(questions).toEqual([expect.stringMatching(/This parks runners_1 .*will park 1 machine and delete 1\./s)]);
    expect(await machines()).toMatchObject({ running: 1, parked: 1, everDeleted: 1 });
  });

  test("a removal that is sent again shows no second drop", async () => {
    const { type, pool, machines } = await operating({ running: 3, spec: deleting });
    await pool.remove(["1"], {}, { "idempotency-key": "k" });
    const { code, questions } = await type("remove runners 1 --idempotency-key k", "y");
    expect([code, questions]).toEqual([0, [expect.stringContaining("The desired count stays 2.")]]);
    expect(await machines()).toMatchObject({ running: 2, everDeleted: 1 });
  });

  test.each([
    [3, "goes from 2 to 3", "Desired count: given back"],
    [2, "stays 2", "Desired count: not given back"],
  ])("cancel under a maximum of %i says that the count %s", async (max, move, outcome) => {
    const { type, run, pool, machines, whileBusy } = await operating({ running: 3 });
    const [{ id }] = (await whileBusy(pool, () => pool.remove(["1"]))).body.removals;
    await whileBusy(pool, () => pool.apply({ capacity: { min: 0, max }, scaleDownMode: "Deallocate" }));
    const { stdout, stderr } = await type(`cancel runners ${id}`, "y");
    expect(stderr).toContain(`The desired count ${move}.`);
    expect(stdout).toContain(outcome);
    expect((await run("history --instance runners_1")).stdout).not.toContain("lowered by");
    expect((await machines()).running).toBe(max);
  });
});

describe("apply", () => {
  async function unmanaged() {
    const w = new World();
    const operator = await operatorOf(w);
    const { id } = w.azure.addScaleSet({ name: "runners", running: 5 });
    const spec = { name: "runners", resourceId: id, capacity: { max: 10, desired: 2 }, ...deleting };
    const deleted = async () => {
      await w.advance(20 * MINUTE);
      return w.azure.machines("runners").everDeleted;
    };
    return { ...w, ...operator, spec, deleted };
  }

  test("of a new pool asks before it deletes what plan said", async () => {
    const { type, run, file, spec, deleted } = await unmanaged();
    expect((await run(`plan -f ${file(spec)}`)).stdout).toMatch(/Until it is at rest: .*will delete 3 machines\./);
    const { code, questions } = await type(`apply -f ${file(spec)}`, "n");
    expect([code, questions, await deleted()]).toEqual([1, [expect.stringContaining("will delete 3 machines.")], 0]);
    await type(`apply -f ${file(spec)}`, "y");
    expect(await deleted()).toBe(3);
  });

  test("of a new pool goes through in a script", async () => {
    const { run, file, spec, deleted } = await unmanaged();
    expect([(await run(`apply -f ${file(spec)}`)).code, await deleted()]).toEqual([0, 3]);
  });

  test("lists the pool that a replacement retires", async () => {
    const { run, type, file, azure, machines } = await operating({ running: 2 });
    const { id } = azure.addScaleSet({ name: "next", running: 0 });
    const path = file({ name: "next", resourceId: id, capacity: { max: 5, desired: 2 }, replaces: "runners" });
    expect((await run(`plan -f ${path}`)).stdout).toMatch(/runners \(not in the file\)\n.*will delete 2 machines/);
    expect((await run(`apply -f ${path}`)).code).toBe(1);
    const { questions } = await type(`apply -f ${path}`, "y");
    expect(questions).toEqual([expect.stringMatching(/"next": .*create 2.*"runners", through .*delete 2 machines/s)]);
    expect([(await machines()).everDeleted, azure.machines("next").running]).toEqual([2, 2]);
  });

  test("asks before it undoes what a colleague changed in a pool that the file left as it was", async () => {
    const { type, file, spec, azure, manage, ok } = await unmanaged();
    const other = await manage(azure.addScaleSet({ name: "other", running: 1 }), { capacity: { max: 5 } });
    const path = file(spec, (await ok("GET", "pools/other")).spec);
    const yesTooLate = () => other.apply({ capacity: { max: 9 } }).then(() => "y");
    const { code, questions, stderr } = await type(`apply -f ${path}`, yesTooLate, "n");
    expect([code, questions[1]]).toEqual([1, expect.stringContaining('Someone changed pool "other"')]);
    expect(stderr).toContain("Already applied: runners.");
    expect((await ok("GET", "pools/other")).spec.capacity.max).toBe(9);
  });
});

describe("a pool that carries another's shortfall", () => {
  async function carrying() {
    const w = await world({ running: 0, spec: deleting });
    const set = w.azure.addScaleSet({ name: "spot", running: 0, spot: "Delete" });
    w.azure.setQuota("spot", 0);
    await w.manage(set, { owner: "ml", capacity: { max: 5, desired: 2 }, fallbackTo: "runners" });
    await w.advance(20 * MINUTE);
    expect(w.azure.machines("runners").running).toBe(2);
    return { ...w, ...(await operatorOf(w)) };
  }

  test("grows by what scale says", async () => {
    const { type, azure, advance } = await carrying();
    expect((await type("scale runners 1")).stderr).toContain(
      "target goes from 2 to 3. poolkeeper will create 1 machine.",
    );
    await advance(10 * MINUTE);
    expect(azure.machines("runners")).toMatchObject({ running: 3, everDeleted: 0 });
  });

  test("is listed when the other is forgotten or pruned", async () => {
    const { type, run, file, azure, advance } = await carrying();
    const relief = /"runners", through the change to "spot": .*will delete 2 machines/;
    expect((await run(`plan -f ${file()} --prune ml`)).stdout).toMatch(relief);
    expect((await type("forget spot", "y")).questions).toEqual([expect.stringMatching(relief)]);
    await advance(30 * MINUTE);
    expect(azure.machines("runners").everDeleted).toBe(2);
  });
});

describe("resume", () => {
  async function grownWhileSuspended(app) {
    const w = await operating({ running: 2, spec: deleting }, app);
    await w.ok("POST", "suspend", {});
    w.azure.others.resize("runners", 4);
    await w.machines();
    return w;
  }

  test.each(["runners", "--all"])("%s removes no machine that came after the list was shown", async (which) => {
    const { type, run, azure, machines } = await grownWhileSuspended();
    expect((await run("get")).stdout).toContain("runners: Resuming would delete 2 machines.");
    const yesTooLate = async () => {
      azure.others.resize("runners", 5);
      await machines();
      return "y";
    };
    const { code, questions } = await type(`resume ${which}`, yesTooLate, "n");
    expect([code, ...questions.map((shown) => shown.match(/delete \d/)[0])]).toEqual([1, "delete 2", "delete 3"]);
    expect(await machines()).toMatchObject({ running: 5, everDeleted: 0 });
  });

  test("in a script shows what would go and refuses, and --adopt keeps it", async () => {
    const { run, machines } = await grownWhileSuspended();
    expect(await run("resume --all")).toMatchObject({ code: 1, stderr: expect.stringMatching(/delete 2.*--yes/s) });
    expect((await run("resume --all --adopt")).code).toBe(0);
    expect(await machines()).toMatchObject({ running: 4, everDeleted: 0 });
  });

  test("--adopt says what it cannot keep; a terminal is asked, and a script goes on", async () => {
    const { type, run, pool, machines } = await grownWhileSuspended();
    await pool.apply({ capacity: { min: 0, max: 3 }, ...deleting });
    const loss = expect.stringMatching(/will delete 1 machine\..*NotAdopted/s);
    expect(await type("resume --all --adopt", "n")).toMatchObject({ code: 1, questions: [loss] });
    expect((await machines()).everDeleted).toBe(0);
    expect(await run("resume --all --adopt")).toMatchObject({ code: 0, stderr: loss });
    expect(await machines()).toMatchObject({ running: 3, everDeleted: 1 });
  });

  test("of more than 25 pools asks before it deletes, and --adopt rewrites only the pool that would shrink", async () => {
    const w = new World();
    const names = Array.from({ length: 26 }, (_, i) => `p${i}`);
    for (const name of names) await w.manage(w.azure.addScaleSet({ name, running: 2 }), { capacity: { max: 5 } });
    await w.settle();
    await w.ok("POST", "suspend", {});
    w.azure.others.resize("p7", 4);
    w.azure.others.delete(w.azure.machine("p8", "0"));
    await w.advance(10 * MINUTE);
    const { type, run } = await operatorOf(w);
    const refillBuckets = () => w.advance(5 * MINUTE);
    expect((await run("resume --all")).code).toBe(1);
    await refillBuckets();
    const { questions } = await type("resume --all", "n");
    expect(questions).toEqual([expect.stringMatching(/"p7": .*will delete 2 machines/)]);
    expect(questions[0].match(/^Pool "/gm)).toHaveLength(26);

    await refillBuckets();
    expect(await type("resume --all --adopt")).toMatchObject({ code: 0, questions: [] });
    await w.advance(10 * MINUTE);
    expect(["p7", "p8"].map((name) => w.azure.machines(name).running)).toEqual([4, 2]);
  });

  test("--adopt on an autoscaled pool says that it cannot keep the idle nodes", async () => {
    const { world: w, pool, advance } = await kubeWorld({ running: 2, spec: autoscaled() });
    await w.ok("POST", "pools/work/suspend", {});
    await advance(20 * MINUTE);
    const { questions } = await (await operatorOf(w)).type("resume work --adopt", "y");
    expect(questions).toEqual([expect.stringMatching(/will park 2 machines.*NotAdopted/s)]);
    await advance(30 * MINUTE);
    expect(pool.machines().parked).toBe(2);
  });

  test("asks with the refusal of an app that has no previews", async () => {
    const { type, machines } = await grownWhileSuspended({ olderApp: true });
    const { code, questions } = await type("resume --all", "y");
    expect([code, questions]).toEqual([0, [expect.stringContaining('2 from "runners"')]]);
    expect((await machines()).everDeleted).toBe(2);
  });
});

describe.each([
  ["Azure cannot be read", false],
  ["the app has no previews", true],
])("when %s", (_, olderApp) => {
  async function withoutPreviews(spec) {
    const w = await operating({ running: 3, spec }, { olderApp });
    if (!olderApp) w.azure.faults.aim("serverError", { times: Infinity });
    const machines = () => {
      w.azure.faults.clear();
      return w.machines();
    };
    return { ...w, machines };
  }

  test("a terminal is told that the outcome is unknown, and is asked", async () => {
    const { type, machines } = await withoutPreviews();
    const { code, questions } = await type("scale runners 1", "y");
    expect([code, questions]).toEqual([0, [expect.stringContaining('does to pool "runners" is unknown.')]]);
    expect(questions[0]).not.toContain(NOTHING);
    expect(await machines()).toMatchObject({ running: 1, parked: 2 });
  });

  test("a script may park as ever", async () => {
    const { run, machines } = await withoutPreviews();
    expect((await run("scale runners 1")).code).toBe(0);
    expect(await machines()).toMatchObject({ running: 1, parked: 2 });
  });

  test("a script needs --yes to delete, and that is enough", async () => {
    const { run, pool, machines } = await withoutPreviews(deleting);
    expect([(await run("scale runners 1")).code, (await pool.status()).desired]).toEqual([1, 3]);
    expect((await run("scale runners 1 --yes")).code).toBe(0);
    expect((await machines()).everDeleted).toBe(2);
  });
});
