import { app } from "@azure/functions";
import { invoke, services } from "../src/app/deployed.ts";
import { cronEvery } from "../src/app/timer.ts";
import { sweep } from "../src/reconcile/sweep.ts";

app.timer("sweep", {
  schedule: cronEvery(services.settings.sweepMs),
  // An idle instance can be gone before the next tick. One that starts after its tick sweeps only if the host monitors.
  useMonitor: true,
  handler: (_, context) => invoke(context, sweep),
});
