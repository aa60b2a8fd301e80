// Azure Monitor's part: it evaluates each rule on what the app logged, and keeps the state of the alerts.
import { expect } from "vitest";
import { groupBy } from "../../src/model/collections.ts";
import { MINUTE, parseDuration } from "../../src/model/time.ts";
import { compileQuery } from "./kql.ts";
import { RULES } from "./rules.ts";

/** As Azure documents it for a stateful rule that runs every 5 to 15 minutes. */
const MISSES_TO_RESOLVE = 3;

function compileRule({ name, properties: { evaluationFrequency, windowSize, autoMitigate, criteria } }) {
  const [{ query, dimensions, threshold, ...condition }] = criteria.allOf;
  const [everyMs, windowMs] = [evaluationFrequency, windowSize].map(parseDuration);
  const isPlayedHere = autoMitigate && everyMs >= 5 * MINUTE && everyMs <= 15 * MINUTE;
  expect([isPlayedHere, condition], `The tests cannot evaluate the rule ${name}`).toEqual([
    true,
    {
      timeAggregation: "Count",
      operator: "GreaterThan",
      failingPeriods: { numberOfEvaluationPeriods: 1, minFailingPeriodsToAlert: 1 },
    },
  ]);
  const run = compileQuery(query);
  const seriesOf = (row) =>
    JSON.stringify({ alert: name, ...Object.fromEntries(dimensions.map(({ name }) => [name, row[name]])) });
  /** The combinations of dimensions that meet the condition. */
  const breaches = (traces, now) => {
    const rows = run(traces.filter(({ timestamp }) => timestamp > now - windowMs));
    return [...groupBy(rows, seriesOf)].flatMap(([series, alike]) => (alike.length > threshold ? series : []));
  };
  return { name, everyMs, breaches };
}

const rules = RULES.map(compileRule);

export class Pager {
  /** Every alert that has fired. `lapses` counts evaluations that missed it before one met it again. */
  pages = [];
  #traces = [];
  #read = 0;
  #elapsedMs = 0;

  constructor(world) {
    this.world = world;
  }

  /** The name and dimensions of each alert that has not resolved. */
  get firing() {
    return this.pages.filter(({ resolvedAt }) => !resolvedAt).map(({ series }) => JSON.parse(series));
  }

  /** Lets time pass in the world, a minute at a time. */
  async listen(ms, eachMinute = () => {}) {
    const { world } = this;
    for (const end = this.#elapsedMs + ms; this.#elapsedMs < end; ) {
      await world.advance(MINUTE);
      await eachMinute();
      this.#elapsedMs += MINUTE;
      for (const record of world.logs.slice(this.#read))
        this.#traces.push({ timestamp: world.now, message: JSON.stringify(record) });
      this.#read = world.logs.length;
      for (const rule of rules) if (this.#elapsedMs % rule.everyMs === 0) this.#evaluate(rule);
    }
  }

  #evaluate({ name, breaches }) {
    const { now } = this.world;
    const met = new Set(breaches(this.#traces, now));
    for (const page of this.pages.filter(({ rule, resolvedAt }) => rule === name && !resolvedAt)) {
      if (met.delete(page.series)) Object.assign(page, { lapses: page.lapses + page.misses, misses: 0 });
      else if (++page.misses === MISSES_TO_RESOLVE) page.resolvedAt = now;
    }
    for (const series of met) this.pages.push({ rule: name, series, firedAt: now, misses: 0, lapses: 0 });
  }
}
