import { runSimulation } from "./run-simulation.js";

process.exitCode = (await runSimulation(process.argv.slice(2))).status ?? 1;
