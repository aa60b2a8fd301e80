// Resuming offers only choices that do what they say, and does what was shown.
import { describe, expect, test } from "vitest";
import { comeToRest, confirmAndCompare, saidBy, watchAzure } from "./audit.ts";
import { chromiumPath, sayChromiumIsMissing } from "./chromium.ts";
import {
  button,
  dialogOf,
  eventually,
  inspect,
  lasting,
  nodePool,
  pool,
  refused,
  type Stage,
  see,
  useStage,
} from "./stage.ts";

const KEEP = "Keep what runs now";

/** Someone else grows a suspended pool, and poolkeeper sees it. */
async function grow({ azure, statusOf }: Stage, name, running) {
  azure.others.resize(name, running);
  await eventually(async () => expect((await statusOf(name)).counts.running).toBe(running));
}

if (!chromiumPath) sayChromiumIsMissing();
else {
  describe("resuming in a small fleet", () => {
    const autoscaled = { scaleDownMode: "Deallocate", kubernetes: { autoscale: true, unneededTime: "1s" } };
    const stage = useStage([
      nodePool("idle", { running: 2 }, { ...autoscaled, capacity: { min: 0, max: 9, desired: 2 } }),
      pool("overgrown", { running: 2 }, { capacity: { min: 0, max: 4 } }),
      pool("short", { running: 3, parked: 1 }, { scaleDownMode: "Deallocate", parked: { min: 1 }, warmUp: "1s" }),
      pool("grown", { running: 2 }),
      pool("evicted", { running: 4, spot: "Delete" }),
      pool("scheduled", { running: 5 }, { capacity: { min: 0, max: 9, desired: 1 }, schedules: [lasting({ min: 5 })] }),
      pool("refused", { running: 0 }, { fallbackTo: "carrying" }),
      pool("carrying", { running: 0 }),
    ]);
    const { visitPool, visitFleet, statusOf } = stage;
    const post = (path) => stage.client.call("POST", path, { body: {} });
    const scale = (name, count) => stage.client.call("PUT", `pools/${name}/desired`, { body: { count } });

    test.concurrent("an autoscaled pool is not offered a choice that would park its nodes all the same", async (context) => {
      await post("pools/idle/suspend");
      await scale("idle", 0);
      const page = await visitPool(context, "idle");
      await button(page, "Resume").click();
      await see(dialogOf(page), "is not offered, since it would keep none of these machines.");
      context.expect(await page.getByLabel(KEEP).count()).toBe(0);
      await inspect(page, "dialog-resume-autoscaled");
      context.expect(await confirmAndCompare(stage, page, "Resume", ["idle"])).toEqual({ idle: { park: 2 } });
    });

    test.concurrent("keeping what runs says what is still deleted above the maximum", async (context) => {
      await post("pools/overgrown/suspend");
      await grow(stage, "overgrown", 6);
      const page = await visitPool(context, "overgrown");
      await button(page, "Resume").click();
      await see(dialogOf(page), "poolkeeper will still delete 2 machines.");
      await see(dialogOf(page), "Changes no desired count. poolkeeper will delete 4 machines.");
      await inspect(page, "dialog-resume-above-maximum");
      const said = await confirmAndCompare(stage, page, "Resume", ["overgrown"]);
      context.expect([said, (await statusOf("overgrown")).desired]).toEqual([{ overgrown: { delete: 2 } }, 4]);
    });

    test.concurrent("a pool that is short is not offered a choice that would only lower its count", async (context) => {
      const { azure } = stage;
      await post("pools/short/suspend");
      azure.others.delete(azure.machine("short", "short_0"));
      await eventually(async () => expect((await statusOf("short")).instances).toHaveLength(3));
      // The outcome is unknown until the capacity has followed the delete.
      await eventually(() => post("previews/pools/short/resume"), 1000);
      const page = await visitPool(context, "short");
      await button(page, "Resume").click();
      await saidBy(page);
      context.expect(await page.getByLabel(KEEP).count()).toBe(0);
      context
        .expect(await confirmAndCompare(stage, page, "Resume", ["short"]))
        .toEqual({ short: { start: 1, create: 1, park: 1 } });
    });

    test("Resume all keeps what runs only where machines would go, and rewrites no other pool", async (context) => {
      const { azure } = stage;
      azure.faults.aim("createAllocationFails", { target: "refused", times: Infinity });
      await scale("refused", 2);
      await eventually(() => expect(azure.machines("carrying").running).toBe(2));
      await comeToRest(stage, ["refused", "carrying"]);
      await post("suspend");
      for (const machine of azure.machines("evicted").all.slice(2)) azure.others.evict(machine);
      await eventually(async () => expect((await statusOf("evicted")).instances).toHaveLength(2));
      await grow(stage, "grown", 4);
      await eventually(() => post("previews/resume"), 1000);

      const page = await visitFleet(context);
      await button(page, "Resume all").click();
      await page.getByLabel(KEEP).waitFor();
      await inspect(page, "dialog-resume-all");
      const names = ["grown", "evicted", "scheduled", "carrying"];
      // Azure goes on refusing one pool, so its calls are not compared.
      const said = await confirmAndCompare(stage, page, "Resume", names);
      expect(said).toEqual({ evicted: { create: 2 }, refused: { create: 2 } });
      const desired = await Promise.all(names.map(async (name) => (await statusOf(name)).desired));
      expect(desired).toEqual([4, 4, 1, 0]);
    });
  });

  describe("resuming more pools than are read afresh", () => {
    const names = Array.from({ length: 27 }, (_, index) => `team-${index}`);
    const stage = useStage(names.map((name) => pool(name, { running: 1 })));

    test("Resume all lists what it would delete, and going ahead takes no machine that came later", async (context) => {
      await stage.client.call("POST", "suspend", { body: {} });
      await grow(stage, "team-26", 3);
      stage.azure.faults.aim("serverError", { target: "team-9", method: "GET", times: Infinity });
      const page = await stage.visitFleet(context, { expected: refused(409) });
      await button(page, "Resume all").click();
      await page.getByRole("radio", { name: /^Go ahead/ }).check();
      expect(await saidBy(page)).toEqual({ "team-26": { delete: 2 } });
      const listed = await dialogOf(page).textContent();
      expect(names.filter((name) => !listed.includes(name))).toEqual([]);
      await see(dialogOf(page), "Not read just now: 1 pool");
      await inspect(page, "dialog-resume-all-large");

      await grow(stage, "team-3", 2);
      const asked = watchAzure(stage, names);
      await button(dialogOf(page), "Resume").click();
      await see(dialogOf(page), "Before, poolkeeper would delete 2 machines.");
      await inspect(page, "dialog-resume-all-changed");
      expect([asked(), (await stage.pools()).filter(({ status }) => !status.suspended)]).toEqual([{}, []]);

      const said = await confirmAndCompare(stage, page, "Resume", names);
      expect(said).toEqual({ "team-26": { delete: 2 }, "team-3": { delete: 1 } });
    });
  });
}
