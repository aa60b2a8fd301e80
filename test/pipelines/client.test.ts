import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { describe, expect, onTestFinished, test } from "vitest";
import { readTuning } from "../../src/app/environment.ts";
import type { PipelinesSource } from "../../src/model/pipelines.ts";
import { SECRET_CAPABILITY } from "../../src/sandbox/pipelines/render.ts";
import { serveSandbox } from "../../src/sandbox/server.ts";
import { MINUTE, SECOND, World } from "../support/world.ts";
import { pipelinesWorld } from "./scene.ts";

const source: PipelinesSource = { kind: "azurePipelines", key: "linux", organization: "contoso", pool: "linux" };
const agent = { organization: "contoso", poolId: 1, id: 2, name: "a" };
const action = (kind, ref = agent) => ({ kind, agent: ref, vmId: "", reason: "" });
const list = (...value) => ({ count: value.length, value });

/** A client for which the pool "linux" exists, and every other call gets this reply. */
function answering(body: unknown, status = 200, pool: object = {}) {
  const sendRequest = async (request) => {
    const reply = request.url.includes("poolName") ? list({ id: 1, name: "linux", ...pool }) : undefined;
    const bodyAsText = typeof body === "string" && !reply ? body : JSON.stringify(reply ?? body);
    return { request, status: reply ? 200 : status, headers: createHttpHeaders(), bodyAsText };
  };
  return new World().newHost({ httpClient: { sendRequest } }).pipelines;
}

describe("reads", () => {
  test("go on while each page comes in time, for 20 seconds at most", async () => {
    const w = await pipelinesWorld({ running: 1, organization: { switches: { pageSize: 2 } } });
    const { pipelines } = w.newHost({
      credential: {
        getToken: async () => {
          w.now += SECOND;
          return { token: "slow", expiresOnTimestamp: 0 };
        },
      },
    });
    w.queueJobs(20, MINUTE);
    expect((await pipelines.listJobs(source)).value).toHaveLength(20);
    w.queueJobs(40, MINUTE);
    expect(await pipelines.listJobs(source)).toMatchObject({ failure: { code: "DeadlinePassed" } });
  });

  test("cover every page, leave out finished jobs, and fail with any page", async () => {
    const switches = { pageSize: 2, listsFinishedJobs: true } as const;
    const { services, organization, queueJobs, advance } = await pipelinesWorld({
      running: 5,
      organization: { switches },
    });
    queueJobs(3, 1000);
    queueJobs(7, 10 * MINUTE);
    await advance(MINUTE / 2);
    expect((await services.pipelines.listJobs(source)).value).toHaveLength(7);
    const busy = { isAssigned: true, isEnabled: true, isOnline: true };
    expect(await services.pipelines.listAgents(source)).toMatchObject({ value: Array(5).fill(busy) });
    organization.faults.aim("failedPage");
    expect(await services.pipelines.listJobs(source)).toMatchObject({ ok: false });
  });

  test.each([[""], ["<html>"], [null], [[]], [{}], [{ count: 0, value: null }], [list({})], [list(null)]])(
    "take %j for no answer",
    async (body) => {
      const failed = { ok: false, failure: { kind: "transient", code: "UnreadableReply" } };
      expect(await answering(body).listJobs(source)).toMatchObject(failed);
      expect(await answering(body).listAgents(source)).toMatchObject(failed);
    },
  );

  test("do not take an agent without `enabled` for a disabled one", async () => {
    const read = await answering(list({ id: 1, name: "a", status: "online" })).listAgents(source);
    expect(read).toMatchObject({ failure: { message: expect.stringContaining('"enabled"') } });
  });

  test("take a null result for an open job and 0 for a finished one, after a byte order mark", async () => {
    const body = JSON.stringify(list({ requestId: 1, result: null }, { requestId: 2, result: 0 }));
    expect(await answering(`\uFEFF${body}`).listJobs(source)).toEqual({ ok: true, value: [{}] });
  });

  test.each([{ isHosted: true }, { options: "elasticPool, singleUseAgents" }])("refuse the pool %j", async (pool) => {
    expect(await answering(list(), 200, pool).listJobs(source)).toMatchObject({ failure: { code: "NotSelfHosted" } });
  });

  test("find a pool whose name has other capitals, spaces and signs", async () => {
    const { services, organization } = await pipelinesWorld();
    const pool = organization.addPool("Büro & CI #1+");
    pool.addAgent("placeholder");
    pool.queueJob(MINUTE);
    expect(await services.pipelines.listJobs({ ...source, pool: "büro & ci #1+" })).toEqual({ ok: true, value: [{}] });
  });

  test("keep nothing of an agent's environment", async () => {
    const { services } = await pipelinesWorld({ running: 1 });
    const text = JSON.stringify(await services.pipelines.listAgents(source));
    expect(text).toContain("computerName");
    expect(text).not.toContain(SECRET_CAPABILITY);
  });
});

describe("writes", () => {
  test.each([
    ["disable", 200, { enabled: false }, { kind: "done" }],
    ["disable", 200, { enabled: true }, { failure: { kind: "transient" } }],
    ["enable", 203, "<html>", { failure: { kind: "forbidden" } }],
    ["enable", 500, "", { failure: { kind: "transient" } }],
    ["remove", 204, "", { kind: "done" }],
    ["remove", 200, "<html>", { failure: { kind: "transient" } }],
    ["remove", 404, { typeKey: "TaskAgentNotFoundException", message: "" }, { kind: "gone" }],
    ["enable", 404, { typeKey: "TaskAgentPoolNotFoundException", message: "" }, { failure: { kind: "notFound" } }],
  ])("%s that gets %i %j", async (kind, status, body, outcome) => {
    expect(await answering(body, status).send(action(kind), Infinity)).toMatchObject(outcome);
  });

  test("are not sent once a slow token has used up their time", async () => {
    const w = await pipelinesWorld({ running: 1 });
    const getToken = async () => {
      w.now += MINUTE;
      return { token: "late", expiresOnTimestamp: Number.MAX_SAFE_INTEGER };
    };
    const outcome = await w.newHost({ credential: { getToken } }).pipelines.send(action("disable"), w.now + MINUTE);
    expect(outcome).toMatchObject({ failure: { kind: "notSent" } });
    expect(w.organization.writes()).toEqual([]);
  });
});

test("over HTTPS it signs in for Azure DevOps, and follows no redirect", async () => {
  const w = await pipelinesWorld({ running: 1, organization: { switches: { strangerGets: "redirect" } } });
  const server = await serveSandbox(w.azure);
  onTestFinished(server.close);
  const settings = { ...w.settings, armEndpoint: server.url, armCa: server.ca, pipelinesUrl: w.azure.pipelines.url };
  const { pipelines } = w.newHost({ settings, credential: server.credential, httpClient: undefined });
  const { value: agents } = await pipelines.listAgents(source);
  expect(await pipelines.send(action("disable", agents[0]), w.now + MINUTE)).toEqual({ kind: "done" });
  expect(w.linux.agents).toMatchObject([{ enabled: false }]);
  w.organization.knowsCaller = false;
  expect(await pipelines.listJobs(source)).toMatchObject({ failure: { code: "SignInPage" } });
});

test("its address is a setting, and only HTTPS gets a token", () => {
  const urlFor = (url) => readTuning({ POOLKEEPER_PIPELINES_URL: url }).pipelinesUrl;
  expect(urlFor(" https://127.0.0.1:8443/devops/ ")).toBe("https://127.0.0.1:8443/devops");
  expect(() => urlFor("http://127.0.0.1")).toThrow(/POOLKEEPER_PIPELINES_URL.*https/);
});

describe("doctor", () => {
  const naming = (w, names) =>
    w.pool.apply({ ...w.spec, demand: { azurePipelines: { organization: "contoso", pool: "linux", ...names } } });
  test.each([
    ["all is well", () => {}, "ok", /1 agent, and 0 jobs/],
    ["no agent is registered", (w) => w.linux.remove(w.linux.agents[0]), "warning", /Jobs fail/],
    ["the organization is misspelled", (w) => naming(w, { organization: "contso" }), "failed", /no such organization/],
    ["the pool is misspelled", (w) => naming(w, { pool: "linx" }), "failed", /no agent pool "linx"/],
    [
      "the identity is no user",
      (w) => Object.assign(w.organization, { knowsCaller: false }),
      "failed",
      /users of contoso/,
    ],
    ["it has no role", (w) => Object.assign(w.linux, { role: undefined }), "failed", /Administrator role/],
    ["it is only a Reader", (w) => Object.assign(w.linux, { role: "Reader" }), "failed", /may not disable/],
  ])("when %s", async (_, arrange, status, words) => {
    const w = await pipelinesWorld({ running: 1 });
    await arrange(w);
    const { checks } = await w.ok("GET", "doctor");
    const found = checks.filter(({ subject }) => subject.startsWith("Azure Pipelines"));
    expect(found).toMatchObject([{ status }]);
    expect(`${found[0].message} ${found[0].remedy}`).toMatch(words);
    expect(w.organization.writes()).toEqual([]);
  });
});
