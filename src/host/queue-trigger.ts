import { setTimeout as sleep } from "node:timers/promises";
import { type DequeuedMessageItem, type QueueClient, type QueueServiceClient, RestError } from "@azure/storage-queue";
import type { QueueOptions } from "./configuration.ts";
import type { HostedFunction, Input, Listener, Log } from "./protocol.ts";
import { ScaleToZero } from "./scale-to-zero.ts";

const minPollingMs = 100;
const requestTimeoutMs = 30_000;
/** How long a message in hand stays hidden from other hosts. Not renewed: keep `functionTimeout` below it. */
const hiddenSeconds = 600;
const base64 = /^[A-Za-z0-9+/]*={0,2}$/;

interface QueueTriggerOptions extends QueueOptions {
  service: QueueServiceClient;
  queueName: string;
  log: Log;
  /** How long the function takes to wake. Without it, the function never sleeps. */
  wakeMs?: number;
}

/** Polls as the Functions host does: at once after a message, then ever more slowly up to `maxPollingInterval`. */
export class QueueTrigger implements Listener {
  readonly #target: HostedFunction;
  readonly #options: QueueTriggerOptions;
  readonly #queue: QueueClient;
  readonly #inHand = new Set<Promise<void>>();
  readonly #stopping = new AbortController();
  readonly #polling: Promise<void>;
  readonly #scaleToZero?: ScaleToZero;
  #unreachable = false;

  constructor(target: HostedFunction, options: QueueTriggerOptions) {
    this.#target = target;
    this.#options = options;
    this.#queue = options.service.getQueueClient(options.queueName);
    const { wakeMs, log } = options;
    if (wakeMs) this.#scaleToZero = new ScaleToZero(wakeMs, (news) => log("information", `"${target.name}" ${news}.`));
    this.#polling = this.#poll();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#polling;
    await Promise.all(this.#inHand);
  }

  async #poll(): Promise<void> {
    const { batchSize, newBatchThreshold = Math.floor(batchSize / 2), maxPollingInterval } = this.#options;
    const { signal } = this.#stopping;
    let delayMs = minPollingMs;
    while (!signal.aborted) {
      const messages = await this.#receive();
      for (const message of messages) {
        const work: Promise<void> = this.#process(message).finally(() => this.#inHand.delete(work));
        this.#inHand.add(work);
      }
      while (this.#inHand.size > newBatchThreshold) await Promise.race(this.#inHand);
      if (messages.length === 0) await sleep(delayMs, undefined, { signal }).catch(() => {});
      delayMs = messages.length === 0 ? Math.min(delayMs * 2, maxPollingInterval) : minPollingMs;
    }
  }

  async #receive(): Promise<DequeuedMessageItem[]> {
    const { batchSize, queueName, log } = this.#options;
    try {
      if (!(await this.#isAwake())) return [];
      const { receivedMessageItems } = await this.#queue.receiveMessages({
        numberOfMessages: batchSize,
        visibilityTimeout: hiddenSeconds,
        abortSignal: AbortSignal.timeout(requestTimeoutMs),
      });
      if (this.#unreachable) log("information", `Queue "${queueName}" can be read again.`);
      this.#unreachable = false;
      if (receivedMessageItems.length > 0) this.#scaleToZero?.noteWork();
      return receivedMessageItems;
    } catch (error) {
      // A queue that nobody has written to yet is an empty one.
      if (error instanceof RestError && error.statusCode === 404) return [];
      if (!this.#unreachable) log("warning", `Cannot read queue "${queueName}", still trying: ${firstLine(error)}`);
      this.#unreachable = true;
      return [];
    }
  }

  async #isAwake(): Promise<boolean> {
    if (!this.#scaleToZero) return true;
    if (this.#inHand.size > 0) this.#scaleToZero.noteWork();
    return this.#scaleToZero.isAwake(async () => {
      const { peekedMessageItems } = await this.#queue.peekMessages({
        abortSignal: AbortSignal.timeout(requestTimeoutMs),
      });
      return peekedMessageItems.length > 0;
    });
  }

  async #process(message: DequeuedMessageItem): Promise<void> {
    const { maxDequeueCount, visibilityTimeout, log } = this.#options;
    const { messageId, popReceipt, dequeueCount } = message;
    try {
      const input = this.#decode(message);
      if (!input) return await this.#poison(message, "is not base64");
      // Past the count, the hosts that tried it must have died.
      const succeeded = dequeueCount <= maxDequeueCount && (await this.#target.invoke(input)).succeeded;
      if (succeeded) await this.#queue.deleteMessage(messageId, popReceipt);
      else if (dequeueCount >= maxDequeueCount) await this.#poison(message, `failed ${maxDequeueCount} times`);
      else await this.#queue.updateMessage(messageId, popReceipt, undefined, Math.ceil(visibilityTimeout / 1000));
    } catch (error) {
      log("warning", `Message ${messageId} could not be settled and will come again: ${firstLine(error)}`);
    }
  }

  #decode({ messageText, messageId, dequeueCount, insertedOn }: DequeuedMessageItem): Input | undefined {
    const encoded = this.#options.messageEncoding === "base64";
    if (encoded && !(messageText.length % 4 === 0 && base64.test(messageText))) return undefined;
    return {
      data: { string: encoded ? Buffer.from(messageText, "base64").toString() : messageText },
      metadata: {
        Id: { string: messageId },
        DequeueCount: { int: dequeueCount },
        InsertionTime: { string: insertedOn.toISOString() },
      },
    };
  }

  async #poison({ messageId, popReceipt, messageText }: DequeuedMessageItem, reason: string): Promise<void> {
    const { service, queueName, log } = this.#options;
    if (queueName.endsWith("-poison"))
      return log("warning", `Message ${messageId} ${reason} and stays in ${queueName}.`);
    const poisonQueue = service.getQueueClient(`${queueName}-poison`);
    await poisonQueue.createIfNotExists();
    await poisonQueue.sendMessage(messageText);
    await this.#queue.deleteMessage(messageId, popReceipt);
    log("warning", `Message ${messageId} ${reason} and was moved to ${poisonQueue.name}.`);
  }
}

function firstLine(error: unknown): string {
  return String(error).split("\n", 1).join();
}
