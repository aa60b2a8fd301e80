import { expect, test } from "vitest";
import { getsThere } from "../checkers/gets-there.ts";
import { story } from "../story.ts";

test.each(["refused", "fails"] as const)(
  "a lock keeps its own VM and no other, when the batch is %s",
  async (lockedVmInSetDelete) => {
    const { sim, pool, scaleTo, broken } = await story({
      switches: { lockedVmInSetDelete },
      set: { mode: "Flexible", running: 4, machines: [{ locked: true }] },
      spec: { scaleDownMode: "Delete" },
    });
    await scaleTo(0);
    await getsThere(sim);
    expect([broken(), pool.truth().all]).toMatchObject([[], [{ locked: true }]]);
  },
);
