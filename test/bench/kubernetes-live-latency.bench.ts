// A pod is created on a real control plane, for a full pool. Timed: from before its creation to poolkeeper's call to ARM.
import { setTimeout as sleep } from "node:timers/promises";
import { speedUp, startDemo } from "../../src/cli/demo/start.ts";
import { fasterClusterTimings } from "../../src/sandbox/kubernetes/kubelets.ts";
import { container } from "../kubernetes/objects.ts";
import { startControlPlane, until, whyNoControlPlane } from "../kubernetes/real/control-plane.ts";
import { RealCluster } from "../kubernetes/real/real-cluster.ts";
import { percentile, report } from "./measure.ts";

const pods = 10;
const tickMs = 10_000;

if (whyNoControlPlane) {
  console.log(`  Not measured: ${whyNoControlPlane}`);
  process.exit(1);
}

const plane = await startControlPlane();
let cluster: RealCluster;
const pool = {
  create(azure) {
    const set = azure.addScaleSet({ name: "batch", running: 2 });
    cluster = new RealCluster(plane, azure, undefined, fasterClusterTimings(speedUp));
    cluster.join("batch");
    return set;
  },
  spec: { name: "batch", capacity: { min: 2, max: 50 }, kubernetes: { cluster: "sandbox", autoscale: true } },
};
const log = (level, message) => level === "error" && console.error(message);
const settings = { POOLKEEPER_KUBECONFIG: plane.kubeconfig, POOLKEEPER_LIVE_WATCH: "true" };
const { azure, close } = await startDemo({ log, fleet: [pool], settings, sandbox: { throttling: true } });
const submit = (name) => cluster.createPod({ metadata: { name }, spec: { containers: [container({ cpu: "3" })] } });

let [writtenAt, throttled] = [0, 0];
azure.onCall(({ name, applied, status }) => {
  if (name === "scaleSet.update" && applied) writtenAt ||= Date.now();
  if (status === 429) throttled++;
});

try {
  await Promise.all([submit("first"), submit("second")]);
  await cluster.sync();
  const samples = [];
  for (let index = 0; index < pods; index++) {
    // The pods come at even steps through the timer's cycle, and slowly enough for ARM's budget for listing one set.
    await sleep(15_000);
    await sleep(tickMs - ((Date.now() - 200 - (index * tickMs) / pods) % tickMs));
    writtenAt = 0;
    const createdAt = Date.now();
    await submit(`job-${index}`);
    await until("the pool grows", () => writtenAt);
    samples.push((writtenAt - createdAt) / 1000);
    if (process.env.BENCH_DETAILS) console.log(`    ${samples.at(-1)} s`);
    await until("the pod runs", async () => {
      if (cluster.isBehind) await cluster.sync();
      await sleep(500);
      return (await cluster.pods()).every(({ spec }) => spec.nodeName);
    });
  }
  report(`pending pod to ARM call, live watch, median of ${pods}`, percentile(samples, 0.5), "s", 2);
  report("the slowest", percentile(samples, 1), "s");
  report("answered with 429", throttled, "calls", 0);
} finally {
  await close();
  await plane.close();
}
