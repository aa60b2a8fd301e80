import { expect, test } from "vitest";
import { jobAfter } from "../../src/model/github-jobs.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../support/world.ts";
import { loseEveryDelivery, REPOSITORIES } from "./lost-deliveries.ts";
import { type GitHubScene, worldWithGitHub } from "./scene.ts";

const linux = { repository: "acme/shop", labels: ["linux"] };
const ROUND = MINUTE + 10 * SECOND;

async function polledWorld(scene: GitHubScene = {}) {
  const world = worldWithGitHub(scene);
  const pool = await world.addPool("linux", { organization: "Acme", labels: ["linux"] });
  await world.advance(20 * SECOND);
  const unknown = async () => (await pool.status()).held.find(({ reason }) => reason === "DemandUnknown")?.message;
  return Object.assign(world, { pool, unknown });
}

test("with every delivery lost, each job of 100 repositories leads to an ARM call within 5 minutes", async () => {
  const { waits, started, busiestHour, throttled } = await loseEveryDelivery({ spreadMs: 5 * MINUTE, lengthMs: HOUR });
  expect([waits.length, started, throttled]).toEqual([REPOSITORIES, REPOSITORIES, 0]);
  expect(Math.max(...waits)).toBeLessThanOrEqual(300);
  expect(busiestHour).toBeLessThan(1000);
}, 120_000);

test("a job that a run gains is found though the list of runs has not changed, and so is each job's end", async () => {
  const { github, pool, advance } = await polledWorld({ switches: { jobChangesTouchRun: false } });
  const first = github.queueJob(linux);
  await advance(3 * ROUND);
  const second = github.queueJob({ run: first.run, labels: ["linux"] });
  await advance(ROUND);
  expect(await pool.work()).toBe(2);
  for (const job of [first, second]) github.finishJob(job);
  await advance(ROUND);
  expect(await pool.work()).toBe(0);
});

test("at rest, polling is all 304s, also across cold starts", async () => {
  const { github, advance, coldStart } = await polledWorld();
  github.queueJob(linux);
  await advance(2 * ROUND);
  github.calls.length = 0;
  coldStart();
  await advance(5 * MINUTE);
  const reads = github.calls.filter(({ route }) => /actions|repositories/.test(route));
  expect(reads.map(({ status }) => status)).toEqual(Array(5 * (1 + 2 * 2 + 1)).fill(304));
});

test("a row that a late delivery has made wrong is repaired, though the run's ETag still holds", async () => {
  const { github, pool, advance, services, now } = await polledWorld();
  const job = github.queueJob(linux);
  const gated = github.queueJob({ run: job.run, labels: ["linux"], needsApproval: true });
  await advance(2 * ROUND);
  await services.store.jobs.change({ id: gated.id, repository: "acme/shop" }, (row) =>
    jobAfter(row, { ...row, status: "queued", at: now }, "delivery"),
  );
  expect((await services.store.jobs.open("acme")).map(({ status }) => status)).toEqual(["queued", "queued"]);
  await advance(ROUND);
  expect(await pool.work()).toBe(1);
});

test("the job of a run that was deleted stops counting", async () => {
  const { github, pool, advance } = await polledWorld();
  github.queueJob(linux);
  await advance(ROUND);
  expect(await pool.work()).toBe(1);
  github.repository("acme/shop").runs.length = 0;
  await advance(5 * MINUTE + ROUND);
  expect(await pool.work()).toBe(0);
});

test("a run with more jobs than a page holds is counted whole", async () => {
  const { github, pool, advance } = await polledWorld();
  const { run } = github.queueJob(linux);
  for (let i = 0; i < 100; i++) github.queueJob({ run, labels: ["windows"] });
  await advance(ROUND);
  github.queueJob({ run, labels: ["linux"] });
  await advance(ROUND);
  expect(await pool.work()).toBe(2);
});

test("while polling fails the count is partial: deliveries still add to it, and a short fault is not reported", async () => {
  const world = await polledWorld();
  const { github, pool, advance, unknown } = world;
  github.faults.aim("serverError", { times: Infinity });
  await advance(5 * MINUTE);
  expect(await unknown()).toBeUndefined();
  await advance(3 * MINUTE);
  expect(await unknown()).toMatch(/does not shrink. The repositories of acme cannot be read from GitHub. Http50/);
  github.queueJob(linux);
  await advance(2 * SECOND);
  await world.post(world.deliveries[0]);
  await advance(MINUTE);
  expect(world.azure.machines(pool).running).toBe(1);
  github.faults.clear();
  await advance(ROUND);
  expect(await unknown()).toBeUndefined();
});

test("polling leaves the last tenth of the hour's calls to the runners, and goes on at the reset", async () => {
  const { github, acme, pool, advance, services } = await polledWorld();
  github.spendCalls(acme, 4600);
  await advance(ROUND);
  github.calls.length = 0;
  github.queueJob(linux);
  await advance(10 * MINUTE);
  expect(github.calls).toEqual([]);
  expect((await services.github.findRunner("acme", "pk-1")).ok).toBe(true);
  await advance(50 * MINUTE);
  expect(await pool.work()).toBe(1);
});

test("polling waits out a Retry-After, on whichever host", async () => {
  const world = await polledWorld();
  const { github, pool, advance } = world;
  world.watchWork(async () => world.coldStart());
  github.faults.aim("secondaryLimit", { forMs: 3 * MINUTE });
  github.queueJob(linux);
  await advance(3 * MINUTE + ROUND);
  expect(github.calls.filter(({ throttled }) => throttled).length).toBeGreaterThan(0);
  expect(github.calls.filter(({ isEarly }) => isEarly)).toEqual([]);
  expect(await pool.work()).toBe(1);
});

test("a repository that the App may not see holds up only its own pool", async () => {
  const world = worldWithGitHub();
  world.github.repository("acme/site").isInstalled = false;
  const site = await world.addPool("a-site", { repository: "acme/site", labels: ["linux"] });
  const shop = await world.addPool("shop", { repository: "acme/shop", labels: ["linux"] });
  world.github.queueJob(linux);
  await world.advance(ROUND);
  expect(await shop.work()).toBe(1);
  expect(JSON.stringify(await shop.status())).not.toContain("DemandUnknown");
  expect(JSON.stringify(await site.status())).toContain("The GitHub App is not installed on acme/site");
});

test("a preview of new labels counts the stored jobs, and shows the machines that will go", async () => {
  const { github, pool, ok, advance } = await polledWorld();
  for (const label of ["linux", "linux", "linux", "arm"]) github.queueJob({ ...linux, labels: [label] });
  await advance(5 * MINUTE);
  const { spec } = await ok("GET", "pools/linux");
  const demand = { ...spec.demand, github: { organization: "Acme", labels: ["arm"] } };
  const { previews } = await ok("PUT", "previews/pools/linux", { ...spec, demand });
  expect(previews).toMatchObject([{ target: { from: 3, to: 1 }, park: 2 }]);
  expect(await pool.work()).toBe(3);
});

test.each(["github~open~", "github~job~", "github~"])("damage to the rows under %s mends itself", async (prefix) => {
  const { github, pool, advance, storage } = await polledWorld();
  const job = github.queueJob(linux);
  await advance(ROUND);
  for (const { key } of await storage.state.list("state", { prefix }))
    await storage.state.transact("state", [{ op: "upsert", key, fields: { format: 2, value: "{" } }]);
  await advance(ROUND);
  expect(await pool.work()).toBe(1);
  github.finishJob(job);
  await advance(ROUND);
  expect(await pool.work()).toBe(0);
});

test("a completed job's row is pruned after three days, and an account's other rows once nothing polls it", async () => {
  const world = await polledWorld();
  const { github, advance, storage, services } = world;
  const [done] = [github.queueJob(linux), github.queueJob(linux)];
  await advance(ROUND);
  github.finishJob(done);
  await advance(ROUND);
  const kindsAfter = async (ms: number) => {
    world.now += ms;
    for (let step = 0; step < 20; step++) await services.store.pruning.step(10);
    return (await storage.state.list("state", { prefix: "github~" })).map(({ key }) => key.split("~")[1]);
  };
  expect(await kindsAfter(2 * DAY)).toEqual(["job", "job", "open", "polling"]);
  expect(await kindsAfter(2 * DAY)).toEqual(["job", "open", "polling"]);
  expect(await kindsAfter(4 * DAY)).toEqual([]);
});

test("an app without GitHub pools calls nothing and stores nothing", async () => {
  const { github, azure, manage, advance, storage } = worldWithGitHub();
  await manage(azure.addScaleSet({ name: "workers" }), { capacity: { max: 5 }, demand: { push: true } });
  await advance(2 * MINUTE);
  expect([github.calls, await storage.state.list("state", { prefix: "github~" })]).toEqual([[], []]);
});
