import * as z from "zod";
import type { Immutable } from "../collections.ts";
import {
  decimal,
  duration,
  expected,
  fields,
  flag,
  listOf,
  matching,
  oneOf,
  spelled,
  text,
  wholeNumber,
} from "../input/fields.ts";
import { LIMITS } from "../limits.ts";
import { parseResourceId } from "../resource-id.ts";
import { parseQuantity } from "./quantity.ts";
import { formatTaint, isWellFormedTaint, parseTaint } from "./taints.ts";

const KEY = /^([a-z0-9][a-z0-9.-]{0,252}\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const A_KEY = "a key such as team or example.com/team";

function readClusterName(written: string): string | undefined {
  if (/^\/*subscriptions\//i.test(written)) {
    const resource = parseResourceId(written);
    return resource?.kind === "cluster" ? resource.id : undefined;
  }
  return /^[^\s\p{C}]{1,253}$/u.test(written) && !written.includes("://") ? written : undefined;
}

function readTaint(written: string): string | undefined {
  const taint = parseTaint(written.trim());
  return isWellFormedTaint(taint) ? formatTaint(taint) : undefined;
}

function keyedBy(value: z.ZodType<string>): z.ZodType<Record<string, string>> {
  return z.record(z.string().regex(KEY), value, {
    error: (issue) => (issue.code === "invalid_key" ? `must be ${A_KEY}` : expected("keys with values").error(issue)),
  });
}

const quantity = text(32).refine(
  (written) => parseQuantity("", written) !== undefined,
  expected("a quantity such as 4, 500m or 16Gi"),
);

export const kubernetesSchema = fields({
  cluster: spelled(
    readClusterName,
    "an AKS cluster id or the name of a context in POOLKEEPER_KUBECONFIG (never a server)",
  )
    .optional()
    .describe("An AKS cluster id, or a context in POOLKEEPER_KUBECONFIG. Default: the agent pool's own cluster."),
  autoscale: flag().optional().describe("Size the pool from pending pods and unneeded nodes."),
  priority: wholeNumber(-1_000_000, 1_000_000)
    .optional()
    .describe("A pod goes to the pool with the highest priority that can take it. Default: 0."),
  drain: oneOf(["Evict", "WhenIdle"]).optional().describe("WhenIdle: cordon, evict nothing, wait for the pods to end."),
  unneededTime: duration().optional().describe("How long a node is unneeded before it goes. Default: 10m."),
  utilizationThreshold: decimal(0, 1)
    .optional()
    .describe("A node whose pods ask for less than this share of it may be unneeded. Default: 0.5."),
  spareNodes: wholeNumber(0, LIMITS.machinesPerPool).optional().describe("Idle nodes kept as headroom. Default: 0."),
  startupTaints: listOf(matching(KEY, `a taint's key alone: ${A_KEY}`), 0, 50, "taint keys")
    .optional()
    .describe("Keys of taints that a node carries only while it sets itself up."),
  template: fields({
    labels: keyedBy(matching(/^[\w.-]{0,63}$/, "a label value of at most 63 letters, digits, -, _ and .")).optional(),
    taints: listOf(spelled(readTaint, "a taint such as key=value:NoSchedule"), 0, 50, "taints").optional(),
    resources: keyedBy(quantity).optional(),
  })
    .optional()
    .describe("What a node that does not exist yet will have, beyond what can be derived."),
});

export type KubernetesSpec = Immutable<z.output<typeof kubernetesSchema>>;
export type DeclaredTemplate = NonNullable<KubernetesSpec["template"]>;
