import { expect, test, vi } from "vitest";
import host from "../../host.json";
import { StorageError } from "../../src/model/errors.ts";
import { LOOK_FORMAT } from "../../src/model/look.ts";
import { handlePoison } from "../../src/reconcile/worker.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { failingPasses, owner } from "./outages.ts";
import { Pager } from "./pager.ts";

/** Plays the host's part: a message that has used up its tries goes to the poison function. */
async function withPoisonQueue() {
  const staged = await failingPasses();
  const { made } = staged;
  const { queue } = made.storage;
  const takeVisible = queue.takeVisible.bind(queue);
  const poisoned = [];
  queue.takeVisible = () => {
    const taken = takeVisible().map((message) => ({ ...message, dequeues: message.dequeues + 1 }));
    const isSpent = ({ dequeues }) => dequeues > host.extensions.queues.maxDequeueCount;
    poisoned.push(...taken.filter(isSpent));
    return taken.filter((message) => !isSpent(message));
  };
  const pager = new Pager(made);
  const listen = (ms) =>
    pager.listen(ms, async () => {
      for (const { text } of poisoned.splice(0)) await handlePoison(made.services, JSON.parse(text));
    });
  return { ...staged, pager, listen, shown: async () => (await made.ok("GET", "health")).alerts };
}

test("messages that fail on every try page the pool's owner, until they stop", async () => {
  const { begin, end, pager, listen, shown } = await withPoisonQueue();
  await begin();
  await listen(5 * MINUTE);
  expect(pager.firing).toEqual([{ alert: "message-poisoned", owner }]);
  expect(await shown()).toMatchObject([{ alert: "message-poisoned", pool: "runners", owner }]);
  await listen(2 * HOUR);
  expect(pager.pages.filter(({ rule }) => rule === "message-poisoned")).toMatchObject([{ misses: 0, lapses: 0 }]);
  end();
  await listen(35 * MINUTE);
  expect([pager.firing, await shown()]).toEqual([[], []]);
});

test("a message that succeeds on a later try pages nobody", async () => {
  const { made, pool, begin, end, pager, listen } = await withPoisonQueue();
  await begin();
  await made.advance(MINUTE / 2);
  end();
  await listen(HOUR);
  expect([pager.pages, made.azure.machines(pool).running]).toEqual([[], 3]);
});

test("a poisoned message pages while the table is down, with no owner", async () => {
  const { made, pager, listen } = await withPoisonQueue();
  const down = vi.spyOn(made.storage.state, "get").mockRejectedValue(new StorageError("The table is down."));
  await handlePoison(made.services, { format: LOOK_FORMAT, token: "t", look: { kind: "pass", pool: "runners" } });
  down.mockRestore();
  await listen(5 * MINUTE);
  expect(pager.firing).toEqual([{ alert: "message-poisoned", owner: "(none)" }]);
});
