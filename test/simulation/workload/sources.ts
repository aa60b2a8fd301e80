// How much work a pool has, and how poolkeeper hears of it.
import type { PipelineResponse } from "@azure/core-rest-pipeline";
import { callApi } from "../../support/api-client.ts";
import { MINUTE, SECOND } from "../../support/world.ts";
import type { Invocation } from "../invocation.ts";
import type { Statement } from "../stated-work.ts";
import type { Action, Pool, Stage } from "./stage.ts";
import { type QueueKind, queueIdOf } from "./work-specs.ts";

const PUSH_EVERY = 2 * MINUTE;
const TTL_MINUTES = 5;
const READING_LASTS = 90 * SECOND;

export interface Source {
  setCount(count: number): void;
  setFailing(fails: boolean): void;
}

/** One push at a time, of the present count, on each change and in between. */
function runPusher({ sim, pause }: Stage, pool: Pool): Source {
  let [present, isPushing, isFailing] = [0, false, false];
  const push = async (): Promise<void> => {
    if (isPushing || isFailing || !pool.stored?.spec.demand) return;
    const count = present;
    const statement: Statement = { count, sentAt: sim.now, lastsMs: TTL_MINUTES * MINUTE };
    pool.work.stated.statements.push(statement);
    isPushing = true;
    const { value: reply } = await sim.platform.invoke("push", (services) =>
      callApi(services, "PUT", `pools/${pool.name}/demand`, { count, ttl: `${TTL_MINUTES}m` }),
    );
    isPushing = false;
    Object.assign(statement, { endedAt: sim.now, storedBy: reply?.status === 200 ? sim.now : undefined });
    sim.trace?.note("user", `pushes ${count} -> ${reply?.status ?? 0}`, pool.label);
  };
  const pushOften = async (): Promise<void> => {
    for (await pause(sim.workRandom.between(20 * SECOND, PUSH_EVERY)); ; await pause(PUSH_EVERY)) void push();
  };
  void pushOften();
  return {
    setCount(count) {
      present = count;
      void push();
    },
    setFailing(fails) {
      isFailing = fails;
    },
  };
}

function countIn({ status, headers, bodyAsText }: PipelineResponse): number | undefined {
  if (status !== 200) return undefined;
  const count = bodyAsText
    ? JSON.parse(bodyAsText).properties.countDetails.activeMessageCount
    : headers.get("x-ms-approximate-messages-count");
  return count === undefined ? undefined : Number(count);
}

/** Each answer that reaches a host is a statement. The timer stores its own, unless storage fails or another read comes between. */
function runQueue({ sim }: Stage, pool: Pool, kind: QueueKind): Source {
  const queue = sim.azure.queues.add(queueIdOf(pool, kind));
  const { stated } = pool.work;
  const unstored = new WeakMap<Invocation, Statement>();
  sim.monitor.listeners.push({
    async requested(invocation, { url }, reply) {
      if (!new RegExp(`/(queues|storage/jobs)/${pool.label}\\?`).test(url)) return;
      const sentAt = sim.now;
      const count = await reply.then(countIn, () => undefined);
      if (count === undefined) stated.failedAt = sim.now;
      else {
        const statement = { count, sentAt, endedAt: sim.now, lastsMs: READING_LASTS };
        stated.statements.push(statement);
        if (invocation.kind === "work") unstored.set(invocation, statement);
      }
    },
    ended(invocation) {
      const statement = unstored.get(invocation);
      // A read fails before it is sent if the throttle deadlines cannot be looked up.
      if (invocation.kind === "work" && invocation.hadStorageFault && !statement) stated.failedAt = sim.now;
      const isAlone = stated.statements
        .slice(-5)
        .every((each) => each === statement || Number(each.endedAt) < invocation.startedAt - 5 * SECOND);
      const wasQuick = statement && Number(statement.endedAt) - statement.sentAt < 4 * SECOND;
      if (wasQuick && isAlone && !invocation.hadStorageFault) statement.storedBy = sim.now;
    },
  });
  return {
    setCount(count) {
      queue.waiting = count;
    },
    setFailing(fails) {
      queue.fault = fails ? sim.workRandom.pick(["failed", "missingCount", "throttled"] as const) : undefined;
    },
  };
}

export function runSource(stage: Stage, pool: Pool): void {
  const kind = pool.plays?.demand?.queue;
  pool.source = kind ? runQueue(stage, pool, kind) : runPusher(stage, pool);
  pool.source.setCount(stage.sim.workRandom.between(0, 6));
}

/** Mostly the count changes, at times for a moment only. Or the source fails, for a while or for good. */
export const changeWork: Action = async ({ sim, pause }, { source, bulk, label }) => {
  const random = sim.workRandom;
  if (random.chance(0.12)) {
    sim.trace?.note("other", "the source of the work fails", label);
    source?.setFailing(true);
    if (random.chance(0.25)) return;
    await pause(random.between(1, 9) * MINUTE);
    sim.trace?.note("other", "the source of the work is back", label);
    return source?.setFailing(false);
  }
  for (let times = random.pick([1, 1, 2, 3]); times > 0; times--) {
    const count = random.pick([0, random.between(0, 4), bulk + random.between(0, 16)]);
    sim.trace?.note("other", `the work is ${count}`, label);
    source?.setCount(count);
    await pause(random.between(5 * SECOND, 2 * MINUTE));
  }
};
