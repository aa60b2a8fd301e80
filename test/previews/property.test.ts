import fc from "fast-check";
import { expect, test } from "vitest";
import { NOTHING, previewAndSend } from "./outcome.ts";
import { arrange, SHAPES, situation } from "./situations.ts";

const numRuns = Number(process.env.POOLKEEPER_PREVIEW_RUNS ?? 20);

test.each(Object.keys(SHAPES))(
  "on %s, a preview equals what the undisturbed sandbox then does",
  async (shape) => {
    const shown = new Set();
    const holds = fc.asyncProperty(situation, async (drawn) => {
      const { world, pools, request } = await arrange(shape, drawn);
      const [method, path, body] = request;
      const refusal = await world.api(method, `previews/${path}`, body);
      if (refusal.status !== 200) {
        expect(refusal.status).toBeLessThan(500);
        expect(await world.api(...request)).toEqual(refusal);
        return;
      }
      const previews = await previewAndSend(world, request, { pools });
      const preview = previews.find(({ name }) => name === "work");
      const { desired, target } = (await world.ok("GET", "pools/work")).status;
      expect(preview).toMatchObject({ desired: { to: desired }, target: { to: target } });
      for (const verb of Object.keys(NOTHING)) if (preview[verb] > 0) shown.add(verb);
    });
    await fc.assert(holds, { seed: 14, numRuns, endOnFailure: true, includeErrorInReport: true });
    expect([...shown].sort()).toEqual(["create", "delete", "park", "start"]);
  },
  numRuns * 5000,
);
