// Shows that the simulation notices the loss of any one guard. The guard is cut from a bundle, never from the source.
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { changing, runSimulation } from "./run-simulation.js";

const SEEDS = 300;
const GUARDS = "src/plan/removal/guards/index.ts";
const JOBS = "No job is cut short";
const PREVIEWS = "It does what it said";
const AGENTS = "Careful with agents";
const RUNNERS = "Careful with runners";
const LIST = /(?<=export const GUARDS\b[^=]*= \[)[^\]]+/;

const guards = LIST.exec(readFileSync(GUARDS, "utf8"))[0].match(/\w+/g);
const without = (name) => ({ file: GUARDS, cut: LIST, put: guards.filter((guard) => guard !== name).join(", ") });
const ofPreviews = (file, cut, put) => ({ file, cut, put, promise: PREVIEWS });

/** Only the seeds that end in one digit have each CI system. */
const ofGitHub = (file, cut, put, promise) => ({ file: `src/plan/${file}`, cut, put, promise, from: 3, step: 10 });
const ofPipelines = (...loss) => ({ ...ofGitHub(...loss), from: 7 });

/** Each puts `put` in place of `cut`. Where a `promise` is given, no other may break first. */
const losses = {
  ...Object.fromEntries(guards.map((name) => [name, without(name)])),
  checkIn: { ...without("checkIn"), promise: JOBS },
  replacement: { ...without("replacement"), promise: "Refreshes with care" },
  // The two halves of the conditional write: a removal's commit, and the answer to a check-in.
  restsOn: { file: "src/store/pools.ts", cut: /change\.restsOn \?\? \[\]/, put: "[]", promise: JOBS },
  checkInCondition: {
    file: "src/store/check-ins.ts",
    cut: /\[write\]/,
    put: '[{ ...write, op: "upsert" }]',
    promise: JOBS,
    // In seeds with GitHub this loss first breaks the promise about runners.
    from: 2,
    step: 2,
  },
  pipelineAgent: { ...without("pipelineAgent"), promise: JOBS, from: 7, step: 10 },
  ownAgents: ofPipelines("removal/agents.ts", /lastCallFor\(facts, agent\)\?\.isOurs && /, "", AGENTS),
  lastAgent: ofPipelines("removal/agents.ts", /(?<=const needless = )left\.filter.*;/, "left;", AGENTS),
  machinesWord: ofGitHub("requests/runner.ts", /if \(state === "busy"\) return undefined;/, "", RUNNERS),
  unlabelledWait: ofGitHub("requests/runner.ts", / \+ RUNNER\.unlabelledForMs/, "", JOBS),
  lastRunner: ofGitHub("requests/runner.ts", /runner \? \{ kind: "delete", runner \} : (?=isWanted)/, "", RUNNERS),
  registered: ofGitHub("facts/work.ts", / \|\| isRegistered(?=\))/, "", RUNNERS),
  tokenStops: ofPreviews("src/plan/preview/token.ts", /pools\.find\(.*\);/, "undefined;"),
  laterPasses: ofPreviews("src/plan/preview/play.ts", /(?<=const quietMs = ).*;/, "-1;"),
  parkedLimits: ofPreviews("src/plan/preview/unchanging.ts", /\.\.\.spec,/, "...spec, parked: undefined,"),
  otherPools: ofPreviews("src/reconcile/effects.ts", /\[\.\.\.own, \.\.\.reached\]/, "own"),
};

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !Object.hasOwn(losses, name));
if (unknown) {
  console.error(`There is no guard called "${unknown}". The guards are: ${Object.keys(losses).join(", ")}.`);
  process.exit(2);
}

for (const name of asked.length > 0 ? asked : Object.keys(losses)) {
  const loss = losses[name];
  const { from = 1, step = 1 } = loss;
  const args = ["--seeds", SEEDS, "--from", from, "--step", step, "--jobs", availableParallelism()].map(String);
  // The guard `previewed` would hold back what a wrong preview leaves out, and hide the fault. It covers no other pools.
  const plugins = [loss, ...(loss.promise === PREVIEWS && name !== "otherPools" ? [without("previewed")] : [])].map(
    changing,
  );
  const { stdout, stderr } = await runSimulation(args, { plugins, stdio: "pipe" });
  const [broken, promise] = /^Seed \d+ breaks "([^"]+)".*/m.exec(stdout) ?? [];
  console.log(`Without ${name}: ${broken ?? (stderr || `NOT NOTICED in ${SEEDS} seeds`)}`);
  if (!broken || promise !== (loss.promise ?? promise)) process.exitCode = 1;
}
