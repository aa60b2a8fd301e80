import type { TokenCredential } from "@azure/core-auth";
import { TableClient } from "@azure/data-tables";
import { QueueClient } from "@azure/storage-queue";
import { LOOK_QUEUE } from "../model/look.ts";
import { DAY, SECOND } from "../model/time.ts";
import { httpStatusOf, storageCall } from "./azure-call.ts";
import { AzureTable } from "./azure-table.ts";
import type { Queue, Storage } from "./table.ts";

export type StorageAccount =
  { connectionString: string } | { tableUrl: string; queueUrl: string; credential: TokenCredential };

export const TABLE_NAMES = { state: "poolkeeperState", archive: "poolkeeperArchive" };

export function openStorage(account: StorageAccount): Storage {
  return {
    state: new AzureTable(tableClient(account, TABLE_NAMES.state)),
    archive: new AzureTable(tableClient(account, TABLE_NAMES.archive)),
    queue: new AzureQueue(queueClient(account)),
  };
}

function tableClient(account: StorageAccount, name: string): TableClient {
  const retryOptions = { maxRetries: 2, retryDelayInMs: 200 };
  if (!("connectionString" in account))
    return new TableClient(account.tableUrl, name, account.credential, { retryOptions });
  // Plain HTTP is used only where the connection string itself asks for it, as Azurite's does.
  return TableClient.fromConnectionString(account.connectionString, name, {
    retryOptions,
    allowInsecureConnection: true,
  });
}

function queueClient(account: StorageAccount): QueueClient {
  const options = { retryOptions: { maxTries: 3, retryDelayInMs: 200 } };
  if ("connectionString" in account) return new QueueClient(account.connectionString, LOOK_QUEUE, options);
  return new QueueClient(`${account.queueUrl.replace(/\/$/, "")}/${LOOK_QUEUE}`, account.credential, options);
}

class AzureQueue implements Queue {
  constructor(private readonly client: QueueClient) {}

  send(message: unknown, delayMs: number): Promise<void> {
    // The queue trigger expects base64.
    const text = Buffer.from(JSON.stringify(message)).toString("base64");
    const visibilityTimeout = Math.ceil(Math.min(Math.max(0, delayMs), DAY) / SECOND);
    return storageCall(`the queue ${LOOK_QUEUE}`, async (abortSignal) => {
      try {
        await this.client.sendMessage(text, { visibilityTimeout, abortSignal });
      } catch (error) {
        if (httpStatusOf(error) !== 404) throw error;
        await this.client.createIfNotExists({ abortSignal });
        await this.client.sendMessage(text, { visibilityTimeout, abortSignal });
      }
    });
  }
}
