import { InputError } from "../../model/errors.ts";
import { readDocuments } from "../../model/input/documents.ts";
import type { ClusterId } from "../../model/resource-id.ts";
import { draftsFromAzure } from "./azure-cli.ts";
import { draftsFromClusterApi, isManifest } from "./cluster-api.ts";
import { finishImport, type Imported } from "./draft.ts";
import { sourcesIn, textAt } from "./source.ts";

// Kinds that describe a pool which this cannot read. Other kinds are simply not pools.
const OTHER_POOL_KINDS = ["azuremachinepool", "azureasomanagedmachinepool"];

/** `cluster` places the pools whose cluster the input does not name. */
export function importFile(bytes: Uint8Array, cluster?: ClusterId): Imported {
  const sources = readDocuments(bytes).flatMap((document) => sourcesIn(document));
  const manifests = sources.filter(isManifest);
  const drafts = [
    ...sources.filter((source) => !isManifest(source)).flatMap((source) => draftsFromAzure(source, cluster)),
    ...draftsFromClusterApi(manifests, cluster),
  ];
  if (drafts.length === 0) {
    throw new InputError([{ path: "", message: "The input has no agent pool and no AzureManagedMachinePool." }]);
  }
  const { pools, notes } = finishImport(drafts);
  const unread = manifests
    .map(({ value }) => ({ kind: textAt(value, "kind") ?? "", name: textAt(value, "metadata", "name") }))
    .filter(({ kind }) => OTHER_POOL_KINDS.includes(kind.toLowerCase()))
    .map(({ kind, name }) => `${name}: left out the pool: its kind is ${kind}; import it by its resource id`);
  return { pools, notes: [...notes, ...unread] };
}
