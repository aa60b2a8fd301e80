import type { HealthView } from "../../model/views.ts";
import { connect } from "../client.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { EXIT } from "../exit-codes.ts";
import { type HealthReport, renderHealth } from "../render/health.ts";
import { print } from "../terminal.ts";

export async function healthCommand(options: GlobalOptions): Promise<void> {
  const health: HealthReport = await connect(options).call<HealthView>("GET", "health");
  print(options, health, renderHealth);
  if (health.status === "stale" || health.alerts?.length) process.exitCode = EXIT.failed;
}
