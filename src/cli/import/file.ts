import { InputError } from "../../model/errors.ts";
import { readDocuments } from "../../model/input/documents.ts";
import { type ClusterId, parseResourceId } from "../../model/resource-id.ts";
import { draftsFromAzure } from "./azure-cli.ts";
import { draftsFromClusterApi } from "./cluster-api.ts";
import { finishImport, type Imported } from "./draft.ts";
import { isKind, isManifest } from "./manifests.ts";
import { sourcesIn, textAt } from "./source.ts";

/** `cluster` places the pools whose cluster the input does not name. */
export function importFile(bytes: Uint8Array, cluster?: ClusterId): Imported {
  const sources = readDocuments(bytes).flatMap((document) => sourcesIn(document));
  const manifests = sources.filter(isManifest);
  const drafts = [
    ...sources.filter((source) => !isManifest(source)).flatMap((source) => draftsFromAzure(source, cluster)),
    ...draftsFromClusterApi(manifests, cluster),
  ];
  const unread = manifests.flatMap(({ value }) => (isKind(value, "AzureMachinePool") ? importByIdNote(value) : []));
  if (drafts.length === 0 && unread.length === 0) {
    const message = "The input has no agent pool, scale set, AzureManagedMachinePool or AzureASOManagedMachinePool.";
    throw new InputError([{ path: "", message }]);
  }
  const { pools, notes } = finishImport(drafts);
  return { pools, notes: [...notes, ...unread] };
}

/** An AzureMachinePool stands for a scale set, and shows neither its tags nor its parked machines. */
function importByIdNote(manifest: unknown): string {
  const set = parseResourceId(textAt(manifest, "spec", "providerID")?.replace(/^azure:\/\//i, "") ?? "");
  const command = `poolkeeper import ${set?.kind === "scaleSet" ? set.id : "SCALE_SET_ID"}`;
  const name = textAt(manifest, "metadata", "name") ?? "AzureMachinePool";
  return `${name}: left out the pool: an AzureMachinePool is a scale set; import it by its resource id: ${command}`;
}
