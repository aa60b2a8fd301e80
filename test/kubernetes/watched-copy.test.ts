import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { createCluster } from "../../src/kubernetes/cluster.ts";
import { ClusterCopies } from "../../src/kubernetes/copy/copies.ts";
import { httpsTransport } from "../../src/kubernetes/https-transport.ts";
import { SimulatedCluster } from "../../src/sandbox/kubernetes/cluster.ts";
import { serveCluster } from "../../src/sandbox/kubernetes/server.ts";
import { minutes } from "../sandbox/rig.ts";
import { clusterRig, readValue, signal } from "./rig.ts";

const names = ({ pods }) => pods.map(({ name }) => name);
const contents = ({ nodes, pods, daemonSets, budgets }) => ({ nodes, pods, daemonSets, budgets });

/** A cluster of three Nodes and three pods that has been read once. `calls` gives the requests for pods since its last use. */
async function warmRig() {
  const rig = clusterRig({ running: 3 });
  const { cluster, adapter } = rig;
  cluster.run({ name: "web", kind: "Deployment", replicas: 3 });
  const first = await rig.read();
  const paths = [];
  cluster.intercept = ({ path }) => void paths.push(path);
  const calls = (resource = "pods") => {
    const own = paths.splice(0).filter((path) => path.includes(`/${resource}?`));
    const count = (mark) => own.filter((path) => path.includes(mark)).length;
    return { lists: count("limit=250"), watches: count("watch=1") };
  };
  const recent = async () => readValue(await adapter.readRecent(signal));
  return { ...rig, first, calls, recent };
}

describe("a read after the first", () => {
  test("hears of new, changed and finished pods by a watch, and lists nothing", async () => {
    const { cluster, read, calls } = await warmRig();
    cluster.run({ name: "job", replicas: 2, cores: 64 });
    cluster.finish("web-1");
    const snapshot = await read();
    expect(names(snapshot)).toEqual(["job-0", "job-1", "web-0", "web-2"]);
    expect([snapshot.unconfirmed, calls()]).toEqual([undefined, { lists: 0, watches: 1 }]);
  });

  test("gives the same objects for what has not changed, and heartbeats make no new generation", async () => {
    const { cluster, read, first, wait } = await warmRig();
    wait(minutes(6));
    const later = await read();
    expect(later.pods).toBe(first.pods);
    expect(later.nodes[0].heartbeatAt).toBeGreaterThan(first.nodes[0].heartbeatAt);
    expect(later.generation).toBe(first.generation);
    cluster.editNode(first.nodes[0].name, { cordoned: true });
    const cordoned = await read();
    expect(cordoned.nodes[1]).toBe(later.nodes[1]);
    expect(cordoned.generation).not.toBe(first.generation);
  });

  test.each([
    ["in an event", ({ api }) => api.journal.compact()],
    ["as a status", ({ api }) => Object.assign(api.watchCache, { fault: () => "gone" })],
  ])("lists again after a 410 %s, and misses no deletion", async (_, expire) => {
    const { cluster, read, first, calls } = await warmRig();
    cluster.delete("web-0");
    expire(cluster);
    const { pods } = await read();
    expect([names({ pods }), calls()]).toEqual([["web-1", "web-2"], { lists: 1, watches: 1 }]);
    expect(pods[0]).toBe(first.pods[1]);
  });

  test("resumes a stream that was cut in the middle of a line", async () => {
    const { cluster, read, calls } = await warmRig();
    cluster.run({ name: "job", replicas: 3 });
    let cuts = 2;
    cluster.api.watchCache.fault = () => (cuts-- > 0 ? "cut" : undefined);
    expect((await read()).pods).toHaveLength(6);
    expect(calls().lists).toBe(0);
  });

  test("does not take a silent stream for no news, and after three stops watching for a while", async () => {
    const { cluster, recent, calls, wait } = await warmRig();
    cluster.api.watchCache.fault = () => "silent";
    for (const [round, watches] of [1, 1, 1, 0].entries()) {
      cluster.run({ name: `job${round}` });
      expect(names(await recent())).toContain(`job${round}-0`);
      expect(calls()).toEqual({ lists: 1, watches });
    }
    cluster.api.watchCache.fault = undefined;
    wait(minutes(1));
    await recent();
    expect(calls()).toEqual({ lists: 0, watches: 1 });
  });

  test("fails while the cluster is unreachable, and then resumes", async () => {
    const { cluster, adapter, read, calls, wait } = await warmRig();
    cluster.beUnreachable(minutes(1));
    expect(await adapter.readRecent(signal)).toMatchObject({ failure: { kind: "unreachable" } });
    wait(minutes(1));
    cluster.run({ name: "job" });
    expect([names(await read()), calls().lists]).toEqual([["job-0", "web-0", "web-1", "web-2"], 0]);
  });

  test("says that it is unconfirmed when the server's cache is behind, or else lists", async () => {
    const { cluster, read, recent } = await warmRig();
    cluster.api.watchCache.stall();
    cluster.run({ name: "job" });
    expect(await recent()).toMatchObject({ unconfirmed: true, pods: { length: 3 } });
    const confirmed = await read();
    expect([confirmed.unconfirmed, confirmed.pods.length]).toEqual([undefined, 4]);
  });

  test("shows every pod that was bound before a cordon that it shows", async () => {
    const { cluster, now, names: nodes } = await warmRig();
    const send = cluster.transport();
    let beforeNodes = async () => {};
    const adapter = createCluster(async (request) => {
      if (request.path.includes("/nodes?")) await beforeNodes();
      return send(request);
    }, now);
    await adapter.read(signal);
    beforeNodes = async () => {
      beforeNodes = async () => {};
      await new Promise(setImmediate);
      cluster.run({ name: "late" }, nodes[0]);
      cluster.editNode(nodes[0], { cordoned: true });
    };
    const snapshot = readValue(await adapter.read(signal));
    expect([snapshot.nodes[0].unschedulable, names(snapshot)[0]]).toEqual([true, "late-0"]);
  });

  test.each([2, 30])("starts afresh when the name leads to another cluster, which has %i pods", async (replicas) => {
    const old = clusterRig();
    const other = new SimulatedCluster(old.azure);
    other.join(old.azure.addScaleSet({ name: "other", running: 3 }).id);
    old.cluster.run({ name: "old", replicas: 6 });
    other.run({ name: "other", replicas });
    let { cluster } = old;
    const adapter = createCluster((request) => cluster.transport()(request), old.now);
    await adapter.read(signal);
    cluster = other;
    expect(contents(readValue(await adapter.read(signal)))).toEqual(
      contents(readValue(await createCluster(other.transport(), old.now).read(signal))),
    );
  });
});

test("a role without watch lists each time, and a watch is tried again after ten minutes", async () => {
  const { cluster, adapter, recent, calls, wait } = await warmRig();
  cluster.api.allowsWatch = false;
  for (const [round, watches] of [1, 0, 0].entries()) {
    cluster.run({ name: `job${round}` });
    expect(names(await recent())).toContain(`job${round}-0`);
    expect(calls()).toEqual({ lists: 1, watches });
  }
  expect(readValue(await adapter.mayWatch(signal))).toBe(false);
  cluster.api.allowsWatch = true;
  calls();
  wait(minutes(10));
  await recent();
  expect(calls()).toEqual({ lists: 0, watches: 1 });
});

describe("a cold start", () => {
  test("lists once for readers that come together", async () => {
    const { cluster, calls, now } = await warmRig();
    const adapter = createCluster(cluster.transport(), now);
    const readings = await Promise.all(Array.from({ length: 5 }, () => adapter.read(new AbortController().signal)));
    expect(new Set(readings.map((reading) => readValue(reading).pods)).size).toBe(1);
    expect(calls().lists).toBe(1);
  });

  test("that runs out of time is finished by the next reader, who then catches up", async () => {
    const { cluster, now, calls } = await warmRig();
    cluster.api.pageSize = 1;
    const [send, deadline] = [cluster.transport(), new AbortController()];
    const adapter = createCluster((request) => {
      if (/pods\?.*continue/.test(request.path)) deadline.abort();
      return send(request);
    }, now);
    expect(await adapter.read(deadline.signal)).toMatchObject({ failure: { kind: "unreachable" } });
    cluster.delete("web-0");
    expect(names(readValue(await adapter.read(signal)))).toEqual(["web-1", "web-2"]);
    expect(calls().lists).toBe(3);
  });
});

test("the poll for pending pods backs off while it fails", async () => {
  const { cluster, adapter, wait } = clusterRig();
  cluster.intercept = () => ({ status: 503, body: {} });
  for (let tick = 0; tick < 60; tick++) {
    expect(await adapter.pendingPods(signal)).toMatchObject({ kind: "failed" });
    wait(10_000);
  }
  expect(cluster.audit.reads).toBeLessThan(16);
  cluster.intercept = undefined;
  wait(minutes(1));
  expect(await adapter.pendingPods(signal)).toMatchObject({ kind: "read" });
});

test("a copy that nobody uses is dropped", () => {
  let now = 0;
  const copies = new ClusterCopies(() => now);
  const [used, unused] = [copies.of("used"), copies.of("unused")];
  for (; now < minutes(60); now += minutes(10)) expect(copies.of("used")).toBe(used);
  expect(copies.of("unused")).not.toBe(unused);
});

test("whatever happens, a confirmed read equals a new process's list", async () => {
  const steps = {
    run: ({ cluster }, n) => cluster.run({ name: `job${n}`, replicas: n, runMs: minutes(n) }),
    remove: ({ cluster }, n) => cluster.delete(`job${n}`),
    cordon: ({ cluster, names: nodes }, n) => cluster.editNode(nodes[n % 3], { cordoned: n < 3 }),
    budget: ({ cluster }, n) => cluster.setBudget(`job${n}`, 1),
    wait: ({ wait }, n) => wait(minutes(n)),
    compact: ({ cluster }) => cluster.api.journal.compact(),
    stall: ({ cluster }, n) => [cluster.api.watchCache.stall()].map((resume) => n > 2 && resume()),
    age: ({ cluster }, n) => Object.assign(cluster.api.watchCache, { hearsOfProgress: n > 2 }),
    fault: ({ cluster }, n) => Object.assign(cluster.api.watchCache, { fault: () => ["cut", "silent", "gone"][n - 1] }),
  };
  const step = fc.tuple(fc.constantFrom(...Object.keys(steps)), fc.integer({ min: 1, max: 5 }), fc.boolean());
  const property = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 30 }), async (story) => {
    const rig = await warmRig();
    for (const [name, n, confirms] of story) {
      steps[name](rig, n);
      const [snapshot] = await Promise.all([confirms ? rig.read() : rig.recent(), rig.recent()]);
      if (!confirms && snapshot.unconfirmed) continue;
      const listed = readValue(await createCluster(rig.cluster.transport(), rig.now).read(signal));
      expect(contents(snapshot)).toEqual(contents(listed));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test("over HTTPS, the live watch tells of a pending pod, and reads then list and watch nothing", async () => {
  const { cluster, calls } = await warmRig();
  const server = await serveCluster(cluster, "token");
  onTestFinished(server.close);
  const adapter = createCluster(httpsTransport({ kubeconfig: server.kubeconfig, context: "sandbox" }), Date.now);
  const stop = new AbortController();
  cluster.api.watchCache.fault = () => void setImmediate(() => cluster.run({ name: "big", cores: 64 }));
  let following: Promise<void>;
  await new Promise((resolve) => {
    following = adapter.follow(Date.now() + minutes(1), resolve, stop.signal);
  });
  calls();
  expect(readValue(await adapter.pendingPods(signal))).toEqual([cluster.pods("big")[0].uid]);
  expect(names(readValue(await adapter.readRecent(signal)))).toContain("big-0");
  expect(calls()).toEqual({ lists: 0, watches: 0 });

  stop.abort();
  await following;
  cluster.delete("big");
  expect(readValue(await adapter.pendingPods(signal))).toEqual([]);
});
