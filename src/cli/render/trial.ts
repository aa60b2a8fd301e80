import { type Found, sizesOf } from "../../model/observation.ts";
import { plural } from "../../model/wording.ts";
import { colour } from "../terminal.ts";
import { ASSUMPTIONS, MEASURES, type Measure, QUESTIONS, type TrialCheck } from "../verify/findings.ts";
import { TRIAL_MACHINES } from "../verify/growing.ts";
import type { TrialReport } from "../verify/trial.ts";
import { aligned, indented } from "./table.ts";

const PAINT = { held: colour.green, broken: colour.red, skipped: colour.yellow };
const TITLES = { ...ASSUMPTIONS, ...QUESTIONS };

export function describeTrial({ set, machines }: Found): string[] {
  return [
    `${set.resource.id} is a ${set.orchestration} set with ${plural(machines.length, "machine")}.`,
    `verify adds ${TRIAL_MACHINES} machines of size ${sizesOf(set).join(" or ")}, parks, starts and deletes them, and may add and delete one more.`,
    "They are billed while they exist. No call names a machine that is there now.",
    "Nothing else may scale the set meanwhile. verify cannot see whether a pool file declares it.",
  ];
}

export function renderTrial({ checks, measurements, problems, left, firstSize }: TrialReport): string[] {
  const questions = checks.filter(({ name }) => name in QUESTIONS);
  const assumptions = checks.filter(({ name }) => name in ASSUMPTIONS);
  const count = (outcome: string): string =>
    `${assumptions.filter((check) => check.outcome === outcome).length} ${outcome}`;
  const times = Object.entries(measurements).map(([name, time]) => [
    MEASURES[name as Measure],
    time ? `${time.atLeastSeconds} to ${time.atMostSeconds} s` : "not measured",
  ]);
  return [
    ...section("Assumptions", assumptions.flatMap(checkRows)),
    ...section("Open questions (poolkeeper is built for every answer)", questions.flatMap(checkRows)),
    ...section("Times", times),
    `Assumptions: ${count("held")}, ${count("broken")}, ${count("skipped")}.`,
    ...problems.map((problem) => `The trial is incomplete. ${problem}`),
    ...(left
      ? [colour.red(`The set may not be at its first size of ${firstSize}. ${left.reason}`), ...left.advice]
      : [`The set is at its first size of ${firstSize}.`]),
  ];
}

function section(heading: string, rows: string[][]): string[] {
  return [colour.bold(heading), ...indented(aligned(rows)), ""];
}

function checkRows({ name, outcome, detail, answer }: TrialCheck): string[][] {
  const answered = typeof answer === "boolean" ? (answer ? "yes" : "no") : answer?.toString();
  return [
    [answered ?? PAINT[outcome](outcome), TITLES[name]],
    ["", colour.dim(detail)],
  ];
}
