import { planView } from "../api/views.ts";
import { createAzure } from "../azure/azure.ts";
import type { ArmOptions } from "../azure/connection.ts";
import { clusterDirectory } from "../kubernetes/directory.ts";
import { httpsTransport } from "../kubernetes/https-transport.ts";
import { queueOf } from "../model/demand.ts";
import type { Azure } from "../model/ports/azure.ts";
import type { ReadServices } from "../model/ports/services.ts";
import type { Throttles } from "../model/ports/store.ts";
import { parseResourceId, resourceOf } from "../model/resource-id.ts";
import type { PoolSpec } from "../model/spec/schema.ts";
import type { PlanView } from "../model/views.ts";
import { createPipelines } from "../pipelines/pipelines.ts";
import { dryRun } from "../reconcile/dry-run.ts";
import { aksToken, defaultCredential } from "./credentials.ts";
import { type Environment, readTuning } from "./environment.ts";
import { systemRuntime } from "./runtime.ts";

const runtime = systemRuntime(() => undefined);

function throttlesInMemory(): Throttles {
  const bySubscription = new Map<string, Record<string, number>>();
  return {
    deadlines: async (subscription) => bySubscription.get(subscription) ?? {},
    extend: async (subscription, bucket, until) =>
      void bySubscription.set(subscription, { ...bySubscription.get(subscription), [bucket]: until }),
  };
}

/** How to reach Azure through the user's own login, with no storage. */
export function loginOptions(env: Environment): ArmOptions {
  const { armEndpoint: endpoint, armCa: ca } = readTuning(env);
  return { ...runtime, endpoint, ca, credential: defaultCredential(), throttles: throttlesInMemory() };
}

/** Azure through that login, with no way to write. */
export function offlineArm(env: Environment): Omit<Azure, "send"> {
  return createAzure(loginOptions(env));
}

const nothing = async (): Promise<undefined> => undefined;

const EMPTY_STORE: ReadServices["store"] = {
  pools: {
    read: nothing,
    summary: nothing,
    managerOf: nothing,
    namesLinkedTo: async () => [],
    named: async () => ({ pools: [], unreadable: [] }),
  },
  checkIns: { of: async () => new Map() },
  demand: { read: nothing },
  jobs: { open: async () => [], polling: nothing },
  images: { all: async () => ({}) },
  fleet: { suspension: nothing, lastSweep: nothing, autoscaleSettings: async () => ({}) },
};

/** The app's own dry run, as if each pool were new: the stored count, ledger and backoffs are not known here. */
export async function planOffline(specs: readonly PoolSpec[], env: Environment): Promise<PlanView[]> {
  const azure = offlineArm(env);
  const { leaseMs, kubeconfig, pipelinesUrl } = readTuning(env);
  const pipelines = createPipelines({ ...loginOptions(env), endpoint: pipelinesUrl });
  const credential = defaultCredential();
  const cluster = clusterDirectory({
    azure,
    notes: { address: nothing, setAddress: nothing },
    clock: runtime.clock,
    kubeconfig,
    token: () => aksToken(credential),
    connect: httpsTransport,
  });
  // The user's own login decides what may be read.
  const named = specs.flatMap((spec) =>
    [resourceOf(spec), parseResourceId(spec.kubernetes?.cluster ?? "") ?? [], queueOf(spec) ?? []].flat(),
  );
  const settings = { scopes: named.map(({ subscription }) => ({ subscription })), leaseMs, observeOnly: false };
  const runs = await dryRun({ ...runtime, azure, pipelines, cluster, settings, store: EMPTY_STORE }, specs);
  return runs.map((run) => ({ ...planView(run), spec: "unknown", specChanges: [] }));
}
