import { type ArmCall, ArmRefusal, type ArmReply, type ArmRoute, dig, refuse } from "../../sandbox/arm/protocol.ts";
import type { GraphIndex } from "./graph-index.ts";
import { rowsOf } from "./queries.ts";

const mostRows = 1000;
const queriesPerWindow = 15;
const windowMs = 5000;

export function graphRoute(index: GraphIndex): ArmRoute {
  const quota = new Quota();
  return {
    name: "graph.query",
    method: "POST",
    shape: "Microsoft.ResourceGraph/resources/",
    // It has no right of its own: whoever may read a resource may read its row.
    rbacAction: "Microsoft.Compute/virtualMachineScaleSets/read",
    policies: [],
    handle: (call) => {
      const headers = quota.spend(call);
      return { ...answerPage(index, call), headers };
    },
  };
}

/** A page is an offset into whatever the rows are by then. */
function answerPage(index: GraphIndex, call: ArmCall): ArmReply {
  const { body, world } = call;
  if (!Array.isArray(body.subscriptions)) refuse(400, "BadRequest", "The sandbox needs a list of subscriptions.");
  const readable = body.subscriptions.map((id) => String(id).toLowerCase()).filter((id) => !index.hidden.has(id));
  if (readable.length === 0) refuse(403, "AccessDenied", "Access is denied to the requested resource.");
  index.catchUp();
  const rows = rowsOf(index, call, new Set(readable));
  const token = dig(body, "options", "$skipToken");
  const start = typeof token === "string" ? Number(atob(token)) : 0;
  const end = start + Math.min(Number(dig(body, "options", "$top") ?? 100), mostRows);
  const data = rows.slice(start, end).filter(() => !index.skippedShare || !world.random.chance(index.skippedShare));
  const page = { totalRecords: rows.length, count: data.length, data, facets: [], resultTruncated: "false" };
  if (end >= rows.length) return { status: 200, body: page };
  const rest = {
    paged: { $skipToken: btoa(String(end)) },
    cutShort: { resultTruncated: "true" },
    cutSilently: { totalRecords: data.length },
  }[String(body.query).includes("| summarize ") ? world.switches.summaryPastFirstPage : "paged"];
  return { status: 200, body: { ...page, ...rest } };
}

class Quota {
  private resetsAt = 0;
  private left = 0;

  spend({ world, record }: ArmCall): Record<string, string> {
    if (world.now >= this.resetsAt || !world.throttling) {
      this.resetsAt = world.now + windowMs;
      this.left = queriesPerWindow;
    }
    const seconds = Math.ceil((this.resetsAt - world.now) / 1000);
    const headers = {
      "x-ms-user-quota-remaining": String(Math.max(0, this.left - 1)),
      "x-ms-user-quota-resets-after": `00:00:0${seconds}`,
    };
    const bucket = "graph/queries";
    record.buckets = [bucket];
    if (this.left-- > 0) return headers;
    record.refusedBy = { bucket, until: world.now + seconds * 1000 };
    const error = { code: "RateLimiting", message: "Too many requests. Try again after the time in Retry-After." };
    throw new ArmRefusal(429, error, { headers: { ...headers, "retry-after": String(seconds) } });
  }
}
