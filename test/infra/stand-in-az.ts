import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Runs as `az`. It notes each call, and answers the nth call of a command with its nth reply, or else its last. */
const PROGRAM = `
const { appendFileSync, readFileSync } = require("node:fs");
const args = process.argv.slice(2);
const command = args.slice(0, 3).join(" ");
appendFileSync(__dirname + "/calls", JSON.stringify({ command, args, env: process.env, cwd: process.cwd() }) + "\\n");
const turn = readFileSync(__dirname + "/calls", "utf8").split('"command":"' + command).length - 2;
const replies = require("./replies.json")[command];
const { error, bySubscription } = replies[turn] ?? replies.at(-1);
if (error) {
  console.error(error);
  process.exitCode = 1;
} else if (bySubscription) {
  console.log(JSON.stringify(bySubscription[args.find((arg) => arg.startsWith("--subscription=")).slice(15)] ?? []));
}
`;

/** A folder to be the whole PATH, with `node` and a stand-in `az`, so that the real one cannot be found. */
export function standInAz({ lists = [{ bySubscription: {} }], deployments = [{}] } = {}) {
  const PATH = mkdtempSync(join(tmpdir(), "poolkeeper-az-"));
  onTestFinished(() => rmSync(PATH, { recursive: true }));
  symlinkSync(process.execPath, join(PATH, "node"));
  writeFileSync(join(PATH, "az"), `#!/usr/bin/env node${PROGRAM}`, { mode: 0o755 });
  const replies = { "eventgrid system-topic list": lists, "deployment sub create": deployments };
  writeFileSync(join(PATH, "replies.json"), JSON.stringify(replies));
  const log = join(PATH, "calls");
  const calls = (start = "") =>
    (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : [])
      .map((line) => JSON.parse(line))
      .filter(({ command }) => command.startsWith(start));
  return { PATH, calls };
}
