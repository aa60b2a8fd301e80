import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { expect } from "vitest";
import { loginOptions } from "../../src/app/offline.ts";
import { runTrial } from "../../src/cli/verify/trial.ts";
import { parseResourceId } from "../../src/model/resource-id.ts";
import { SimulatedAzure } from "../../src/sandbox/azure.ts";
import { answerRequest, sandboxCredential } from "../../src/sandbox/http-client.ts";
import { HOUR, seededUuids } from "../support/world.ts";

export const MODES = ["Uniform", "Flexible"];
export const SCRATCH = { "poolkeeper-scratch": "true" };

/** A scratch set in the sandbox, and a trial of it on a virtual clock. */
export class Bench {
  now = Date.parse("2027-01-04T09:00:00Z");
  readonly azure: SimulatedAzure;
  readonly set;
  readonly firstMachines;
  readonly exchanges = [];
  readonly said: string[] = [];
  readonly interrupt = new AbortController();
  readonly abandon = new AbortController();
  readonly #lowerings = [];
  confirm = async () => {};
  /** Stands between the adapters and the sandbox. Bodies are parsed, and may be changed on either side of `next`. */
  wrap = (request, next) => next(request);

  constructor(setup = {}, sandbox = {}) {
    this.azure = new SimulatedAzure({ now: () => this.now, seed: 1, ...sandbox });
    this.set = this.azure.addScaleSet({ name: "trial", running: 1, tags: SCRATCH, ...setup });
    this.firstMachines = this.machines().all;
    this.now += HOUR;
  }

  machines() {
    return this.azure.machines(this.set);
  }

  /** Runs `action` once, after the first call of this kind has been answered. */
  after(name: string, action: () => void) {
    const stop = this.azure.onCall((call) => {
      if (call.name !== name) return;
      stop();
      action();
    });
  }

  async run() {
    const clock = {
      now: () => this.now,
      sleep: async (ms) => {
        this.now += ms;
      },
      within: (_, work) => work(new AbortController().signal),
    };
    const report = await runTrial(parseResourceId(this.set.id), {
      arm: {
        ...loginOptions({}),
        clock,
        uuid: seededUuids("trial"),
        endpoint: this.azure.origin,
        credential: sandboxCredential,
        httpClient: { sendRequest: async (request) => this.#answer(request) },
      },
      exchanges: this.exchanges,
      confirm: () => this.confirm(),
      say: (line) => this.said.push(line),
      interrupt: this.interrupt.signal,
      abandon: this.abandon.signal,
    });
    const check = (name) => report.checks.find((each) => each.name === name);
    const named = (outcome) => report.checks.filter((each) => each.outcome === outcome).map(({ name }) => name);
    return { ...report, check, broken: named("broken"), held: named("held") };
  }

  #answer(request) {
    const parse = (text) => (text ? JSON.parse(text) : undefined);
    const { method, url } = request;
    const path = new URL(url).pathname;
    const reply = this.wrap({ method, path, headers: request.headers.toJSON(), body: parse(request.body) }, (sent) => {
      const changed = { ...request, headers: createHttpHeaders(sent.headers), body: JSON.stringify(sent.body) };
      const { capacity } = this.azure.scaleSet(this.set);
      const { status, headers, bodyAsText } = answerRequest(this.azure, changed);
      if (status < 300 && sent.body?.sku?.capacity < capacity) this.#lowerings.push(sent);
      return { status, headers: headers.toJSON(), body: parse(bodyAsText) };
    });
    const headers = createHttpHeaders({ ...(reply.body && { "content-type": "application/json" }), ...reply.headers });
    return { request, status: reply.status, headers, bodyAsText: JSON.stringify(reply.body) ?? "" };
  }

  /** Every write either added machines or named machines that an earlier one had added. */
  expectOnlyOwnMachinesTouched() {
    const writes = this.azure.audit.writes();
    const created = writes.flatMap((call) => call.created);
    expect(writes.flatMap((call) => call.victims)).toEqual([]);
    expect(writes.flatMap((call) => call.hit).filter(({ vmId }) => !created.includes(vmId))).toEqual([]);
    for (const { body, name } of writes.filter((call) => call.name.startsWith("scaleSet.")))
      if (name !== "scaleSet.update") expect(body.instanceIds.length).toBeGreaterThan(0);
    expect(this.#lowerings).toEqual([]);
  }

  /** Also an hour later, when anything still under way would have shown. */
  expectAsFound() {
    for (const wait of [0, HOUR]) {
      this.now += wait;
      expect(this.machines().all).toEqual(this.firstMachines);
      expect(this.machines().capacity).toBe(this.firstMachines.length);
    }
  }
}
