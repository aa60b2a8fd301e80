// Deploys infra/events.bicep with `az`, on the system topics that exist already.
import { execFile } from "@azure/core-process";
import { root } from "./bundle-options.js";

/** A subscription can have one topic of each type. These variables tell the template which ones it has. */
const TOPIC_TYPES = {
  POOLKEEPER_RESOURCE_TOPICS: "microsoft.resources.subscriptions",
  POOLKEEPER_HEALTH_TOPICS: "microsoft.resourcenotifications.healthresources",
};
/** Event Grid refuses a function until the app has started and made its key. */
const RETRY_WAITS_SECONDS = [15, 30, 60];
const AZ_TIMEOUT_MS = 15 * 60_000;

/** Another try would end the same way. */
class LastingError extends Error {}

/** Events only make poolkeeper quicker, so a failure ends in a warning and leaves the deployment a success. */
export async function runEventsStep({ env, sleep, say }) {
  for (const waitSeconds of [...RETRY_WAITS_SECONDS, undefined]) {
    try {
      await deployEvents(env);
      return say("The app is subscribed to events.");
    } catch (error) {
      if (error instanceof LastingError || waitSeconds === undefined) return say(warningOf(error));
      say(`${error.message}\nTrying again in ${waitSeconds} seconds.`);
      await sleep(waitSeconds * 1000);
    }
  }
}

function warningOf({ message }) {
  return [
    `WARNING: The app could not be subscribed to events. ${message}`,
    "poolkeeper works without them: the sweep finds other people's changes, only later.",
    "To try again, run `azd hooks run postdeploy`, or without azd `node scripts/subscribe-events.js`.",
  ].join("\n");
}

async function deployEvents(env) {
  const name = `poolkeeper-${required(env, "AZURE_ENV_NAME")}-events`;
  const location = required(env, "AZURE_LOCATION");
  // az reads a value that starts with @ from the file of that name.
  if (!/^[a-z][a-z\d ]*$/i.test(location)) throw new LastingError(`AZURE_LOCATION: "${location}" is not a region.`);
  const home = subscriptionOf(required(env, "POOLKEEPER_APP_ID"));
  const watched = [...listOf(required(env, "POOLKEEPER_SCOPES")), ...listOf(env.POOLKEEPER_NODE_GROUPS)];
  const topics = await findTopics(env, new Set(watched.map(subscriptionOf)));
  const options = { subscription: home, location, name, parameters: "infra/events.bicepparam", output: "none" };
  await az({ ...env, ...topics }, "deployment sub create", options);
}

/** The values of the topic variables: what the user has named, and what Azure lists where they named nothing. */
async function findTopics(env, subscriptions) {
  const kinds = Object.entries(TOPIC_TYPES).map(([variable, type]) => ({ variable, type, ids: listOf(env[variable]) }));
  for (const subscription of subscriptions) {
    const unnamed = kinds.filter(({ ids }) => !ids.some((id) => subscriptionOf(id) === subscription));
    if (unnamed.length === 0) continue;
    const listed = JSON.parse(await az(env, "eventgrid system-topic list", { subscription, output: "json" }));
    // A topic that an earlier try failed to create has to be created again.
    const working = listed.filter(({ provisioningState }) => provisioningState !== "Failed");
    for (const { type, ids } of unnamed) {
      const topic = working.find(({ topicType }) => topicType?.toLowerCase() === type);
      if (topic) ids.push(topic.id);
    }
  }
  return Object.fromEntries(kinds.map(({ variable, ids }) => [variable, ids.join(",")]));
}

/** No shell sees the arguments, and each value is joined to its option, so that it cannot become another. */
async function az(env, command, options) {
  const args = [...command.split(" "), ...Object.entries(options).map(([option, value]) => `--${option}=${value}`)];
  try {
    const limits = { timeout: AZ_TIMEOUT_MS, maxBuffer: 2 ** 26 };
    return (await execFile("az", args, { env, cwd: root, allowWindowsBatchFiles: true, ...limits })).stdout;
  } catch ({ code, stderr, message }) {
    if (code === "ENOENT") throw new LastingError("The Azure CLI, `az`, is not installed.");
    const complaint = `\`az ${command}\` failed: ${stderr?.trim() || message}`;
    throw complaint.includes("az login") ? new LastingError(complaint) : new Error(complaint);
  }
}

function required(env, variable) {
  const value = env[variable]?.trim();
  if (!value) throw new LastingError(`${variable} is not set.`);
  return value;
}

function listOf(text = "") {
  return text.split(",").flatMap((item) => item.trim() || []);
}

function subscriptionOf(id) {
  const subscription = /^\/*subscriptions\/+([\da-f-]{36})(\/|$)/.exec(id.toLowerCase())?.[1];
  if (!subscription) throw new LastingError(`"${id}" is not an id that starts with /subscriptions/GUID.`);
  return subscription;
}
