// The calls of Azure DevOps' distributed task API that a pool needs.
import type * as z from "zod";
import { type ArmOptions, attempt } from "../azure/connection.ts";
import { ArmError, asArmError, unreadable } from "../azure/failures.ts";
import { LISTED_SOURCE_TIMEOUT, SOURCE_TIMEOUT } from "../model/demand.ts";
import type { CloudFailure, Read } from "../model/failure.ts";
import type { AgentAction, AgentOutcome, JobRequest, PipelineAgent, PipelinesSource } from "../model/pipelines.ts";
import type { Pipelines } from "../model/ports/pipelines.ts";
import { type Instant, MINUTE, SECOND } from "../model/time.ts";
import { quoted } from "../model/wording.ts";
import { type DevOpsCall, DevOpsConnection } from "./connection.ts";
import { agentPoolReply, agentReply, jobRequestReply, parsePage, showsEnabled } from "./replies.ts";

const VERSION = { "api-version": "7.1" };
/** Each agent comes with its whole environment, so a large pool's list runs to megabytes. */
const AGENTS_TIMEOUT = 10 * SECOND;
/** A pool that was renamed keeps its id, and its name may go to another. */
const POOL_ID_KEPT_FOR = 10 * MINUTE;
const MOST_PAGES = 1000;
const UNCONFIRMED: CloudFailure = {
  kind: "transient",
  code: "UnreadableReply",
  message: "Azure DevOps' reply does not show the change",
};

type Listing = Omit<DevOpsCall, "method">;
type Pool = z.output<typeof agentPoolReply>;

export class PipelinesClient implements Pipelines {
  readonly #connection: DevOpsConnection;
  /** By the source's key. It only saves a call. */
  readonly #poolIds = new Map<string, { id: number; askedAt: Instant }>();

  constructor(private readonly options: ArmOptions) {
    this.#connection = new DevOpsConnection(options);
  }

  listJobs(source: PipelinesSource): Promise<Read<JobRequest[]>> {
    return this.#inPool(source, LISTED_SOURCE_TIMEOUT, async (poolId, terms) => {
      // This call is undocumented. With `$top` its reply has another shape, and counts finished jobs.
      const listing = { ...terms, path: `/${poolId}/jobrequests`, query: { completedRequestCount: "0" } };
      const open = (await this.#list(listing, jobRequestReply)).filter(({ result }) => result == null);
      return [...new Map(open.map((job) => [job.requestId, { agentId: job.reservedAgent?.id }])).values()];
    });
  }

  listAgents(source: PipelinesSource): Promise<Read<PipelineAgent[]>> {
    return this.#inPool(source, AGENTS_TIMEOUT, async (poolId, terms) => {
      const query = { includeAssignedRequest: "true", includeCapabilities: "true", ...VERSION };
      const agents = await this.#list({ ...terms, path: `/${poolId}/agents`, query }, agentReply, AGENTS_TIMEOUT);
      return agents.map(({ id, name, enabled, status, assignedRequest, systemCapabilities }) => ({
        organization: source.organization,
        poolId,
        id,
        name,
        computerName: systemCapabilities?.["Agent.ComputerName"],
        isEnabled: enabled,
        isOnline: status === "online",
        isAssigned: assignedRequest != null,
      }));
    });
  }

  mayManage(source: PipelinesSource): Promise<Read<boolean>> {
    const deadline = this.options.clock.now() + SOURCE_TIMEOUT;
    return attempt(async () => (await this.#findPool(source, deadline, { actionFilter: "manage" })) !== undefined);
  }

  async send({ kind, agent }: AgentAction, deadline: Instant): Promise<AgentOutcome> {
    const { organization, poolId, id, name } = agent;
    const call = { organization, path: `/${poolId}/agents/${id}`, query: VERSION, deadline };
    try {
      const enabled = kind === "enable";
      const reply = await this.#connection.call(
        kind === "remove" ? { ...call, method: "DELETE" } : { ...call, method: "PATCH", body: { id, name, enabled } },
      );
      const isConfirmed = kind === "remove" ? !reply.bodyAsText : showsEnabled(reply) === enabled;
      return isConfirmed ? { kind: "done" } : { kind: "failed", failure: UNCONFIRMED };
    } catch (error) {
      const { failure, mayHaveLanded } = asArmError(error);
      // Any other 404 may only mean that the identity no longer sees the pool.
      if (failure.code === "TaskAgentNotFoundException") return { kind: "gone" };
      const isUnsent = failure.kind === "transient" && !mayHaveLanded;
      return { kind: "failed", failure: isUnsent ? { ...failure, kind: "notSent" } : failure };
    }
  }

  async #inPool<T>(
    source: PipelinesSource,
    timeoutMs: number,
    read: (poolId: number, terms: Pick<DevOpsCall, "organization" | "deadline">) => Promise<T>,
  ): Promise<Read<T>> {
    const terms = { organization: source.organization, deadline: this.options.clock.now() + timeoutMs };
    const result = await attempt(async () => read(await this.#poolId(source, terms.deadline), terms));
    if (!result.ok && result.failure.kind === "notFound") this.#poolIds.delete(source.key);
    return result;
  }

  async #poolId(source: PipelinesSource, deadline: Instant): Promise<number> {
    const now = this.options.clock.now();
    const known = this.#poolIds.get(source.key);
    if (known && now < known.askedAt + POOL_ID_KEPT_FOR) return known.id;
    const { id } = usable(source, await this.#findPool(source, deadline));
    this.#poolIds.set(source.key, { id, askedAt: now });
    return id;
  }

  async #findPool({ organization, pool }: PipelinesSource, deadline: Instant, filter = {}): Promise<Pool | undefined> {
    const query = { poolName: pool, ...filter, ...VERSION };
    const pools = await this.#list({ organization, path: "", query, deadline }, agentPoolReply);
    return pools.find(({ name }) => name.toLowerCase() === pool.toLowerCase());
  }

  /** These lists are not known to have pages, but others of Azure DevOps do, and half a list is worse than none. */
  async #list<Item extends z.ZodType>(
    listing: Listing,
    item: Item,
    pageMs = SOURCE_TIMEOUT,
  ): Promise<z.output<Item>[]> {
    const pages: z.output<Item>[][] = [];
    let { query } = listing;
    while (pages.length < MOST_PAGES) {
      const deadline = Math.min(listing.deadline, this.options.clock.now() + pageMs);
      const reply = await this.#connection.call({ ...listing, method: "GET", query, deadline });
      pages.push(parsePage(reply, item));
      const continuationToken = reply.headers.get("x-ms-continuationtoken");
      if (!continuationToken) return pages.flat();
      query = { ...query, continuationToken };
    }
    throw unreadable("EndlessList", `A list went on for more than ${MOST_PAGES} pages`);
  }
}

function usable(source: PipelinesSource, pool: Pool | undefined): Pool {
  const name = quoted(source.pool);
  if (!pool) {
    const message = `${source.organization} has no agent pool ${name}, or the identity has no role in it`;
    throw new ArmError({ kind: "notFound", code: "NoSuchAgentPool", message }, false);
  }
  if (!pool.isHosted && !/elasticPool/i.test(pool.options)) return pool;
  const message = `Azure DevOps itself provides the machines of ${name}. Use a self-hosted pool`;
  throw new ArmError({ kind: "invalid", code: "NotSelfHosted", message }, false);
}
