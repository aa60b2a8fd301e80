import type { PipelineRequest, PipelineResponse } from "@azure/core-rest-pipeline";
import type { ApiReply, ClusterRequest } from "../../src/kubernetes/transport.ts";
import type { PoolRecord } from "../../src/model/record.ts";
import type { PoolSpec } from "../../src/model/spec/schema.ts";
import { runnerPrefixOf } from "../../src/plan/demand/jobs.ts";
import type { CallRecord } from "../../src/sandbox/audit.ts";
import type { ScaleSetState } from "../../src/sandbox/compute/model.ts";
import type { SimulatedCluster } from "../../src/sandbox/kubernetes/cluster.ts";
import { decodePool, POOL_PREFIX } from "../../src/store/pool-rows.ts";
import type { Row, TableWrite } from "../../src/store/table.ts";
import { checkers } from "./checkers/index.ts";
import type {
  ArmExchange,
  CiExchange,
  Commit,
  Exchange,
  Listener,
  MachineChange,
  Reply,
  UserRequest,
  Write,
  WriteBody,
  WriteKind,
} from "./events.ts";
import type { Invocation } from "./invocation.ts";
import type { Simulation } from "./simulation.ts";
import { Suspensions } from "./suspensions.ts";
import { type ArmReads, ClusterReads, type View, viewOf, withReply } from "./view.ts";
import { WatchedPool } from "./watched-pool.ts";

export const isWrite = ({ method, rbacAction = "" }: CallRecord): boolean =>
  method !== "GET" && !/(\/read|Credential\/action)$/.test(rbacAction);

function kindOf(method: string, path: string): WriteKind {
  if (method !== "POST") return method === "PATCH" ? "grow" : "put";
  return path.endsWith("/start") ? "start" : path.endsWith("/deallocate") ? "deallocate" : "delete";
}

function idsOf(path: string, body: Partial<WriteBody> | undefined): string[] | undefined {
  return /Compute\/virtualMachines\/([^/]+)/i.exec(path)?.slice(1) ?? body?.instanceIds ?? body?.machineNames;
}

/** A capacity without the standby pool that Azure may count in it, as the truth has it. */
function inMembers(body: WriteBody, { standbyInCapacity }: ScaleSetState): WriteBody {
  return body?.sku ? { ...body, sku: { ...body.sku, capacity: body.sku.capacity - standbyInCapacity } } : body;
}

function operationOf(call: CallRecord, { headers, bodyAsText }: PipelineResponse): string | undefined {
  const url =
    call.method === "GET"
      ? bodyAsText?.includes('"status":"Succeeded"') && call.path
      : headers.get("azure-asyncoperation");
  return /\/operations\/([^?]+)/.exec(url || "")?.[1];
}

/** The manual's three minutes, and what the hosts' clocks may differ by. */
const READ_ADMITS_FOR = 185_000;

/** What one invocation has been shown, and has committed last. */
class Knowledge {
  readonly reads = new Map<WatchedPool, ArmReads>();
  readonly sets = new Map<string, ScaleSetState>();
  cluster?: ClusterReads;
  commit?: Commit;
}

/** Turns the traffic into the events that the checkers judge. */
export class Monitor {
  readonly pools: WatchedPool[] = [];
  readonly suspensions: Suspensions;
  /** The checkers, and whatever in the workload waits for its moment. */
  readonly listeners: Listener[];
  readonly #lastPassViews = new Map<WatchedPool, View>();
  readonly #putOffNotes = new Map<WatchedPool, string | undefined>();
  readonly #knowledge = new WeakMap<Invocation, Knowledge>();
  readonly #observedAt = new Map<WatchedPool, number | undefined>();
  readonly #byId = new Map<string, WatchedPool>();
  #lastCall?: CallRecord;
  /** The changes that the call which is landing has made. They are told after the call itself. */
  #effects?: [WatchedPool, MachineChange][];

  constructor(private readonly sim: Simulation) {
    this.suspensions = new Suspensions(sim);
    this.listeners = checkers.map(([promise, checker]) =>
      checker({ sim, fail: (pool, message) => sim.violate(promise, pool?.label, message) }),
    );
    sim.azure.onCall((call) => (this.#lastCall = call));
    sim.azure.onChange((change) => {
      const pool = this.#poolOf(change.kind === "machine" ? change.after.setId : change.after.id);
      if (pool && change.kind === "machine") {
        if (this.#effects) this.#effects.push([pool, change]);
        else this.#changed(pool, change);
      } else pool?.changed(change);
    });
  }

  watch(name: string, resource: { id: string; name: string }): WatchedPool {
    const pool = new WatchedPool(this.sim, name, resource);
    this.pools.push(pool);
    for (const id of [pool.resourceId, pool.setId]) this.#byId.set(id.toLowerCase(), pool);
    return pool;
  }

  tell<Event extends keyof Listener>(event: Event, ...facts: Parameters<NonNullable<Listener[Event]>>): void {
    for (const listener of this.listeners) (listener[event] as ((...facts: unknown[]) => void) | undefined)?.(...facts);
  }

  asked(request: UserRequest): void {
    this.suspensions.asked(request);
    this.tell("asked", request);
  }

  replied(request: UserRequest, reply: Reply, startedAt: number): void {
    this.suspensions.replied(request, reply);
    if (request.method === "PUT" && /^pools\/[^/]+$/.test(request.url) && reply.status === 200) {
      const spec = request.body as PoolSpec;
      this.#poolOf(spec.resourceId)?.confirmed(spec, startedAt);
    }
    this.tell("replied", request, reply, startedAt);
  }

  shareReads(from: Invocation, to: Invocation): void {
    const { reads, sets, cluster } = this.#known(from);
    Object.assign(this.#known(to), { reads, sets, cluster });
  }

  stored(writer: Invocation, writes: readonly TableWrite[]): void {
    this.tell("rows", writer, writes);
    for (const row of writes.filter(({ key }) => key.startsWith(POOL_PREFIX))) {
      const { record } = decodePool(row as TableWrite & Row);
      const pool = record
        ? this.#poolOf(record.spec.resourceId)
        : this.pools.find(({ name, stored }) => stored && row.key === POOL_PREFIX + name);
      if (!pool) continue;
      const invocation = this.#unlessPuttingOff(writer, pool, record);
      const known = this.#known(invocation);
      const before = pool.stored;
      const observedAt = record?.report.observedAt;
      const observed = observedAt !== undefined && observedAt !== this.#observedAt.get(pool);
      this.#observedAt.set(pool, observedAt);
      for (const each of this.pools) each.noteLinks();
      pool.store(record, invocation, { observed, tags: known.sets.get(pool.setId)?.tags });
      const view = viewOf(pool, known.reads.get(pool) ?? {}, known.cluster, observed);
      known.commit = { pool, invocation, before, after: pool.stored, view, observed, at: this.sim.now, writes: [] };
      const last = this.#lastPassViews.get(pool);
      if (last && invocation.startedAt < last.readAt + READ_ADMITS_FOR) known.commit.lastPassView = last;
      if (observed && view) this.#lastPassViews.set(pool, view);
      known.commit.isHeldToPreview = record?.report.held.some(({ reason }) => reason === "MoreThanPreviewed");
      known.commit.hasShortfall = record?.shortfall !== undefined;
      this.sim.trace?.note(
        invocation.name,
        `stores ${pool.describeStored()}`,
        pool.label,
        pool.storedAt < this.sim.now,
      );
      this.tell("stored", known.commit);
    }
  }

  sending(invocation: Invocation, write?: PipelineRequest): Exchange {
    const exchange = {
      invocation,
      sentAt: this.sim.now,
      after: invocation.lastReply,
      commit: this.#known(invocation).commit,
    };
    if (!write) return exchange;
    const [path] = write.url.split("?");
    const ids = idsOf(path, typeof write.body === "string" ? JSON.parse(write.body) : undefined) ?? [];
    const sending = { ...exchange, kind: kindOf(write.method, path), ids };
    this.tell("sending", sending);
    return sending;
  }

  landing(exchange: Exchange, land: () => PipelineResponse): PipelineResponse {
    const effects: [WatchedPool, MachineChange][] = [];
    this.#effects = effects;
    const response = land();
    this.#effects = undefined;
    const call = this.#lastCall as CallRecord;
    const landed = Object.assign(exchange, { call, operationId: operationOf(call, response) });
    this.tell("called", landed);
    if (isWrite(call)) this.#wrote(landed);
    for (const effect of effects) this.#changed(...effect);
    return response;
  }

  /** Keeps what each invocation was last shown of each pool. */
  answered(exchange: ArmExchange): void {
    const { invocation, call } = exchange;
    this.tell("answered", exchange);
    if (isWrite(call)) return;
    const { reads, sets } = this.#known(invocation);
    const show = (shown: CallRecord): void => {
      const pool = this.#poolOf(shown.resourceId);
      if (pool) reads.set(pool, withReply(reads.get(pool) ?? {}, shown));
    };
    for (const set of call.served?.sets ?? []) {
      sets.set(set.id, set);
      // An agent pool's scale set is first found in its node group's list.
      if (call.name === "scaleSet.list" && call.served && invocation.kind !== "sweep")
        show({ ...call, name: "scaleSet.get", resourceId: set.id, served: { ...call.served, sets: [set] } });
    }
    show(call);
  }

  /** A pool at rest writes nothing to its CI system either. */
  calledCi(exchange: CiExchange): void {
    this.tell("calledCi", exchange);
    const { method, response, commit } = exchange;
    if (method === "GET" || response.status >= 300) return;
    const writer = commit?.pool ?? this.#poolOfRunnerIn(exchange);
    for (const pool of writer ? [writer] : this.pools) if (pool.ci) pool.ci.writtenAt = this.sim.now;
  }

  /** A call for a runner follows no commit, and the runner's name tells whose it is. */
  #poolOfRunnerIn({ url, response }: CiExchange): WatchedPool | undefined {
    const id = Number(/\/runners\/(\d+)/.exec(url)?.[1]);
    const runner = url.endsWith("/generate-jitconfig")
      ? JSON.parse(response.body).runner
      : [...(this.sim.github?.jitConfigs.values() ?? [])].find((each) => each.id === id);
    return this.pools.find(({ stored }) => stored && runner?.name.startsWith(runnerPrefixOf(stored.spec)));
  }

  landingInCluster(exchange: Exchange, cluster: SimulatedCluster, request: ClusterRequest): ApiReply {
    const { invocation, commit } = exchange;
    const { method, path, body } = request;
    if (method === "GET") {
      const reply = cluster.handleAtOnce({ ...request, caller: invocation.name });
      if (invocation.kind === "pods") return reply;
      const reads = this.#clusterReads(invocation);
      reads.add(cluster, request, reply.body, this.sim.now, commit !== undefined);
      // A watch that is refused or too old leads to a list.
      const answers = request.streamSilenceMs ? [403, 410] : [404];
      if (reply.status >= 300 && !answers.includes(reply.status)) this.clusterCallFailed(exchange);
      if (path.endsWith("autoscaler-status")) this.tell("readCluster");
      return reply;
    }
    const name = path.split("/").at(method === "POST" ? -2 : -1) ?? "";
    const node = method === "POST" ? undefined : cluster.findNode(name);
    const named = { node: node && { ...node }, pod: method === "POST" ? cluster.pods(name)[0] : undefined };
    const reply = cluster.handle({ ...request, caller: invocation.name });
    this.sim.trace?.note(
      invocation.name,
      `${method} ${path} ${JSON.stringify(Object(body).spec) ?? ""} -> ${reply.status}`,
    );
    if (reply.status < 300) this.tell("wroteToCluster", { ...exchange, request, ...named });
    return reply;
  }

  clusterCallFailed({ invocation, commit }: Exchange): void {
    if (!commit) this.#clusterReads(invocation).failed = true;
  }

  #clusterReads(invocation: Invocation): ClusterReads {
    const known = this.#known(invocation);
    known.cluster ??= new ClusterReads();
    return known.cluster;
  }

  /** The note that a request's first pass is put off is that pass's write, and none of the request's. */
  #unlessPuttingOff(writer: Invocation, pool: WatchedPool, record: PoolRecord | undefined): Invocation {
    const note = record?.report.held.find(({ message }) => message.startsWith("Its pass is put off"))?.message;
    const isNew = note !== undefined && note !== this.#putOffNotes.get(pool);
    this.#putOffNotes.set(pool, note);
    return isNew ? Object.create(writer, { request: { value: undefined } }) : writer;
  }

  #known(invocation: Invocation): Knowledge {
    const known = this.#knowledge.get(invocation) ?? new Knowledge();
    this.#knowledge.set(invocation, known);
    return known;
  }

  /** The checkers come first, so that they find the machine's past as it was before the change. */
  #changed(pool: WatchedPool, change: MachineChange): void {
    this.tell("changed", pool, change);
    pool.changed(change);
  }

  #wrote(exchange: ArmExchange): void {
    const { call } = exchange;
    const pool = this.#poolOf(call.resourceId) ?? exchange.commit?.pool;
    if (!pool) throw new Error(`${call.name} went to a resource that is no pool's.`);
    const body = inMembers(call.body as WriteBody, this.sim.azure.scaleSet(pool.setId));
    const ids = idsOf(call.path, body);
    const commit = exchange.commit?.pool === pool ? exchange.commit : undefined;
    const named = (ids ?? []).flatMap(
      (id) =>
        commit?.view?.machines.find(
          ({ instanceId, computerName }) => instanceId === id || computerName.toLowerCase() === id,
        ) ?? [],
    );
    const write: Write = { ...exchange, pool, kind: kindOf(call.method, call.path), body, ids, named, commit };
    commit?.writes.push(write);
    this.tell("wrote", write);
    if (commit?.view && commit.after)
      this.tell("wroteAsPlanned", { ...write, commit, view: commit.view, stored: commit.after });
    pool.wrote(write);
  }

  #poolOf(resourceId = ""): WatchedPool | undefined {
    return this.#byId.get(resourceId.toLowerCase());
  }
}
