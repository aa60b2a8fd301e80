// Rules for the source that the linter cannot hold.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { groupBy } from "../../src/model/collections.ts";
import { planPool } from "../../src/plan/plan.ts";
import { read, root } from "../docs/pages.ts";
import { kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { MINUTE } from "../support/world.ts";
import { inputOf } from "./situation.ts";

const sourcesIn = (folder) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((file) => /\.tsx?$/.test(file))
    .map((file) => `${folder}/${file}`);

test("only kinds/ and facts/ ask which kind of pool it is", () => {
  const others = sourcesIn("src/plan").filter((file) => !/^src\/plan\/(kinds|facts)\//.test(file));
  expect(others.length).toBeGreaterThan(50);
  expect(others.filter((file) => /\bagentPool\b|"scaleSet"/.test(read(file)))).toEqual([]);
});

test.each(["reasons", "guards"])("each of the %s is in the list, and has tests of its own", (folder) => {
  const files = sourcesIn(`src/plan/removal/${folder}`).filter((file) => !file.endsWith("index.ts"));
  const names = files.map((file) => /export const (\w+): (?:Reason|Guard) /.exec(read(file))[1]).sort();
  const listed = /\[\] = \[([^\]]+)/.exec(read(`src/plan/removal/${folder}/index.ts`))[1].match(/\w+/g);
  const tested = read(`test/plan/${folder}.test.ts`).match(/(?<=^describe\(")\w+/gm);
  expect([listed.sort(), tested.sort()]).toEqual([names, names]);
});

test("no two files export the same name", () => {
  const exported = sourcesIn("src").flatMap((file) => [
    ...new Set(read(file).match(/(?<=^export (?:async )?(?:function|const|class|interface|type) )\w+/gm)),
  ]);
  expect(exported.length).toBeGreaterThan(500);
  expect([...groupBy(exported, (name) => name).values()].filter((alike) => alike.length > 1)).toEqual([]);
});

test.each([false, true])("a plan changes nothing that it is given (agent pool: %s)", async (aks) => {
  const { world, pool, advance } = await kubeWorld({ aks, running: 4, spec: { scaleDownMode: "Delete" } });
  await advance(MINUTE);
  const kinds = new Set();
  for (const count of [2, 5]) {
    await world.whileBusy(pool, () => pool.scaleTo(count));
    for (let passes = 0; passes < 20; passes++) {
      const { actions, nodeActions } = planPool(await inputOf(world, "work"));
      for (const { kind } of [...actions.map(({ write }) => write), ...nodeActions]) kinds.add(kind);
      await pool.reconcile();
      world.now += MINUTE / 2;
    }
  }
  expect([...kinds]).toEqual(expect.arrayContaining(["mark", "delete", aks ? "putPool" : "grow"]));
});
