import { createResourceGraph, resources } from "@azure/arm-resourcegraph/api";
import { isObject } from "../model/collections.ts";
import type { Orchestration } from "../model/observation.ts";
import { agentPoolId, type ClusterId, parseResourceId, type Scope } from "../model/resource-id.ts";
import type { ClusterRow, GraphRows, PowerCounts } from "../model/sweep.ts";
import type { Tags } from "../model/tags.ts";
import { SECOND } from "../model/time.ts";
import type { ArmConnection } from "./connection.ts";
import { ArmError } from "./failures.ts";
import { powerQuery, resourcesQuery } from "./graph-queries.ts";

const ROWS_PER_PAGE = 1000;
const MOST_PAGES = 50;
const LONGEST_QUOTA_WAIT = 10 * SECOND;

type QueryRow = Record<string, unknown> & { id: string };

/** One query for the sets and clusters of all scopes, and one for the machines of each kind of set. */
export async function readGraph(
  arm: ArmConnection,
  scopes: readonly Scope[],
  orchestrations: readonly Orchestration[],
): Promise<GraphRows> {
  const graph = new GraphSession(arm, [...new Set(scopes.map(({ subscription }) => subscription))]);
  const found: GraphRows = { sets: [], clusters: [], power: {} };
  for (const row of await graph.query(resourcesQuery(scopes))) {
    const resource = parseResourceId(row.id);
    if (resource?.kind === "cluster") found.clusters.push(clusterRow(resource, row));
    // A Flexible set without a profile has no capacity, and cannot be a pool.
    else if (resource?.kind === "scaleSet" && typeof row.capacity === "number")
      found.sets.push({ resource, capacity: row.capacity, tags: isObject(row.tags) ? (row.tags as Tags) : {} });
  }
  for (const orchestration of orchestrations) {
    const rows = await graph.query(powerQuery(scopes, orchestration));
    found.power[orchestration] = new Map(rows.map((row) => [row.id.toLowerCase(), powerCounts(row)]));
  }
  return found;
}

function clusterRow(resource: ClusterId, { nodeGroup, profiles }: QueryRow): ClusterRow {
  const pools = (Array.isArray(profiles) ? profiles : []).filter(isObject);
  return {
    resource,
    nodeGroup: String(nodeGroup ?? ""),
    pools: pools.map((properties) => ({ resource: agentPoolId(resource, String(properties.name)), properties })),
  };
}

function powerCounts({ total, running, deallocated }: QueryRow): PowerCounts {
  if (typeof total !== "number" || typeof running !== "number" || typeof deallocated !== "number")
    throw unusable("A row has no counts of machines");
  return { total, running, deallocated };
}

function unusable(message: string): ArmError {
  return new ArmError({ kind: "invalid", code: "UnusableAnswer", message }, false);
}

/** The queries of one sweep, one after the other. A sweep holds no lease, so it can wait for the quota to come back. */
class GraphSession {
  #waitMs = 0;

  constructor(
    private readonly arm: ArmConnection,
    private readonly subscriptions: string[],
  ) {}

  async query(query: string): Promise<QueryRow[]> {
    const rows: QueryRow[] = [];
    let skipToken: string | undefined;
    for (let pages = 0; pages < MOST_PAGES; pages++) {
      const page = await this.#page(query, skipToken);
      const data: unknown = page.data;
      if (!Array.isArray(data) || !data.every((row) => isObject(row) && typeof row.id === "string"))
        throw unusable("The answer is not a list of rows");
      rows.push(...data);
      skipToken = page.skipToken;
      if (skipToken) continue;
      if (String(page.resultTruncated) === "true") throw unusable("The answer was cut short");
      return rows;
    }
    throw unusable(`The answer went on for more than ${MOST_PAGES} pages`);
  }

  async #page(query: string, skipToken: string | undefined): ReturnType<typeof resources> {
    const { arm, subscriptions } = this;
    if (this.#waitMs > 0) await arm.options.clock.sleep(this.#waitMs);
    return resources(
      arm.client("graph", (credential, options) => createResourceGraph(credential, "", options)),
      { subscriptions, query, options: { top: ROWS_PER_PAGE, skipToken, resultFormat: "objectArray" } },
      {
        onResponse: ({ headers }) => {
          const seconds = Number(headers.get("x-ms-user-quota-resets-after")?.split(":")[2]) || 0;
          const spent = headers.get("x-ms-user-quota-remaining") === "0";
          this.#waitMs = spent ? Math.min(seconds * SECOND, LONGEST_QUOTA_WAIT) : 0;
        },
      },
    );
  }
}
