import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startCloud } from "../../src/cli/demo/start.ts";
import { loadFunctionApp } from "../../src/host/function-app.ts";
import { startHost } from "../../src/host/host.ts";
import { monitorInFolder } from "../../src/host/schedule-monitor.ts";
import { timerTrigger } from "../../src/host/timer-trigger.ts";
import { MINUTE, SECOND } from "../../src/model/time.ts";

/** The triggers that the built app registers, by their function's name. */
async function registered(changes = {}) {
  const settings = { POOLKEEPER_SCOPES: "/subscriptions/a", AzureWebJobsStorage: "UseDevelopmentStorage=true" };
  const bundle = resolve("dist/functions.js");
  const app = await loadFunctionApp({ bundle, settings: { ...settings, ...changes }, timeoutMs: MINUTE, log() {} });
  await app.close();
  return Object.fromEntries(app.functions.map(({ name, trigger }) => [name, trigger]));
}

function emptyFolder() {
  const folder = mkdtempSync(join(tmpdir(), "poolkeeper-timers-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

const triggers = await registered();

describe("a timer whose instance starts late and is gone after 30 idle seconds", () => {
  /** Starts an instance at each of these seconds after 09:00. Gives how often each one ran the function. */
  async function runsOf(trigger, startSeconds, folder = emptyFolder()) {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const runs = [];
    for (const seconds of startSeconds) {
      vi.setSystemTime(Date.parse("2027-01-04T09:00:00Z") + seconds * SECOND);
      const invoke = vi.fn(async () => ({ succeeded: true }));
      const listener = timerTrigger({ name: "timer", trigger, invoke }, {}, monitorInFolder(folder, expect.fail));
      await vi.advanceTimersByTimeAsync(30 * SECOND);
      await listener.stop();
      runs.push(invoke.mock.calls.length);
    }
    return runs;
  }

  const lateEachMinute = [12, 72, 132, 192];

  test("still sweeps, once the host has seen the timer", async () => {
    expect(await runsOf(triggers.sweep, lateEachMinute)).toEqual([0, 1, 1, 1]);
  });

  test("would never sweep without the monitor", async () => {
    expect(await runsOf({ ...triggers.sweep, useMonitor: false }, lateEachMinute)).toEqual([0, 0, 0, 0]);
  });

  test("sweeps once for an hour of missed ticks, and not at all where none was missed", async () => {
    expect(await runsOf(triggers.sweep, [12, 3601, 3625])).toEqual([0, 1, 0]);
  });

  test("still sweeps at a period under a minute, which the host never monitors", async () => {
    const [{ sweep }, folder] = [await registered({ POOLKEEPER_SWEEP_SECONDS: "45" }), emptyFolder()];
    expect(await runsOf(sweep, lateEachMinute, folder)).toEqual([1, 1, 1, 1]);
    expect(readdirSync(folder)).toEqual([]);
  });

  test("still looks for pods, with no write of the monitor's", async () => {
    const folder = emptyFolder();
    expect(await runsOf(triggers.watchPods, lateEachMinute, folder)).toEqual([3, 3, 3, 3]);
    expect(readdirSync(folder)).toEqual([]);
  });

  test("starts afresh from a damaged record", async () => {
    const folder = emptyFolder();
    writeFileSync(join(folder, "timer-timer.txt"), "\0\0");
    expect(await runsOf(triggers.sweep, [12, 72], folder)).toEqual([0, 1]);
  });
});

test("a host that was down over a tick sweeps as it starts", async () => {
  const dataFolder = emptyFolder();
  writeFileSync(join(dataFolder, "timer-sweep.txt"), "2020-01-01T00:00:00Z");
  const { server, settings } = await startCloud();
  onTestFinished(() => server.close());
  const lines = [];
  const hourly = { ...settings, POOLKEEPER_SWEEP_SECONDS: "3600" };
  const host = await startHost({ port: 0, dataFolder, settings: hourly, log: (_, line) => lines.push(line) });
  onTestFinished(() => host.close());
  await vi.waitFor(() => expect(lines.join()).toContain('"event":"sweep"'), 60_000);
});

describe("host.json's log levels", () => {
  const { logLevel } = JSON.parse(readFileSync("host.json", "utf8")).logging;
  /** The host takes the longest key that the category starts with. */
  function levelOf(category) {
    const keys = Object.keys(logLevel).filter((key) => category.startsWith(key));
    return logLevel[keys.sort((a, b) => b.length - a.length)[0] ?? "default"];
  }
  const ofFunctions = Object.keys(triggers).map((name) => `Function.${name}`);

  test("keep each function's own records, which the alerts read", () => {
    const own = [...ofFunctions.map((category) => `${category}.User`), "Host.Function.Console"];
    expect(own.filter((category) => levelOf(category) !== "Information")).toEqual([]);
  });

  test("keep only the warnings and errors of the host", () => {
    const hosts = [...ofFunctions, "Host.Aggregator", "Host.Results", "Host.Triggers.Timer", "Azure.Core"];
    expect(hosts.filter((category) => levelOf(category) !== "Warning")).toEqual([]);
  });
});
