#!/usr/bin/env node
import { program } from "./program.ts";

// A reader such as `head` may close the pipe early. The command still finishes its work and keeps its exit code.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exitCode = 1;
  });
}

program.parseAsync().catch(async (error: unknown) => {
  const { reportFailure } = await import("./report-failure.ts");
  process.exitCode = reportFailure(error, program.opts());
});
