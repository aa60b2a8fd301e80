import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, vi } from "vitest";

const bin = join(import.meta.dirname, "../../dist/cli.cjs");

export interface RunOptions {
  env?: Record<string, string | undefined>;
  input?: string | Uint8Array;
  /** Leaves stdin open, and has the command take it and stderr for a terminal. */
  terminal?: boolean;
}

const AS_TERMINAL = ["--import", "data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true"];

/** Starts the built command line with nothing of this process's environment. */
export function launch(args: string[], { env, input, terminal }: RunOptions = {}) {
  const child = spawn(process.execPath, [...(terminal ? AS_TERMINAL : []), bin, ...args], { env: { ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (!terminal) child.stdin.end(input);
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  return { child, output, ended };
}

export function poolkeeper(args: string[], options?: RunOptions) {
  return launch(args, options).ended;
}

/** Starts `serve` or `sandbox` on a free port and waits until it listens. */
export async function launchHost(args: string[], options?: RunOptions) {
  const host = launch([...args, "--port", "0"], options);
  const listening = /^Listening on (http:\/\/127\.0\.0\.1:\d+)$/m;
  await eventually(() => expect(host.child.exitCode !== null || listening.test(host.output.stdout)).toBe(true));
  const url = listening.exec(host.output.stdout)?.[1];
  if (!url) throw new Error(host.output.stderr);
  const stop = (signal: NodeJS.Signals = "SIGTERM") => {
    host.child.kill(signal);
    return host.ended;
  };
  return { ...host, url, stop };
}

export function eventually(check: () => unknown) {
  return vi.waitFor(check, { timeout: 90_000, interval: 100 });
}
