import { expect, test } from "vitest";
import { removalBody } from "../../src/api/requests.ts";
import { readPoolFile } from "../../src/model/pool-file.ts";
import { parsePoolId } from "../../src/model/resource-id.ts";
import { readTags } from "../../src/model/tags.ts";

const providers = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/ci/providers";
const scaleSet = `${providers}/Microsoft.Compute/virtualMachineScaleSets/a`;
const agentPool = `${providers}/Microsoft.ContainerService/managedClusters/c/agentPools/a`;

function complaints(file) {
  try {
    return readPoolFile(Buffer.from(JSON.stringify(file)));
  } catch (error) {
    return error.problems.map(({ message }) => message.replace("is an unknown field", "…"));
  }
}

test.each([
  [{ scaleDownMod: "Delete" }, '…. Did you mean "scaleDownMode"?'],
  [{ scale_down_mode: "Delete" }, '…. Did you mean "scaleDownMode"?'],
  [{ onwer: "x" }, '…. Did you mean "owner"?'],
  [{ parked: { "max-age": "1d" } }, '…. Did you mean "maxAge"?'],
  [{ maxAge: "7d" }, '… here. Did you mean "parked.maxAge"?'],
  [{ capacity: { maxAge: "7d" } }, '… here. Did you mean "parked.maxAge"?'],
  [{ parkedMax: 1 }, '… here. Did you mean "parked.max"?'],
  [{ "parked.max": 1 }, '… here. Did you mean "max" nested in "parked"?'],
  [{ max: 1 }, '… here. Did you mean "capacity.max" or "parked.max" or "schedules.max"?'],
  [{ parked: { warmUp: "1m" } }, `… here. Did you mean "warmUp" at the pool's top level?`],
  [{ vmSize: "x", resourceId: agentPool }, '… here. Did you mean "properties.vmSize"?'],
  [{ vmSize: "x" }, "…"],
  [{ provisioningState: "x", resourceId: agentPool }, "…"],
  [{ region: "westeurope" }, "…"],
  [{ scaleOut: "Auto" }, "…"],
  [{ capacity: { size: 3 } }, "…"],
  [{ "": 1 }, "…"],
])("a pool with %j is told %s", (fields, message) => {
  expect(complaints({ name: "a", resourceId: scaleSet, ...fields })).toEqual([message]);
});

test.each([
  [{ pool: [] }, '…. Did you mean "pools"?'],
  [{ machines: [] }, '…. A list of pools goes under "pools", and a single pool needs a resourceId.'],
  [{ pools: [], owner: "x" }, `… beside "pools". A pool's fields go inside that pool.`],
])("the file %j is told %s", (file, message) => expect(complaints(file)).toEqual([message]));

test.each([
  ["maxx", ". Did you mean poolkeeper-max?"],
  ["max-age", ". Did you mean poolkeeper-parked-max-age?"],
  ["capacity-min", ". Did you mean poolkeeper-min?"],
  ["scaledownmode", ". Did you mean poolkeeper-scale-down-mode?"],
  ["enable", ". Did you mean poolkeeper-enabled?"],
  ["team", ""],
])("the tag poolkeeper-%s is unknown%s", (name, guess) => {
  const { problem } = readTags(parsePoolId(scaleSet), { "poolkeeper-enabled": "true", [`poolkeeper-${name}`]: "1" });
  expect(problem).toBe(`poolkeeper-${name} is an unknown tag${guess}`);
});

test.each([
  ["skip-drain", 'is an unknown field. Did you mean "skipDrain"?'],
  ["force", "is an unknown field"],
])("%s in a request's body %s", (field, message) => {
  expect(removalBody.safeParse({ instances: ["0"], [field]: true }).error.issues).toMatchObject([{ message }]);
});
