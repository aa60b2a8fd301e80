import { execFile } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { runEventsStep } from "../../scripts/events-step.js";
import { compile, hasBicep } from "./bicep.ts";
import { deploy, ofType } from "./deployment.ts";
import { standInAz } from "./stand-in-az.ts";

const HOME = "aaaaaaaa-0000-0000-0000-000000000000";
const OTHER = "bbbbbbbb-0000-0000-0000-000000000000";
const RESOURCES = "Microsoft.Resources.Subscriptions";
const HEALTH = "Microsoft.ResourceNotifications.HealthResources";

const variables = {
  AZURE_ENV_NAME: "prod",
  AZURE_LOCATION: "westeurope",
  POOLKEEPER_APP_ID: `/subscriptions/${HOME}/resourceGroups/poolkeeper-prod/providers/Microsoft.Web/sites/app`,
  POOLKEEPER_SCOPES: `/subscriptions/${HOME}/resourceGroups/a, /Subscriptions/${HOME.toUpperCase()}/resourceGroups/b,`,
};

const topic = (subscription, name, topicType, provisioningState = "Succeeded") => ({
  id: `/subscriptions/${subscription}/resourceGroups/shared/providers/Microsoft.EventGrid/systemTopics/${name}`,
  topicType,
  provisioningState,
});

async function step(az, changes = {}) {
  const [said, waits] = [[], []];
  const env = { PATH: az.PATH, ...variables, ...changes };
  await runEventsStep({ env, sleep: async (ms) => waits.push(ms / 1000), say: (line) => said.push(line) });
  return { last: said.at(-1), waits, deployments: az.calls("deployment") };
}

test.runIf(hasBicep())("the topics that exist are used, and only the others are created", async () => {
  const [resources, health] = [topic(HOME, "theirs", RESOURCES.toLowerCase()), topic(OTHER, "well", HEALTH)];
  const bySubscription = {
    [HOME]: [topic(HOME, "blobs", "Microsoft.Storage.StorageAccounts"), resources, topic(HOME, "x", HEALTH, "Failed")],
    [OTHER]: [health],
  };
  const az = standInAz({ lists: [{ bySubscription }] });
  const { last, deployments } = await step(az, { POOLKEEPER_NODE_GROUPS: `/subscriptions/${OTHER}/resourceGroups/n` });
  expect([last, az.calls("eventgrid").length]).toEqual(["The app is subscribed to events.", 2]);

  const { template, parameters } = await compile("events", { ...deployments[0].env, PATH: undefined });
  const events = deploy(template, parameters, { subscription: HOME });
  expect(ofType(events, "systemTopics").map(({ properties }) => properties)).toEqual([
    { source: `/subscriptions/${HOME}`, topicType: HEALTH },
    { source: `/subscriptions/${OTHER}`, topicType: RESOURCES },
  ]);
  const on = ({ id }) => ofType(events, "eventSubscriptions").filter((each) => each.id.startsWith(`${id}/`)).length;
  expect([on(resources), on(health)]).toEqual([2, 1]);
});

test("a topic that the user has named is kept, and an empty variable names none", async () => {
  const [named, health] = [topic(HOME, "named", RESOURCES), topic(HOME, "well", HEALTH)];
  const az = standInAz({ lists: [{ bySubscription: { [HOME]: [topic(HOME, "listed", RESOURCES), health] } }] });
  const { deployments } = await step(az, { POOLKEEPER_RESOURCE_TOPICS: named.id, POOLKEEPER_HEALTH_TOPICS: " " });
  expect(deployments[0].env).toMatchObject({
    POOLKEEPER_RESOURCE_TOPICS: named.id,
    POOLKEEPER_HEALTH_TOPICS: health.id,
  });
});

test("a failed deployment is tried again, with the topics that exist by then", async () => {
  const made = topic(HOME, "meanwhile", RESOURCES);
  const az = standInAz({
    lists: [{ bySubscription: {} }, { bySubscription: { [HOME]: [made] } }],
    deployments: [{ error: "Only one system topic is allowed per source." }, {}],
  });
  const { last, waits, deployments } = await step(az);
  expect(deployments.map(({ env }) => env.POOLKEEPER_RESOURCE_TOPICS)).toEqual(["", made.id]);
  expect([last, waits]).toEqual(["The app is subscribed to events.", [15]]);
});

test("after four tries it ends with a warning that has Azure's reason and the way to try again", async () => {
  const { last, waits, deployments } = await step(standInAz({ deployments: [{ error: "Endpoint not found." }] }));
  expect([deployments.length, waits]).toEqual([4, [15, 30, 60]]);
  expect(last).toMatch(/^WARNING: .*Endpoint not found\..*works without them.*azd hooks run postdeploy/s);
});

test("topics that cannot be listed are not taken for absent", async () => {
  const { last, deployments } = await step(standInAz({ lists: [{ error: "AuthorizationFailed" }] }));
  expect(last).toMatch(/^WARNING: .*system-topic list` failed: AuthorizationFailed/);
  expect(deployments).toEqual([]);
});

test.each([
  [{ POOLKEEPER_APP_ID: "" }, "POOLKEEPER_APP_ID is not set"],
  [{ POOLKEEPER_SCOPES: "/subscriptions/--debug" }, '"/subscriptions/--debug" is not an id'],
  [{ AZURE_LOCATION: "@notes.txt" }, '"@notes.txt" is not a region'],
])("%o is named at once, and az is not run", async (changes, cause) => {
  const az = standInAz();
  const { last, waits } = await step(az, changes);
  expect(last).toContain(cause);
  expect([waits, az.calls()]).toEqual([[], []]);
});

test("without az it warns at once", async () => {
  const az = standInAz();
  rmSync(join(az.PATH, "az"));
  expect(await step(az)).toMatchObject({ last: expect.stringMatching(/^WARNING: .*not installed/), waits: [] });
});

const { hooks, requiredVersions } = parse(readFileSync("azure.yaml", "utf8"));

/** Does azd's part: the hook's command, in a shell, with the environment's variables. It rejects unless that exits with 0. */
const runHook = ({ PATH }, changes = {}) =>
  promisify(execFile)("/bin/sh", ["-ec", hooks.postdeploy.posix.run], { env: { PATH, ...variables, ...changes } });

test("azd's hook hands the user's text to az as text", async () => {
  const az = standInAz();
  const name = `a b"; echo > '${az.PATH}/ran' $(echo c) --debug`;
  await runHook(az, { AZURE_ENV_NAME: name });
  const [{ args, cwd }] = az.calls("deployment");
  expect(args.slice(3)).toEqual([
    `--subscription=${HOME}`,
    "--location=westeurope",
    `--name=poolkeeper-${name}-events`,
    "--parameters=infra/events.bicepparam",
    "--output=none",
  ]);
  expect([existsSync(join(cwd, "infra/events.bicepparam")), existsSync(join(az.PATH, "ran"))]).toEqual([true, false]);
});

test("azd's hook succeeds, and shows its warning, when az is not signed in", async () => {
  const az = standInAz({ lists: [{ error: "ERROR: Please run 'az login' to setup account." }] });
  expect((await runHook(az)).stdout).toMatch(/^WARNING: .*az login/);
  expect(hooks.postdeploy.posix.interactive).toBe(true);
  expect(hooks.postdeploy.windows).toEqual({ ...hooks.postdeploy.posix, shell: "pwsh" });
});

test("an azd whose `down` deletes the user's own resource groups is refused, and the manual says why", () => {
  expect(requiredVersions).toEqual({ azd: ">= 1.24.1" });
  expect(readFileSync("docs/deploy.md", "utf8").split("## Uninstall")[1]).toMatch(/1\.24\.1.*azd down/s);
});
