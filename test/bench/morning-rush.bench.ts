// 200 agent pools of one subscription, whose schedules all open at 08:00.
import { HOUR, MINUTE, World } from "../support/world.ts";
import { byKind, detail, detailOverTime, recordCalls, reportThrottled, throttled } from "./arm-calls.ts";
import { percentile, report } from "./measure.ts";

const [CLUSTERS, POOLS_EACH, BY_DAY] = [20, 10, 3];
const opensAt = Date.parse("2027-01-04T08:00:00Z");
const spec = {
  capacity: { min: 1, max: 10 },
  schedules: [{ name: "office", timeZone: "UTC", from: "08:00", to: "18:00", min: BY_DAY }],
};

const world = new World({ start: "2027-01-04T07:00:00Z", sandbox: { auditLimit: 0 } });
const { azure } = world;
const pools = [];
for (let c = 0; c < CLUSTERS; c++) {
  const cluster = azure.addCluster({ name: `cluster-${c}` });
  for (let p = 0; p < POOLS_EACH; p++)
    pools.push(await world.manage(azure.addAgentPool({ cluster, name: `c${c}p${p}`, properties: { count: 1 } }), spec));
}
await world.advance(opensAt - world.now - 1);

const calls = recordCalls(world);
const grown = (): boolean => pools.every((pool) => azure.machines(pool).running === BY_DAY);
while (!grown()) {
  if (world.now > opensAt + HOUR) throw new Error("Some pools had not grown by 09:00.");
  await world.advance(MINUTE / 6);
}
const grownAt = world.now;
await world.settle();

const writes = calls.filter(({ applied }) => applied).map(({ at }) => (at - opensAt) / MINUTE);
detail(`for each pool: ${byKind(calls, pools.length)}`);
detailOverTime(calls, opensAt, MINUTE);
report(`${pools.length} agent pools open at 08:00: the last write`, Math.max(...writes), "min", 8);
report("  the median write", percentile(writes, 0.5), "min");
report("  all machines run", (grownAt - opensAt) / MINUTE, "min");
reportThrottled(throttled(calls));
