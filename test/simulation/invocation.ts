import type { PipelineRequest, PipelineResponse } from "@azure/core-rest-pipeline";
import { createServices } from "../../src/app/services.ts";
import type { ClusterAccess } from "../../src/kubernetes/kubeconfig.ts";
import type { ApiReply, ClusterRequest } from "../../src/kubernetes/transport.ts";
import { StorageError } from "../../src/model/errors.ts";
import type { Clock, Services } from "../../src/model/ports/services.ts";
import { answerRequest, sandboxCredential } from "../../src/sandbox/http-client.ts";
import type { Table, TableWrite } from "../../src/store/table.ts";
import { SECOND } from "../support/world.ts";
import type { ArmExchange, UserRequest } from "./events.ts";
import type { Host } from "./platform.ts";
import type { Simulation } from "./simulation.ts";

/** The faults of hosts, of the wire and of bad timing, and what a rate is a share of. The sandbox has Azure's own. */
export const wireFaults = {
  hostKilled: "calls: the host dies, before or after the call lands",
  hostStalled: "calls: the host freezes, often for longer than its lease",
  armSlow: "ARM calls: many seconds on the way",
  armRequestLost: "ARM calls: never arrive",
  armReplyLost: "ARM calls: land, and the reply is lost",
  armLandsLate: "ARM writes: the caller gives up, and they land within two lease periods",
  storageSlow: "storage calls: seconds on the way",
  storageRequestLost: "storage calls: never arrive",
  storageReplyLost: "storage calls: land, and the reply is lost",
  storageLandsLate: "storage writes: the caller gives up, and then they land",
  clusterSlow: "Kubernetes calls: seconds on the way",
  clusterRequestLost: "Kubernetes calls: never arrive",
  clusterReplyLost: "Kubernetes calls: land, and the reply is lost",
  clusterLandsLate: "Kubernetes writes: the caller gives up, and then they land",
  nodeNeverJoins: "boots of new machines: no Node comes, or only as the machine is about to be stopped",
  podBindsLate: "cordons: a pod that the scheduler had just placed on the Node is bound seconds later",
  podToleratesCordon: "reads that show a cordoned Node empty: a pod that tolerates the cordon comes at once",
  restartedAtOnce: "machines that we park: someone starts them again at once",
  messageLost: "queue messages: never delivered",
  messageDoubled: "queue messages: delivered twice",
  messageLate: "queue messages: overtaken by later ones",
};

export type WireFault = keyof typeof wireFaults;

export interface WireCall {
  link: keyof typeof LINKS;
  what: string;
  writes?: boolean;
  /** A storage call's key, query or writes. */
  key?: unknown;
  givesUpAt?: number;
  landedAt?: number;
}

type Settle<T> = (value: T | undefined, error?: Error, call?: WireCall) => void;

const LINKS = {
  arm: { latencyMs: [40, 900], slowMs: 25 * SECOND, error: (message: string) => new Error(message) },
  cluster: { latencyMs: [5, 200], slowMs: 8 * SECOND, error: (message: string) => new Error(message) },
  storage: { latencyMs: [2, 60], slowMs: 8 * SECOND, error: (message: string) => new StorageError(message) },
};

/** One run of one function, cold, on one host. Each of its calls to the outside waits for the scheduler. */
export class Invocation {
  /** Calls and sleeps that have not returned. */
  waits = 0;
  /** The call whose reply it got last. */
  lastReply?: WireCall;
  hadStorageFault = false;
  readonly name: string;
  readonly kind: string;
  readonly request?: UserRequest;
  readonly startedAt: number;
  readonly onKilled: () => void;
  readonly httpClient = { sendRequest: (request: PipelineRequest) => this.#arm(request) };
  readonly services: Services;

  constructor(
    private readonly sim: Simulation,
    readonly host: Host,
    { id, kind, request, onKilled }: { id: number; kind: string; request?: UserRequest; onKilled: () => void },
  ) {
    const { storage, settings, scheduler, ids } = sim;
    this.name = `${host.name}/${kind}-${id}`;
    this.kind = kind;
    this.request = request;
    this.startedAt = sim.now;
    this.onKilled = onKilled;
    const clock: Clock = {
      now: () => scheduler.now + host.skewMs,
      sleep: (ms) => this.#wait((settle) => scheduler.after(ms, () => settle(undefined))),
      within: (ms, work) => work(timeLimit(scheduler.now + ms)),
    };
    this.services = createServices({
      settings,
      runtime: { clock, uuid: () => ids.guid(), log: (record) => sim.logged(this, record) },
      storage: {
        state: this.#table(storage.state, "state"),
        archive: this.#table(storage.archive, "archive"),
        queue: {
          send: (message, delayMs) =>
            this.#call({ link: "storage", what: "queue", writes: true }, () => sim.platform.enqueue(message, delayMs)),
        },
      },
      credential: sandboxCredential,
      httpClient: this.httpClient,
      kubernetesTransport: (access) => (request, signal) => this.#cluster(access, request, signal),
    });
  }

  #table(table: Table, name: string): Table {
    const call = <T>(op: string, key: unknown, land: () => Promise<T>, writes = false): Promise<T> =>
      this.#call({ link: "storage", what: `${name}.${op}`, key, writes }, land);
    const transact = async (partition: string, writes: TableWrite[]) => {
      const result = await table.transact(partition, writes);
      if (name === "state" && result !== "conflict") this.sim.monitor.stored(this, writes);
      return result;
    };
    const get: Table["get"] = (...args) =>
      call("get", args[1], () => table.get(...args)).catch((error: unknown) => {
        // A read of a cluster begins with its address, and can fail there without a call to the cluster.
        if (args[1].startsWith("address~")) this.sim.monitor.clusterCallFailed(this.sim.monitor.sending(this));
        throw error;
      });
    return {
      get,
      list: (...args) => call("list", args[1], () => table.list(...args)),
      scan: (...args) => call("scan", args[1], () => table.scan(...args)),
      transact: (...args) => call("transact", args[1], () => transact(...args), true),
      remove: (...args) => call("remove", args[1], () => table.remove(...args), true),
    };
  }

  async #arm(request: PipelineRequest): Promise<PipelineResponse> {
    const { azure, monitor } = this.sim;
    const writes = request.method !== "GET" && !/ResourceGraph|Credential/.test(request.url);
    const exchange = monitor.sending(this, writes ? request : undefined);
    const call = { link: "arm", what: request.method, writes, givesUpAt: abortsAt(request.abortSignal) } as const;
    const response = await this.#call(call, async () =>
      monitor.landing(exchange, () => answerRequest(azure, request, this.name)),
    );
    monitor.answered(exchange as ArmExchange);
    return response;
  }

  async #cluster(access: ClusterAccess, request: ClusterRequest, signal: AbortSignal): Promise<ApiReply> {
    const { monitor, clusters } = this.sim;
    const cluster = clusters.find(({ server }) => "server" in access && server === access.server);
    if (!cluster) throw new Error("No simulated cluster has that address.");
    const exchange = monitor.sending(this);
    const writes = request.method !== "GET";
    const call = { link: "cluster", what: request.method, writes, givesUpAt: abortsAt(signal) } as const;
    try {
      return await this.#call(call, async () => monitor.landingInCluster(exchange, cluster, request));
    } catch (error) {
      monitor.clusterCallFailed(exchange);
      throw error;
    }
  }

  #call<T>(call: WireCall, land: () => Promise<T>): Promise<T> {
    const { sim, host } = this;
    const { scheduler, random, settings } = sim;
    const { link, writes, givesUpAt = Infinity } = call;
    const { latencyMs, slowMs, error } = LINKS[link];
    const strikes = (fault: WireFault): boolean => sim.strikes(fault, this, call);
    const patienceMs = givesUpAt - scheduler.now;

    return this.#wait((settle) => {
      const delayMs = strikes(`${link}Slow`)
        ? random.between(SECOND, slowMs)
        : random.between(latencyMs[0], latencyMs[1]);
      const giveUp = (afterMs: number): void => {
        if (link === "storage") this.hadStorageFault = true;
        scheduler.after(Math.min(afterMs, patienceMs), () => settle(undefined, error("The connection was lost.")));
      };
      const landUnheard = (afterMs: number): void =>
        scheduler.after(afterMs, () => land().catch((thrown) => sim.crashed(this, thrown)));

      sim.trace?.call(this, call);
      if (sim.isDown(link)) {
        giveUp(delayMs);
      } else if (strikes("hostKilled")) {
        if (sim.killedCallLands()) landUnheard(delayMs);
        sim.platform.kill(host);
      } else if (strikes(`${link}RequestLost`)) {
        giveUp(random.between(delayMs, slowMs));
      } else if (writes && strikes(`${link}LandsLate`)) {
        giveUp(delayMs);
        landUnheard(random.between(delayMs, 2 * settings.leaseMs));
      } else if (strikes(`${link}ReplyLost`) || delayMs > patienceMs) {
        landUnheard(delayMs);
        giveUp(random.between(delayMs, slowMs));
      } else {
        if (strikes("hostStalled")) host.frozenUntil = scheduler.now + random.between(SECOND, 3 * settings.leaseMs);
        scheduler.after(delayMs, () => {
          call.landedAt = scheduler.now;
          land().then(
            (value) => settle(value, undefined, call),
            (thrown) => sim.crashed(this, thrown),
          );
        });
      }
    });
  }

  /** A frozen host hears of the outcome when it thaws, and a dead one never does. */
  #wait<T>(begin: (settle: Settle<T>) => void): Promise<T> {
    const { host, sim } = this;
    this.waits++;
    return new Promise((resolve, reject) => {
      const settle: Settle<T> = (value, error, call) => {
        const frozenMs = host.frozenUntil - sim.scheduler.now;
        if (host.dead) return;
        if (frozenMs > 0) return sim.scheduler.after(frozenMs, () => settle(value, error, call));
        this.waits--;
        this.lastReply = call;
        if (error) reject(error);
        else resolve(value as T);
      };
      if (!host.dead) begin(settle);
    });
  }
}

const abortsAt = (signal: unknown): number | undefined => Object(signal).abortsAt;

/** Stands in for a timeout's signal. The wire reads the time from it, so no timer has to be set and cancelled. */
function timeLimit(abortsAt: number): AbortSignal {
  const limit = { abortsAt, aborted: false, reason: undefined, onabort: null, throwIfAborted() {} };
  return Object.assign(new EventTarget(), limit);
}
