// What the host answers for the dashboard, which needs no browser.

import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { buildFunctions } from "../../scripts/build-functions.js";
import { type Demo, startDemo } from "../../src/cli/demo/start.ts";
import { troubles } from "../../src/cli/demo/troubles.ts";

let demo: Demo;
beforeAll(async () => {
  const fleet = [
    { name: "runners", running: 5 },
    { name: "render", running: 1, spot: "Delete" },
  ].map((setup) => ({
    create: (azure) => azure.addScaleSet(setup),
    spec: { name: setup.name, capacity: {} },
  }));
  demo = await startDemo({ log: () => {}, fleet });
});
afterAll(() => demo?.close());

const get = (path, headers = {}) => fetch(`${demo.url}${path}`, { headers });

async function cause(id, body) {
  const reply = await fetch(`${demo.url}/sandbox/troubles/${id}`, { method: "POST", body: JSON.stringify(body) });
  return { status: reply.status, ...(await reply.json()) };
}

test("the page and all that it loads come from the app, under a policy that allows nothing inline", async () => {
  const page = await get("/api/ui");
  const policy = page.headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|https?:|data:|\*/);

  const links = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(([, link]) => link);
  const replies = await Promise.all(links.map((link) => get(link)));
  expect(replies.map(({ status, headers }) => `${status} ${headers.get("content-type")?.split(";")[0]}`)).toEqual([
    "200 image/svg+xml",
    "200 text/css",
    "200 text/javascript",
  ]);
  expect((await get("/api/ui", { "if-none-match": page.headers.get("etag") })).status).toBe(304);
  expect((await get("/api/ui/host.json")).status).toBe(404);
});

test("a list of pools that has not changed comes through the host as a 304 without a body", async () => {
  const poll = async () => {
    const etag = (await get("/api/pools")).headers.get("etag");
    const reply = await get("/api/pools", { "if-none-match": etag });
    expect([reply.status, reply.headers.get("etag"), await reply.text()]).toEqual([304, etag, ""]);
  };
  // The pools' first passes may still be changing them.
  await vi.waitFor(poll, { timeout: 60_000, interval: 200 });
});

test("the deployed bundle has the dashboard and none of the sandbox's troubles", async () => {
  const bundle = (await buildFunctions()).map(({ text }) => text).join();
  const phrases = ["Open the dashboard", "/sandbox/troubles", ...troubles.map(({ description }) => description)];
  expect(phrases.filter((phrase) => bundle.includes(phrase))).toEqual(["Open the dashboard"]);
});

test("a trouble is offered, and caused, only for the pools that it suits", async () => {
  const list = await (await get("/sandbox/troubles")).json();
  expect(list.troubles.find(({ id }) => id === "evict").pools).toEqual(["render"]);
  expect(await cause("evict", { pool: "runners" })).toMatchObject({
    status: 400,
    error: { message: 'pool: is "runners", but this trouble can strike render' },
  });
  expect((await cause("evict", ["render"])).status).toBe(400);
  expect(demo.azure.machines("runners").running).toBe(5);
});

test("failed allocations meet a change behind our back, and throttling lasts until faults are ended", async () => {
  const { azure } = demo;
  await cause("allocation", { pool: "runners" });
  expect((await cause("change", { pool: "runners" })).message).toBe("Raised the capacity of runners to 7.");
  await expect.poll(() => azure.faults.fired.createAllocationFails, { timeout: 30_000 }).toBeGreaterThan(0);

  await cause("throttle", {});
  const read = () => azure.handle({ method: "GET", url: `${azure.scaleSet("runners").id}?api-version=2026-04-01` });
  expect(read().status).toBe(429);
  await cause("calm", {});
  expect(read().status).toBe(200);
});
