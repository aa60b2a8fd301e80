import { planView } from "../api/views.ts";
import { createAzure } from "../azure/azure.ts";
import { clusterDirectory } from "../kubernetes/directory.ts";
import { httpsTransport } from "../kubernetes/https-transport.ts";
import { chunks } from "../model/collections.ts";
import { Refusal } from "../model/errors.ts";
import { describeFailure } from "../model/failure.ts";
import type { Azure } from "../model/ports/azure.ts";
import { momentOf } from "../model/ports/services.ts";
import type { Throttles } from "../model/ports/store.ts";
import { resourceOf } from "../model/resource-id.ts";
import type { PoolSpec } from "../model/spec/schema.ts";
import type { PlanView } from "../model/views.ts";
import { replacementNotice } from "../plan/peers.ts";
import { planPool } from "../plan/plan.ts";
import { declare } from "../plan/requests/declare.ts";
import { suspensionOf } from "../plan/requests/suspension.ts";
import { readCluster } from "../reconcile/read-cluster.ts";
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

/** Azure through the user's own login, with no storage and no way to write. */
export function offlineArm(env: Environment): Omit<Azure, "send"> {
  const { armEndpoint: endpoint, armCa: ca } = readTuning(env);
  return createAzure({ ...runtime, endpoint, ca, credential: defaultCredential(), throttles: throttlesInMemory() });
}

/** Plans as if each pool were new: the stored count, ledger and backoffs are not known here. */
export async function planOffline(specs: readonly PoolSpec[], env: Environment): Promise<PlanView[]> {
  const azure = offlineArm(env);
  const settings = readTuning(env);
  const { leaseMs, kubeconfig } = settings;
  const { clock } = runtime;
  const credential = defaultCredential();
  const notes = { address: async () => undefined, setAddress: async () => undefined };
  const directory = clusterDirectory({
    azure,
    notes,
    clock,
    kubeconfig,
    token: () => aksToken(credential),
    connect: httpsTransport,
  });
  const clusters = { azure, clock, settings, cluster: directory };
  const planOne = async (spec: PoolSpec): Promise<PlanView> => {
    const observation = await azure.readPool(resourceOf(spec), { checkUpgrade: true });
    if (observation.kind === "unreadable")
      throw new Refusal("AzureUnavailable", `Cannot read "${spec.name}". ${describeFailure(observation.failure)}`);
    const moment = momentOf(runtime);
    const record = declare(undefined, { spec, source: "applied", by: "plan" }, moment);
    const suspension = suspensionOf(record, { observeOnly: false });
    const cluster = observation.kind === "found" ? await readCluster(clusters, record, observation) : undefined;
    const plan = planPool({
      ...moment,
      record,
      observation,
      readAt: moment.now,
      cluster,
      reports: new Map(),
      peers: [],
      leaseMs,
      suspension,
      upgradeChecked: true,
    });
    const held = [...plan.held, ...replacementNotice(spec)];
    return { ...planView({ plan: { ...plan, held } }), spec: "unknown", specChanges: [] };
  };
  const plans: PlanView[] = [];
  for (const batch of chunks(specs, 5)) plans.push(...(await Promise.all(batch.map(planOne))));
  return plans;
}
