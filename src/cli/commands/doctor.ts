import type { Diagnosis } from "../../model/views.ts";
import { connect } from "../client.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { EXIT } from "../exit-codes.ts";
import { colour, print, progress } from "../terminal.ts";

const PAINT = { ok: colour.green, warning: colour.yellow, failed: colour.red };
const INDENT = " ".repeat("warning  ".length);

export async function doctor(options: GlobalOptions): Promise<void> {
  const diagnosis = await diagnose(options);
  print(options, diagnosis, ({ checks }) =>
    checks.flatMap(({ subject, status, message, remedy }) => [
      `${PAINT[status](status.padEnd(INDENT.length))}${colour.bold(subject)}: ${message}`,
      ...(remedy ? [`${INDENT}${remedy}`] : []),
    ]),
  );
  if (!diagnosis.healthy) process.exitCode = EXIT.failed;
}

async function diagnose(options: GlobalOptions): Promise<Diagnosis> {
  if (options.url !== undefined) return connect(options).call<Diagnosis>("GET", "doctor");
  progress("Checking this shell's settings and login. A deployed app has its own: give its address with --url.");
  return (await import("../../app/doctor.ts")).diagnoseHere(process.env);
}
