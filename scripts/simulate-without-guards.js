// Shows that the simulation notices the loss of any one guard. The guard is cut from a bundle, never from the source.
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { runSimulation } from "./run-simulation.js";

const SEEDS = 300;
const LIST = /(?<=export const GUARDS\b[^=]*= \[)[^\]]+/;

const source = readFileSync("src/plan/removal/guards/index.ts", "utf8");
const guards = LIST.exec(source)[0].match(/\w+/g);
const asked = process.argv.slice(2);
const unknown = asked.find((name) => !guards.includes(name));
if (unknown) {
  console.error(`There is no guard called "${unknown}". The guards are: ${guards.join(", ")}.`);
  process.exit(2);
}

function withoutGuard(name) {
  const contents = source.replace(LIST, guards.filter((guard) => guard !== name).join(", "));
  const setup = (bundle) => bundle.onLoad({ filter: /guards[\\/]index\.ts$/ }, () => ({ contents, loader: "ts" }));
  return { name: "without-guard", setup };
}

for (const name of asked.length > 0 ? asked : guards) {
  const args = ["--seeds", `${SEEDS}`, "--jobs", `${availableParallelism()}`];
  const { stdout, stderr } = await runSimulation(args, { plugins: [withoutGuard(name)], stdio: "pipe" });
  const [broken] = /^Seed \d+ breaks .*/m.exec(stdout) ?? [];
  console.log(`Without ${name}: ${broken ?? (stderr || `NOT NOTICED in ${SEEDS} seeds`)}`);
  if (!broken) process.exitCode = 1;
}
