import { messageOf } from "../../model/errors.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { startDemo } from "../demo/start.ts";
import { tour } from "../demo/tour.ts";
import { keepServing, logFrom } from "../serving.ts";
import { progress } from "../terminal.ts";

type SandboxFlags = GlobalOptions & { port: number; tour: boolean; exitAfterTour?: boolean; workerWake?: number };

export async function sandbox(options: SandboxFlags): Promise<void> {
  const say = (line: string): void =>
    void (options.output === "json" ? process.stderr : process.stdout).write(`${line}\n`);
  progress("Starting simulated Azure and local storage...");
  await keepServing(
    options,
    () => startDemo({ port: options.port, workerWakeMs: options.workerWake, log: logFrom("warning") }),
    async (demo, stopping) => {
      say(`The dashboard is at ${demo.url}/api/ui`);
      const toured = options.tour ? tour({ ...demo, say, stopping }) : Promise.resolve();
      if (options.exitAfterTour) return toured;
      // The user may be changing the same pool already, and that is no reason to stop serving.
      await toured.catch((error: unknown) => stopping.aborted || progress(messageOf(error)));
      if (!stopping.aborted) say(nextSteps(demo.url));
      await new Promise(() => {});
    },
  );
}

function nextSteps(url: string): string {
  // Under `npm start` this is a checkout, and its bin is not on the PATH.
  const command = process.env.npm_lifecycle_event === "start" ? "node dist/cli.cjs" : "poolkeeper";
  const commands = ["get", "describe runners", "history --instance runners_0", "scale runners 10 --wait"];
  return [
    `\nStill serving; Ctrl-C stops it. Open ${url}/api/ui, or in another terminal try:`,
    `  export POOLKEEPER_URL=${url}`,
    ...commands.map((each) => `  ${command} ${each}`),
  ].join("\n");
}
