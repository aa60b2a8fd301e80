import { expect, test } from "vitest";
import { agentPoolFindings } from "../../src/model/agent-pool/rules.ts";
import { propertiesSchema } from "../../src/model/agent-pool/schema.ts";
import { diffSettings } from "../../src/plan/facts/settings/diff.ts";
import { recordings, sayIfSkipped } from "../contract/recordings.ts";

sayIfSkipped();

// A cluster's PUT carries its pools too.
const poolsIn = ({ name, properties }) => properties.agentPoolProfiles ?? [{ name, ...properties }];

const puts = recordings.flatMap(({ name: story, exchanges }) =>
  exchanges
    .filter(
      ({ request, response }) =>
        request.method === "PUT" && /managedClusters/i.test(request.url) && response.status < 300,
    )
    .flatMap(({ request, response }) =>
      poolsIn(request.body).map((sent, index) => ({ story, sent, live: poolsIn(response.body)[index] })),
    ),
);

if (recordings.length > 0) {
  test("the recordings hold pool writes", () => {
    expect(puts.length).toBeGreaterThan(0);
  });
}

test.each(puts)("$story: what was sent is a valid spec, and the reply does not differ from it", ({ sent, live }) => {
  const { name: _, ...properties } = sent;
  const wanted = propertiesSchema.parse(properties);
  expect(agentPoolFindings({ poolName: live.name, properties: wanted, create: true })).toEqual([]);
  expect(diffSettings({ wanted, live, applied: {} })).toEqual([]);
});
