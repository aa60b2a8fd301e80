import { parseResourceId } from "../../model/resource-id.ts";
import type { ClusterSetup } from "../../sandbox/aks/setup.ts";
import type { SimulatedAzure } from "../../sandbox/azure.ts";
import { SimulatedCluster } from "../../sandbox/kubernetes/cluster.ts";
import type { ClusterTimings } from "../../sandbox/kubernetes/kubelets.ts";
import { type ClusterServer, serveCluster } from "../../sandbox/kubernetes/server.ts";

/** The demo's Kubernetes clusters, by the name that `clusterOf` gives: an AKS cluster's key, or a kubeconfig context. */
export class DemoClusters {
  private readonly byName = new Map<string, SimulatedCluster>();
  private readonly servers = new Map<SimulatedCluster, ClusterServer>();

  constructor(
    private readonly azure: SimulatedAzure,
    private readonly timings: Partial<ClusterTimings> = {},
  ) {}

  find(name: string | undefined): SimulatedCluster | undefined {
    return this.byName.get(name ?? "");
  }

  addAks(setup: ClusterSetup): SimulatedCluster {
    const aks = this.azure.addCluster(setup);
    const cluster = new SimulatedCluster(this.azure, { aks, timings: this.timings });
    this.byName.set(aks.id.toLowerCase(), cluster);
    return cluster;
  }

  /** Without `cluster`, the context gets one of its own. */
  addContext(name: string, cluster = new SimulatedCluster(this.azure, { timings: this.timings })): void {
    this.byName.set(name, cluster);
  }

  /** Puts each cluster on loopback. Returns the content for `POOLKEEPER_KUBECONFIG`, if there is a context. */
  async serve(token: string): Promise<string | undefined> {
    for (const cluster of new Set(this.byName.values())) this.servers.set(cluster, await serveCluster(cluster, token));
    const contexts = [...this.byName].filter(([name]) => !parseResourceId(name));
    if (contexts.length === 0) return undefined;
    const entries = (list: "clusters" | "users"): unknown[] =>
      contexts.map(([name, cluster]) => ({
        ...JSON.parse(this.servers.get(cluster)?.kubeconfig ?? "")[list][0],
        name,
      }));
    return JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      clusters: entries("clusters"),
      users: entries("users"),
      contexts: contexts.map(([name]) => ({ name, context: { cluster: name, user: name } })),
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.servers.values()].map((server) => server.close()));
  }
}
