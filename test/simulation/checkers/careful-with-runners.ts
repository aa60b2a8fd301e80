import type { RegisteredRunner } from "../../../src/sandbox/github/model.ts";
import { decodePool, POOL_PREFIX } from "../../../src/store/pool-rows.ts";
import type { Row, TableWrite } from "../../../src/store/table.ts";
import type { Checker } from "../events.ts";
import { GitHubWork } from "../github-work.ts";
import type { Invocation } from "../invocation.ts";
import { describeMachine } from "../trace.ts";
import { onGuardedStop } from "./guarded-stops.ts";

/** A pool's row may be compressed. */
const contentOf = (row: TableWrite): unknown =>
  row.key.startsWith(POOL_PREFIX) ? decodePool(row as TableWrite & Row) : row;

/** A config goes only to the machine that checked in, and into no log or row. A machine has one runner, and none once stopped. */
export const carefulWithRunners: Checker = ({ sim, fail }) => {
  /** The configs that GitHub made for an invocation and its inline passes, which share their services. */
  const configsOf = new WeakMap<object, string[]>();

  function checkLeak({ services, name }: Invocation, where: string, content: () => unknown): void {
    if (configsOf.get(services)?.some((config) => JSON.stringify(content()).includes(config)))
      fail(undefined, `${name} put a runner's config in ${where}.`);
  }

  /** Their machine was parked under them, which was judged then. GitHub keeps one that it takes for busy. */
  const ended = new WeakSet<RegisteredRunner>();
  const stops = onGuardedStop(({ pool, stored }, machine) => {
    const runners = pool.ci instanceof GitHubWork && stored.spec.checkIn ? pool.ci.runnersOf(machine) : [];
    const runner = runners.find((each) => !ended.has(each));
    if (runner) fail(pool, `${describeMachine(machine)} was stopped while its runner ${runner.name} was registered.`);
  });

  return {
    ...stops,

    changed(pool, change) {
      stops.changed?.(pool, change);
      if (pool.ci instanceof GitHubWork && change.after.power === "deallocated")
        for (const runner of pool.ci.runnersOf(change.after)) ended.add(runner);
    },

    calledCi({ invocation: { services }, url, response }) {
      if (!url.endsWith("/generate-jitconfig") || response.status !== 201) return;
      configsOf.set(services, [...(configsOf.get(services) ?? []), JSON.parse(response.body).encoded_jit_config]);
    },

    checkedIn({ pool, machine }, { state }, services, { next, jitConfig }) {
      if (jitConfig === undefined || !(pool.ci instanceof GitHubWork)) return;
      const got = `${machine.name} got a config`;
      if (!configsOf.get(services)?.includes(jitConfig)) fail(pool, `${got} that was not made for this check-in.`);
      if (state !== "drained" || next !== "work") fail(pool, `${got} with ${next}, in reply to ${state}.`);
      // A reply can be so late that the machine's next check-in has deleted its runner.
      if (sim.github?.jitConfigs.get(jitConfig)?.removed) return;
      const [earlier] = pool.ci.runnersOf(machine);
      if (earlier) fail(pool, `${got} while its runner ${earlier.name} was registered.`);
      pool.ci.handedOut.set(sim.github?.jitConfigs.get(jitConfig) as RegisteredRunner, machine);
    },

    rows: (invocation, writes) => checkLeak(invocation, "a row", () => writes.map(contentOf)),

    logged: (invocation, record) => checkLeak(invocation, "the log", () => record),
  };
};
