import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { SimulatedAzure } from "../../src/sandbox/azure.ts";
import { serveSandbox } from "../../src/sandbox/server.ts";
import { fasterTimings } from "../../src/sandbox/timings.ts";
import { load } from "../contract/recordings.ts";
import { eventually, launch, poolkeeper } from "./run.ts";

async function served({ onTestFinished }, setup = {}) {
  const azure = new SimulatedAzure({ now: Date.now, seed: 1, timings: fasterTimings(200), throttling: false });
  const set = azure.addScaleSet({ name: "northwind", running: 1, tags: { "poolkeeper-scratch": "true" }, ...setup });
  const server = await serveSandbox(azure);
  const folder = mkdtempSync(join(tmpdir(), "verify-"));
  onTestFinished(server.close);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const env = { ...server.identityEnvironment, POOLKEEPER_ARM_ENDPOINT: server.url, POOLKEEPER_ARM_CA: server.ca };
  return { azure, set, server, env, folder, file: join(folder, "trial.json") };
}

describe.concurrent("verify", () => {
  test("runs a whole trial, prints JSON and records it", async (context) => {
    const { azure, set, server, env, folder, file } = await served(context, { mode: "Flexible" });
    const { code, stdout } = await poolkeeper(["verify", set.id, "--yes", "--record", file, "-o", "json"], { env });
    const report = JSON.parse(stdout);
    expect(report).toMatchObject({ scaleSet: set.id, firstSize: 1, problems: [], left: null });
    expect(report.checks).toContainEqual({ name: "staleIfMatch", outcome: "held", detail: expect.any(String) });
    expect(code).toBe(0);
    expect(azure.machines(set)).toMatchObject({ total: 1, capacity: 1, everCreated: 2 });
    expect(load(folder)[0].exchanges).toHaveLength(azure.audit.calls.length);
    const { token } = await server.credential.getToken("");
    expect(readFileSync(file, "utf8")).not.toMatch(new RegExp(`${token}|northwind`));
  });

  test("asks on a terminal, and exits with 1 when an assumption is broken", async (context) => {
    const { azure, set, env } = await served(context);
    azure.faults.aim("startFails");
    const { child, output, ended } = launch(["verify", set.id], { env, terminal: true });
    await eventually(() => expect(output.stderr).toContain("Go ahead?"));
    expect(azure.audit.writes()).toEqual([]);
    child.stdin.end("y\n");
    const { code, stdout } = await ended;
    expect(stdout).toMatch(/broken +A parked machine started by id/);
    expect(stdout).toContain("The set is at its first size of 1.");
    expect(code).toBe(1);
  });

  test("deletes its machines after Ctrl-C, and still records", async (context) => {
    const { azure, set, env, folder, file } = await served(context);
    const { child, ended } = launch(["verify", set.id, "--yes", "--record", file], { env });
    azure.onCall(({ name }) => name === "scaleSet.update" && child.kill("SIGINT"));
    const { code, stdout } = await ended;
    expect([code, stdout]).toEqual([1, expect.stringContaining("It was interrupted.")]);
    expect(azure.machines(set)).toMatchObject({ total: 1, capacity: 1, everCreated: 2 });
    expect(load(folder)[0].exchanges.at(-1).response.status).toBe(200);
  });

  test.for([
    ["a set without the tag", { tags: {} }, (id) => [id, "--yes"], "NotScratch"],
    ["a script without --yes", {}, (id) => [id], "NotConfirmed"],
    [
      "a file that cannot be written",
      {},
      (id, folder) => [id, "--yes", "--record", join(folder, "no/x")],
      "InvalidInput",
    ],
    ["a folder for a file", {}, (id, folder) => [id, "--yes", "--record", folder], "InvalidInput"],
    ["a name for an id", {}, () => ["northwind", "--yes"], "InvalidInput"],
    ["a set that does not exist", {}, (id) => [`${id}2`, "--yes"], "NotFound"],
  ])("refuses %s before any write", async ([, setup, argumentsFor, error], context) => {
    const { azure, set, env, folder } = await served(context, setup);
    const { code, stdout } = await poolkeeper(["verify", ...argumentsFor(set.id, folder), "-o", "json"], { env });
    expect([code, JSON.parse(stdout).error.code]).toEqual([1, error]);
    expect(azure.audit.writes()).toEqual([]);
  });
});
