import { AsyncLocalStorage } from "node:async_hooks";
import { createHttpHeaders, type PipelineRequest, type PipelineResponse } from "@azure/core-rest-pipeline";
import { createServices } from "../../src/app/services.ts";
import type { ClusterAccess } from "../../src/kubernetes/kubeconfig.ts";
import type { ApiReply, ClusterRequest } from "../../src/kubernetes/transport.ts";
import type { Cluster } from "../../src/model/kubernetes/cluster.ts";
import type { Clock, Services } from "../../src/model/ports/services.ts";
import type { Leases } from "../../src/model/ports/store.ts";
import { PipelinesClient } from "../../src/pipelines/client.ts";
import type { HttpResponse } from "../../src/sandbox/arm/protocol.ts";
import { answerRequest, sandboxCredential } from "../../src/sandbox/http-client.ts";
import { isForPipelines } from "../../src/sandbox/pipelines/service.ts";
import { isForStorage } from "../../src/sandbox/queues.ts";
import { LEASE_PREFIX } from "../../src/store/leases.ts";
import { POOL_PREFIX } from "../../src/store/pool-rows.ts";
import type { Table, TableWrite } from "../../src/store/table.ts";
import { SECOND } from "../support/world.ts";
import type { ArmExchange, UserRequest } from "./events.ts";
import type { Host } from "./platform.ts";
import type { Simulation } from "./simulation.ts";
import { abortsAt, LINKS, timeLimit, type WireCall, type WireFault } from "./wire.ts";

type Settle<T> = (value: T | undefined, error?: Error, call?: WireCall) => void;

export interface InvocationOptions {
  id: number;
  kind: string;
  request?: UserRequest;
  onKilled: () => void;
  /** For an inline pass: the invocation that runs it. */
  parent?: Invocation;
}

const inlinePass = new AsyncLocalStorage<Invocation | undefined>();
// Node follows promises only from the first use on, which would make the first seed of a process unlike the others.
inlinePass.enterWith(undefined);

/**
 * One run of one function, cold, on one host. Each of its calls to the outside waits for the scheduler.
 * An inline pass counts as an invocation of its own, from lease to release: it has its own reads, and is no request.
 */
export class Invocation {
  /** Calls and sleeps that have not returned, those of its inline passes included. */
  readonly waits: { count: number };
  /** The call whose reply it got last. */
  lastReply?: WireCall;
  hadStorageFault = false;
  readonly name: string;
  readonly kind: string;
  readonly request?: UserRequest;
  /** The request that goes by its reads: its own, or the removal that it admits. */
  readonly readsFor?: UserRequest;
  readonly startedAt: number;
  readonly onKilled: () => void;
  readonly httpClient = {
    sendRequest: (request: PipelineRequest) =>
      isForPipelines(request.url) ? this.#caller().#pipelines(request) : this.#caller().#arm(request),
  };
  readonly services: Services;

  constructor(
    private readonly sim: Simulation,
    readonly host: Host,
    { id, kind, request, onKilled, parent }: InvocationOptions,
  ) {
    this.name = `${host.name}/${kind}-${id}`;
    this.kind = kind;
    this.request = request;
    this.readsFor = parent?.isRemoval ? parent.request : request;
    this.startedAt = sim.now;
    this.onKilled = onKilled;
    this.waits = parent?.waits ?? { count: 0 };
    this.services = parent?.services ?? this.#createServices();
  }

  #createServices(): Services {
    const { sim, host } = this;
    const { storage, settings, scheduler, ids } = sim;
    const clock: Clock = {
      now: () => scheduler.now + host.skewMs,
      sleep: (ms) => this.#caller().#wait((settle) => scheduler.after(ms, () => settle(undefined))),
      within: (ms, work) => work(timeLimit(scheduler.now + ms, (abort) => this.#at(scheduler.now + ms, abort))),
    };
    const services = createServices({
      settings,
      runtime: { clock, uuid: () => ids.guid(), log: (record) => sim.logged(this.#caller(), record) },
      storage: {
        state: this.#table(storage.state, "state"),
        archive: this.#table(storage.archive, "archive"),
        queue: {
          send: (message, delayMs) =>
            this.#caller().#call({ link: "storage", what: "queue", writes: true }, () =>
              sim.platform.enqueue(message, delayMs),
            ),
        },
      },
      credential: sandboxCredential,
      clusterCopies: host.clusterCopies,
      httpClient: this.httpClient,
      kubernetesTransport: (access) => (request, signal) => this.#caller().#cluster(access, request, signal),
    });
    services.store.leases = this.#tellingPassesApart(services.store.leases);
    const github = sim.githubWire?.portFor(host, () => this.#caller()) ?? services.github;
    // The app loads this client with its first call, in real time, while the virtual clock would run on.
    const access = {
      clock,
      uuid: services.uuid,
      log: services.log,
      credential: sandboxCredential,
      httpClient: this.httpClient,
    };
    const options = { ...access, throttles: services.store.throttles, endpoint: settings.pipelinesUrl };
    const pipelines = sim.ciServices.length > 0 ? new PipelinesClient(options) : services.pipelines;
    return { ...services, github, pipelines, cluster: (name) => this.#countingReads(services.cluster(name)) };
  }

  /** A read may be waiting for the list that another invocation on the host has begun, which is no call of its own. */
  #countingReads(cluster: Cluster): Cluster {
    const counted = (read: Cluster["read"]) => (signal: AbortSignal) => {
      this.waits.count++;
      return read(signal).finally(() => this.waits.count--);
    };
    return { ...cluster, read: counted(cluster.read), readRecent: counted(cluster.readRecent) };
  }

  get isRemoval(): boolean {
    return this.request?.method === "POST" && this.request.url.endsWith("/removals");
  }

  /** Only an inline pass asks for a short lease, and a removal request takes a lease for nothing else. */
  #tellingPassesApart(leases: Leases): Leases {
    const { platform } = this.sim;
    return {
      acquire: async (resourceKey, forMs) => {
        if (forMs === undefined && !this.isRemoval) return leases.acquire(resourceKey);
        const pass = platform.beginInlinePass(this);
        inlinePass.enterWith(pass);
        let grant: Awaited<ReturnType<Leases["acquire"]>> | undefined;
        try {
          grant = await leases.acquire(resourceKey, forMs);
          return grant;
        } finally {
          if (!grant || "busyUntil" in grant) platform.end(pass);
        }
      },
      release: async (lease) => {
        const caller = this.#caller();
        await leases.release(lease);
        if (caller !== this) platform.end(caller);
      },
    };
  }

  #caller(): Invocation {
    const pass = inlinePass.getStore();
    return pass?.services === this.services ? pass : this;
  }

  #table(table: Table, name: string): Table {
    const { monitor } = this.sim;
    const call = <T>(op: string, key: unknown, land: () => Promise<T>, writes = false): Promise<T> =>
      this.#caller().#call({ link: "storage", what: `${name}.${op}`, key, writes }, land);
    const transact = async (caller: Invocation, partition: string, writes: TableWrite[]) => {
      const result = await table.transact(partition, writes);
      if (name !== "state" || result === "conflict") return result;
      // A removal is stored inside its pass and on that pass's read. Unlike the pass's own writes, it needs no lease.
      const touches = (prefix: string): boolean => writes.some(({ key }) => key.startsWith(prefix));
      const isAdmission = caller !== this && this.isRemoval && touches(POOL_PREFIX) && !touches(LEASE_PREFIX);
      if (isAdmission) monitor.shareReads(caller, this);
      monitor.stored(isAdmission ? this : caller, writes);
      return result;
    };
    const get: Table["get"] = (...args) =>
      call("get", args[1], () => table.get(...args)).catch((error: unknown) => {
        // A read of a cluster begins with its address, and can fail there without a call to the cluster.
        if (args[1].startsWith("address~")) monitor.clusterCallFailed(monitor.sending(this.#caller()));
        throw error;
      });
    return {
      get,
      list: (...args) => call("list", args[1], () => table.list(...args)),
      scan: (...args) => call("scan", args[1], () => table.scan(...args)),
      transact: (...args) => call("transact", args[1], transact.bind(undefined, this.#caller(), ...args), true),
      remove: (...args) => call("remove", args[1], () => table.remove(...args), true),
    };
  }

  async #arm(request: PipelineRequest): Promise<PipelineResponse> {
    const { azure, monitor } = this.sim;
    const writes = request.method !== "GET" && !/ResourceGraph|Credential/.test(request.url);
    const exchange = monitor.sending(this, writes ? request : undefined);
    const call = { link: "arm", what: request.method, writes, givesUpAt: abortsAt(request.abortSignal) } as const;
    const answer = (): PipelineResponse => answerRequest(azure, request, this.name);
    const land = async () => (isForStorage(request.url) ? answer() : monitor.landing(exchange, answer));
    const reply = this.#call(call, land);
    monitor.tell("requested", this, request, reply);
    const response = await reply;
    if (!isForStorage(request.url)) monitor.answered(exchange as ArmExchange);
    return response;
  }

  async #pipelines(request: PipelineRequest): Promise<PipelineResponse> {
    const { method, url, abortSignal: signal } = request;
    const answer = (): HttpResponse =>
      this.sim.azure.handle({ method, url, body: request.body?.toString(), caller: this.name });
    const { status, headers, body } = await this.callCi({ method, url, signal }, answer);
    return { request, status, headers: createHttpHeaders(headers), bodyAsText: body };
  }

  async callCi(
    { method, url, signal }: { method: string; url: string; signal: unknown },
    answer: () => HttpResponse,
  ): Promise<HttpResponse> {
    const { sim } = this;
    const sent = { ...sim.monitor.sending(this), method, url };
    const call = { link: "ci", what: method, writes: method !== "GET", givesUpAt: abortsAt(signal) } as const;
    const exchange = await this.#call(call, async () => {
      const landed = { ...sent, response: answer(), landedAt: sim.now };
      sim.trace?.ciCall(landed);
      sim.monitor.calledCi(landed);
      return landed;
    });
    sim.monitor.tell("answeredByCi", exchange);
    return exchange.response;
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
      let delayMs = strikes(`${link}Slow`)
        ? random.between(SECOND, slowMs)
        : random.between(latencyMs[0], latencyMs[1]);
      for (const holdUp of sim.holdUps) delayMs += holdUp(this, call);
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

  /** A timer, which a frozen host runs late and a dead one never. */
  #at(time: number, task: () => void): void {
    const { host, sim } = this;
    sim.scheduler.after(time - sim.now, () => {
      if (host.frozenUntil > sim.now) this.#at(host.frozenUntil, task);
      else if (!host.dead) task();
    });
  }

  /** A frozen host hears of the outcome when it thaws, and a dead one never does. */
  #wait<T>(begin: (settle: Settle<T>) => void): Promise<T> {
    const { host, sim } = this;
    this.waits.count++;
    return new Promise((resolve, reject) => {
      const settle: Settle<T> = (value, error, call) => {
        const frozenMs = host.frozenUntil - sim.scheduler.now;
        if (host.dead) return;
        if (frozenMs > 0) return sim.scheduler.after(frozenMs, () => settle(value, error, call));
        this.waits.count--;
        this.lastReply = call;
        if (error) reject(error);
        else resolve(value as T);
      };
      if (!host.dead) begin(settle);
    });
  }
}
