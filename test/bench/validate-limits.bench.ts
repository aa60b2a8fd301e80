// `POST validate` on the real route, with each file in a fresh process, so that the peak of memory is that file's.
import { execFileSync } from "node:child_process";
import { buffer } from "node:stream/consumers";
import { stringify } from "yaml";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { World } from "../support/world.ts";
import { costlyFiles } from "../unit/large-files.ts";
import { report } from "./measure.ts";
import { canPlayQuarterCore, onQuarterCore } from "./quarter-core.ts";

const MOST_MB = 250;
const SETS = `/subscriptions/${sandboxDefaults.subscription}/resourceGroups/ci/providers/Microsoft.Compute/virtualMachineScaleSets`;

async function validate(): Promise<void> {
  const body = await buffer(process.stdin);
  const world = new World();
  const [before, startedAt] = [process.cpuUsage(), performance.now()];
  const reply = await world.api("POST", "validate", body);
  const { user, system } = process.cpuUsage(before);
  const seconds = (performance.now() - startedAt) / 1000;
  const residentMb = process.resourceUsage().maxRSS / 1024;
  const said = reply.body.error?.message.slice(0, 300);
  console.log(JSON.stringify({ status: reply.status, said, seconds, cpuSeconds: (user + system) / 1e6, residentMb }));
}

function measure(
  label: string,
  input: string,
  expected: "valid" | "refused",
): { cpuSeconds: number; residentMb: number } {
  const output = execFileSync(process.execPath, [process.argv[1], "validate"], { input, encoding: "utf8" });
  const { status, said, cpuSeconds, residentMb } = JSON.parse(output);
  if (expected === "valid" ? status !== 200 : status < 400 || status >= 500)
    throw new Error(`${label}: ${status} ${said}`);
  return { cpuSeconds, residentMb };
}

function check(label: string, input: string, expected: "valid" | "refused", mostSeconds?: number): void {
  const { cpuSeconds, residentMb } = measure(label, input, expected);
  report(`${label}, ${(input.length / 1e6).toFixed(1)} MB: CPU`, cpuSeconds, "s", mostSeconds);
  report("  peak resident memory", residentMb, "MB", MOST_MB);
}

function pools(fieldsOf: (index: number) => object): object[] {
  return Array.from({ length: 5000 }, (_, index) => ({
    name: `pool-${index}`,
    resourceId: `${SETS}/pool-${index}`,
    capacity: { min: 0, max: 50 },
    ...fieldsOf(index),
  }));
}

/** `count` is the mean number of schedules in a pool. */
function scheduled(count: number): { pools: object[] } {
  const schedule = (index: number) => ({
    name: `s${index}`,
    timeZone: "Europe/Berlin",
    days: ["Mon", "Tue"],
    from: "07:30",
    min: 5,
  });
  return {
    pools: pools((pool) => ({
      schedules: Array.from({ length: count + (pool % 10) / 10 }, (_, index) => schedule(index)),
    })),
  };
}

async function compare(): Promise<void> {
  report(
    "one small pool: peak resident memory",
    measure("one pool", stringify(pools(() => ({}))[0]), "valid").residentMb,
    "MB",
  );
  check("5,000 pools with schedules as YAML", stringify(scheduled(5.8), { indentSeq: false }), "valid");
  check("5,000 pools with schedules as JSON", JSON.stringify(scheduled(6.7)), "valid");
  for (const link of ["fallbackTo", "replaces"]) {
    const chain = pools((index) => (index > 0 ? { [link]: `pool-${index - 1}` } : {}));
    check(`a chain of 5,000 ${link}`, stringify({ pools: chain }), "valid", 3);
  }
  check("a list of numbers", `[${"1,".repeat(500_000)}1]`, "refused", 1);
  check("the same in lists of 5,000", JSON.stringify(Array(100).fill(Array(5000).fill(1))), "refused", 1);

  const costs = costlyFiles(4_000_000).map(([label, text]) => ({ label, ...measure(label, text(), "refused") }));
  const worst = (figure: "cpuSeconds" | "residentMb") => costs.reduce((a, b) => (b[figure] > a[figure] ? b : a));
  if (process.env.BENCH_DETAILS) console.table(costs);
  console.log(`  the worst of ${costs.length} other files that are refused`);
  report(`  CPU: ${worst("cpuSeconds").label}`, worst("cpuSeconds").cpuSeconds, "s");
  report(`  memory: ${worst("residentMb").label}`, worst("residentMb").residentMb, "MB", MOST_MB);

  for (const count of canPlayQuarterCore ? [100, 5000] : []) {
    const input = stringify({ pools: scheduled(5.8).pools.slice(0, count) }, { indentSeq: false });
    const { status, seconds } = JSON.parse(await onQuarterCore([process.argv[1], "validate"], { input }));
    if (status !== 200) throw new Error(`${count} pools were answered with ${status}.`);
    report(`${count} pools with schedules, on a quarter of a core`, seconds, "s");
  }
}

await (process.argv[2] === "validate" ? validate() : compare());
