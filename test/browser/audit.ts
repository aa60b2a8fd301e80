// Holds what a dialog says against what Azure is then asked to do.
import type { Page } from "playwright-core";
import { expect } from "vitest";
import type { PassView } from "../../src/model/views.ts";
import { button, dialogOf, eventually, type Stage } from "./stage.ts";

type Tallies = Record<string, Partial<Record<"start" | "create" | "park" | "delete", number>>>;

/** By pool, from the words on the screen. A pool in which no machine is touched is left out. */
export async function saidBy(page: Page): Promise<Tallies> {
  await dialogOf(page).locator("[type=submit]:not([aria-disabled=true])").waitFor();
  const said: Tallies = {};
  for (const section of await dialogOf(page).getByRole("region").all()) {
    const [sentence = ""] = await section.locator("li > strong").allInnerTexts();
    const calls = [...sentence.matchAll(/(start|create|park|delete) (\d+)/g)];
    const tally = Object.fromEntries(calls.map(([, verb, count]) => [verb, Number(count)]));
    if (calls.length > 0) said[await section.getAttribute("aria-label")] = tally;
  }
  return said;
}

/** From now on, tallies the writes that Azure accepts for these pools. */
export function watchAzure({ azure }: Stage, pools: string[]): () => Tallies {
  const since = azure.audit.nextSequence();
  return () => {
    const asked: Tallies = {};
    const add = (pool, verb, count) => {
      if (count > 0) asked[pool] = { ...asked[pool], [verb]: (asked[pool]?.[verb] ?? 0) + count };
    };
    for (const { sequence, applied, resourceId, name, hit, created } of azure.audit.writes()) {
      if (sequence < since || !applied) continue;
      const pool = pools.find((each) => azure.scaleSet(each).id === azure.scaleSet(resourceId).id);
      if (!pool) continue;
      add(pool, "create", created.length);
      add(pool, /deallocate/i.test(name) ? "park" : /start/i.test(name) ? "start" : "delete", hit.length);
    }
    return asked;
  };
}

export async function comeToRest({ client }: Stage, pools: string[]) {
  for (const pool of pools) {
    await eventually(async () => {
      const { actions, status } = await client.call<PassView>("POST", `pools/${pool}/reconcile`);
      const { starting, warming, draining, parking, deleting } = status.counts;
      expect([actions, starting + warming + draining + parking + deleting]).toEqual([[], 0]);
    }, 1000);
  }
}

/** Confirms the open dialog, and checks that `pools` then get exactly the calls that it said. Returns all that it said. */
export async function confirmAndCompare(stage: Stage, page: Page, verb: string, pools: string[]) {
  const said = await saidBy(page);
  const promised = Object.fromEntries(Object.entries(said).filter(([pool]) => pools.includes(pool)));
  const asked = watchAzure(stage, pools);
  const sent = page.waitForRequest((request) => new URL(request.url()).searchParams.has("expect"));
  await button(dialogOf(page), verb).click();
  await sent;
  await dialogOf(page).waitFor({ state: "detached" });
  await eventually(() => expect(asked()).toEqual(promised));
  await comeToRest(stage, pools);
  expect(asked()).toEqual(promised);
  return said;
}
