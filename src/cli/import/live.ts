import { describeFailure, type Read } from "../../model/failure.ts";
import type { Azure } from "../../model/ports/azure.ts";
import type { ClusterId, PoolId } from "../../model/resource-id.ts";
import { listed } from "../../model/wording.ts";
import { Failure } from "../failure.ts";
import { draftAgentPool } from "./agent-pool.ts";
import { finishImport, type Imported } from "./draft.ts";
import { draftScaleSet } from "./scale-set.ts";

type Reader = Pick<Azure, "readScaleSet" | "listMachines" | "listAgentPools">;

export async function importLive(azure: Reader, resource: PoolId | ClusterId): Promise<Imported> {
  const orFail = <T>(read: Read<T>): T => {
    if (read.ok) return read.value;
    const code = read.failure.kind === "notFound" ? "NotFound" : "AzureUnavailable";
    throw new Failure(code, `Cannot read ${resource.id}. ${describeFailure(read.failure)}`);
  };
  if (resource.kind === "scaleSet") {
    const set = orFail(await azure.readScaleSet(resource));
    return finishImport([draftScaleSet(set, orFail(await azure.listMachines(resource, set.orchestration)))]);
  }
  const cluster = resource.kind === "cluster" ? resource : resource.cluster;
  const all = orFail(await azure.listAgentPools(cluster));
  const pools = all.filter((pool) => resource === cluster || pool.resource.key === resource.key);
  if (pools.length === 0 && resource !== cluster) {
    const names = listed(
      all.map((pool) => pool.resource.name),
      20,
    );
    throw new Failure("NotFound", `The cluster ${cluster.name} has no pool named ${resource.name}. It has: ${names}.`);
  }
  return finishImport(pools.map((pool) => draftAgentPool(pool.resource, pool.properties)));
}
