// A job is submitted to a full pool without the live watch. Timed: from the scheduler's verdict to poolkeeper's call to ARM.
import { setTimeout as sleep } from "node:timers/promises";
import { demoCluster } from "../../src/cli/demo/fleet.ts";
import { startDemo } from "../../src/cli/demo/start.ts";
import { percentile, report } from "./measure.ts";

const jobs = 10;
const lookEveryMs = 10_000;
const pool = {
  create(azure, kubernetes) {
    kubernetes();
    return azure.addAgentPool({ cluster: demoCluster.name, name: "batch", running: 0 });
  },
  spec: { name: "batch", capacity: { min: 0, max: 50 }, kubernetes: { autoscale: true } },
};
const log = (level, message) => level === "error" && console.error(message);
const { azure, cluster, close } = await startDemo({ log, fleet: [pool], settings: { POOLKEEPER_LIVE_WATCH: "false" } });

async function sample(name: string): Promise<number> {
  let writtenAt = 0;
  const stop = azure.onCall((call) => {
    if (call.name === "agentPool.put" && call.applied) writtenAt ||= Date.now();
  });
  const pendingAt = Date.now();
  cluster.run({ name, cores: 1.5 });
  while (cluster.pods(name)[0].phase !== "Running") {
    if (Date.now() > pendingAt + 60_000) throw new Error(`${name} got no node within a minute.`);
    await sleep(50);
  }
  stop();
  return (writtenAt - pendingAt) / 1000;
}

try {
  const samples = [];
  for (let index = 0; index < jobs; index++) {
    // The jobs come at even steps through the look's cycle, the first just after a look, which is the worst moment.
    const phaseMs = 200 + (index * lookEveryMs) / jobs;
    await sleep(5000);
    await sleep(lookEveryMs - ((Date.now() - phaseMs) % lookEveryMs));
    samples.push(await sample(`job-${index}`));
  }
  report(`pending pod to ARM call, median of ${jobs}`, percentile(samples, 0.5), "s");
  report("the slowest", percentile(samples, 1), "s", 12);
} finally {
  await close();
}
