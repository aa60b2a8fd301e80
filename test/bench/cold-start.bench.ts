// The deployed bundle in a new process, up to the moment that its functions are registered. Node's own start counts.
import { execFileSync } from "node:child_process";

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { percentile, report } from "./measure.ts";
import { canPlayQuarterCore, onQuarterCore } from "./quarter-core.ts";

const rounds = 21;
const bundle = resolve("dist/functions.js");

// The stand-in for @azure/functions-core only counts. No function runs, so nothing is called.
const probe = `
  const { Module } = require("node:module");
  const requireModule = Module.prototype.require;
  let functions = 0;
  const core = { log() {}, setProgrammingModel() {}, registerFunction: () => functions++ };
  Module.prototype.require = function (id) {
    return id === "@azure/functions-core" ? core : requireModule.call(this, id);
  };
  import(${JSON.stringify(pathToFileURL(bundle).href)}).then(() =>
    console.log(JSON.stringify({ functions, ms: performance.now(), bytes: process.memoryUsage.rss() })),
  );`;

const env = {
  POOLKEEPER_SCOPES: "/subscriptions/00000000-0000-0000-0000-000000000000",
  AzureWebJobsStorage__tableServiceUri: "https://127.0.0.1:1/account",
  AzureWebJobsStorage__queueServiceUri: "https://127.0.0.1:1/account",
};

const samples = Array.from({ length: rounds }, () =>
  JSON.parse(execFileSync(process.execPath, ["-e", probe], { env, encoding: "utf8" })),
);
const [{ functions }] = samples;
if (functions === 0) throw new Error("The bundle registered no function.");

const median = (field: string): number =>
  percentile(
    samples.map((sample) => sample[field]),
    0.5,
  );

report(`process start to ${functions} functions registered, median of ${rounds}`, median("ms"), "ms", 300);
report("resident memory then", median("bytes") / 1e6, "MB", 120);

if (canPlayQuarterCore) {
  const times: number[] = [];
  while (times.length < 5) times.push(JSON.parse(await onQuarterCore(["-e", probe], { env })).ms);
  report("the same start on a quarter of a core, median of 5", percentile(times, 0.5), "ms");
}
