import { createResourceGraph, resources } from "@azure/arm-resourcegraph/api";
import { isObject } from "../model/collections.ts";
import type { Orchestration } from "../model/observation.ts";
import { agentPoolId, type ClusterId, parseResourceId, type Scope } from "../model/resource-id.ts";
import type { AutoscaleSettingRow, ClusterRow, GraphRows, PowerCounts } from "../model/sweep.ts";
import type { Tags } from "../model/tags.ts";
import { SECOND } from "../model/time.ts";
import type { ArmConnection } from "./connection.ts";
import { ArmError } from "./failures.ts";
import { powerQuery, resourcesQuery } from "./graph-queries.ts";

const ROWS_PER_PAGE = 1000;
const MOST_PAGES = 50;
const LONGEST_QUOTA_WAIT = 10 * SECOND;

type QueryRow = Record<string, unknown> & { id: string };

interface QueryResult {
  rows: QueryRow[];
  /** Without a token for more, the last page says that rows are missing, or is so full that some may be. */
  end: "whole" | "cutShort" | "fullPage";
}

/** One query for the sets, clusters and autoscale settings of all scopes, and one for the machines of each kind of set. */
export async function readGraph(
  arm: ArmConnection,
  scopes: readonly Scope[],
  orchestrations: readonly Orchestration[],
): Promise<GraphRows> {
  const graph = new GraphSession(arm, [...new Set(scopes.map(({ subscription }) => subscription))]);
  const found: Required<GraphRows> = { sets: [], setsWithoutSize: [], clusters: [], autoscaleSettings: [], power: {} };
  const listed = await graph.query(resourcesQuery(scopes));
  if (listed.end === "cutShort") throw unusable("The answer was cut short");
  for (const row of listed.rows) {
    const resource = parseResourceId(row.id);
    if (!resource) found.autoscaleSettings.push(...autoscaleSettingRows(row));
    else if (resource.kind === "cluster") found.clusters.push(clusterRow(resource, row));
    else if (resource.kind === "scaleSet" && typeof row.capacity === "number")
      found.sets.push({ resource, capacity: row.capacity, tags: isObject(row.tags) ? (row.tags as Tags) : {} });
    else if (resource.kind === "scaleSet") found.setsWithoutSize.push(resource);
  }
  for (const orchestration of orchestrations) {
    const rows = await readSummary(graph, (after) => powerQuery(scopes, orchestration, after), found.sets);
    found.power[orchestration] = new Map(rows.map((row) => [row.id.toLowerCase(), powerCounts(row)]));
  }
  return found;
}

/**
 * Microsoft's pages disagree on whether a `summarize` has more than a first page. Where it ends early, the query is sent
 * again for the sets after its last row. A full page that reaches the last known set is whole, and costs no further call.
 */
async function readSummary(
  graph: GraphSession,
  queryAfter: (key?: string) => string,
  sets: GraphRows["sets"],
): Promise<QueryRow[]> {
  const all: QueryRow[] = [];
  for (let parts = 0; parts < MOST_PAGES; parts++) {
    const { rows, end } = await graph.query(queryAfter(all.at(-1)?.id));
    all.push(...rows);
    const last = rows.at(-1)?.id;
    if (end === "whole") return all;
    if (last === undefined) throw unusable("The answer was cut short");
    if (end === "fullPage" && !sets.some(({ resource }) => resource.key > last)) return all;
  }
  throw unusable(`The answer went on for more than ${MOST_PAGES} pages`);
}

function autoscaleSettingRows({ id, target, enabled }: QueryRow): AutoscaleSettingRow[] {
  const set = parseResourceId(String(target));
  if (set?.kind !== "scaleSet") return [];
  // A setting that does not say whether it is on may well be.
  const isOff = String(enabled).toLowerCase() === "false";
  return [{ id, name: id.slice(id.lastIndexOf("/") + 1), target: set.key, enabled: !isOff }];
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

  async query(query: string): Promise<QueryResult> {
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
      if (String(page.resultTruncated) === "true") return { rows, end: "cutShort" };
      // A result that came with a token is paged, so its last page is its end.
      return { rows, end: pages === 0 && data.length >= ROWS_PER_PAGE ? "fullPage" : "whole" };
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
