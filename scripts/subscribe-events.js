// The last step of a deployment, which azd runs after the code is in place. See docs/settings.md.
import { setTimeout as sleep } from "node:timers/promises";
import { runEventsStep } from "./events-step.js";

await runEventsStep({ env: process.env, sleep, say: console.log });
