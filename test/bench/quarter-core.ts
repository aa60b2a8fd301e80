import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [RUNS_MS, WAITS_MS] = [25, 75];

export const canPlayQuarterCore = process.platform === "linux";

/**
 * Runs Node on one core, and stops it for three quarters of every 100 ms, much as a CPU quota does. Gives what it printed.
 * Times are right only on an idle machine: a busy one takes its share of the quarter, and is late to stop the process.
 */
export async function onQuarterCore(args: string[], { input = "", env = process.env } = {}): Promise<string> {
  const child = spawn("taskset", ["--cpu-list", "0", process.execPath, ...args], {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  await once(child, "spawn");
  const output = text(child.stdout);
  child.stdin.end(input);
  while (child.exitCode === null && child.signalCode === null) {
    await sleep(RUNS_MS);
    child.kill("SIGSTOP");
    await sleep(WAITS_MS);
    child.kill("SIGCONT");
  }
  if (child.exitCode !== 0) throw new Error(`The process ended with ${child.exitCode ?? child.signalCode}.`);
  return output;
}
