// The built app on the local host, in a process of its own, keeps ten pools of a large cluster: idle, then with jobs.
// Only that process is measured. POOLKEEPER_LIVE_WATCH=true measures the live watch.
import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { startHost } from "../../src/host/host.ts";
import { report } from "./measure.ts";

const MINUTE = 60_000;
const [IDLE_MINUTES, BUSY_MINUTES] = [2, 3];

/** The local host polls the queues on the main thread, which on Azure is the Functions host's work. Linux only. */
function hostThreadSeconds() {
  const path = `/proc/self/task/${process.pid}/schedstat`;
  return existsSync(path) ? Number.parseInt(readFileSync(path, "utf8"), 10) / 1e9 : Number.NaN;
}

async function runApp(settings) {
  const log = (level, message) => level !== "information" && level !== "debug" && console.error(message);
  const host = await startHost({ port: 0, settings, log, appRoot: process.cwd() });
  process.on("message", () => {
    const { user, system } = process.cpuUsage();
    process.send({
      cpuSeconds: (user + system) / 1e6,
      hostSeconds: hostThreadSeconds(),
      peakMb: process.resourceUsage().maxRSS / 1024,
    });
  });
  process.on("disconnect", () => host.close().then(() => process.exit()));
  process.send(host.url);
}

async function measure() {
  const { startLargeWorld } = await import("./kubernetes-large-world.ts");
  const world = await startLargeWorld();
  const { azure, cluster } = world;
  const liveWatch = process.env.POOLKEEPER_LIVE_WATCH ?? "false";
  const app = fork(process.argv[1], ["app"]);
  const ask = async (message) => {
    app.send(message);
    return (await once(app, "message"))[0];
  };
  const perMinute = async (minutes, eachHalfMinute = () => {}) => {
    const [before, first] = [await ask("usage"), world.lastRead()];
    for (let half = 0; half < 2 * minutes; half++) {
      eachHalfMinute();
      await sleep(MINUTE / 2);
    }
    const [{ cpuSeconds, hostSeconds, peakMb }, last] = [await ask("usage"), world.lastRead()];
    return {
      cpu: (cpuSeconds - before.cpuSeconds) / minutes,
      hostCpu: (hostSeconds - before.hostSeconds) / minutes,
      // From read to read, since an idle minute's JSON comes all at once.
      mb: (last.bytes - first.bytes) / 1e6 / ((last.at - first.at) / MINUTE),
      nodeMb: (last.nodeBytes - first.nodeBytes) / 1e6 / ((last.at - first.at) / MINUTE),
      peakMb,
    };
  };
  try {
    await world.manageFrom(await ask({ ...world.settings, POOLKEEPER_LIVE_WATCH: liveWatch }));
    console.log(`  1,000 nodes, 30,000 pods, 10 pools, live watch ${liveWatch}`);
    report("the cold start: JSON", world.lastRead().bytes / 1e6, "MB");
    // The pod watch's first look passes over every pool once more, and V8 then collects what the first list left.
    await sleep(2 * MINUTE);
    const idle = await perMinute(IDLE_MINUTES);
    report("idle: JSON a minute", idle.mb * 1000, "kB", 2000);
    report("  of that, the kubelets' status writes", idle.nodeMb * 1000, "kB");
    report("idle: CPU a minute", idle.cpu * 1000, "ms", 500);
    report("  of that, the local host's own thread", idle.hostCpu * 1000, "ms");

    const jobs: string[] = [];
    const busy = await perMinute(BUSY_MINUTES, () => {
      jobs.push(`job-${jobs.length}`);
      cluster.run({
        name: jobs.at(-1),
        nodeSelector: { agentpool: `pool${jobs.length % 10}` },
        cores: 12,
        runMs: 10 * MINUTE,
      });
    });
    report("a job that needs a new node every 30 s: JSON a minute", busy.mb, "MB");
    report("  CPU a minute", busy.cpu, "s", 6);
    report("  peak resident memory, the cold start's included", busy.peakMb, "MB", 300);
    await sleep(MINUTE / 2);
    report("  jobs for which no pool grew", jobs.length - (azure.audit.callCounts["agentPool.put"] ?? 0), "jobs", 0);
    report("answered with 429", world.throttled(), "calls", 0);
    if (process.env.BENCH_DETAILS) console.log(azure.audit.callCounts);
  } finally {
    app.disconnect();
    await once(app, "exit");
    await world.close();
  }
}

if (process.argv[2]) process.once("message", runApp);
else await measure();
