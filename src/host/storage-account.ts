import { QueueServiceClient } from "@azure/storage-queue";
import type { AppSettings } from "./protocol.ts";

export const defaultConnection = "AzureWebJobsStorage";

export function namesStorageAccount(settings: AppSettings): boolean {
  return Object.entries(settings).some(([name, value]) => value && name.split("__")[0] === defaultConnection);
}

/** The Azure SDKs send even loopback requests to the user's proxy, which cannot reach them. */
export function bypassProxyForLoopback(settings: AppSettings): AppSettings {
  return { NO_PROXY: [settings.NO_PROXY || settings.no_proxy, "127.0.0.1"].filter(Boolean).join(",") };
}

/** Resolves a binding's `connection`: a connection string, or the settings of its identity form. */
export async function queueService(connection: string, settings: AppSettings): Promise<QueueServiceClient> {
  // The polling loop is the retry.
  const options = { retryOptions: { maxTries: 1 } };
  const connectionString = settings[connection];
  if (connectionString) {
    try {
      return QueueServiceClient.fromConnectionString(connectionString, options);
    } catch {
      // The SDK's own message may quote the account key.
      throw new Error(`The setting ${connection} is not a storage connection string.`);
    }
  }
  const account = settings[`${connection}__accountName`];
  const url = settings[`${connection}__queueServiceUri`] || (account && `https://${account}.queue.core.windows.net`);
  if (!url) throw new Error(`Set ${connection}, ${connection}__queueServiceUri or ${connection}__accountName.`);
  const { DefaultAzureCredential } = await import("@azure/identity");
  const managedIdentityClientId = settings[`${connection}__clientId`] || undefined;
  return new QueueServiceClient(url, new DefaultAzureCredential({ managedIdentityClientId }), options);
}
