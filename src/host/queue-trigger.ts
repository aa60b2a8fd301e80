import { type DequeuedMessageItem, type QueueClient, type QueueServiceClient, RestError } from "@azure/storage-queue";
import type { QueueOptions } from "./configuration.ts";
import type { HostedFunction, Input, Listener, Log } from "./protocol.ts";
import { ScaleToZero } from "./scale-to-zero.ts";

const minPollingMs = 100;
/** A host wakes the trigger of a poison queue when it moves a message there, so these polls only find leftovers. */
const poisonPollingMs = 60_000;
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
  /** Hears that a message was moved to this poison queue. */
  onPoisoned(poisonQueueName: string): void;
}

/**
 * Polls as the Functions host does: at once after a message, then ever more slowly up to `maxPollingInterval`.
 * Unlike there, an idle poison queue is polled only once a minute.
 */
export class QueueTrigger implements Listener {
  readonly #target: HostedFunction;
  readonly #options: QueueTriggerOptions;
  readonly #queue: QueueClient;
  readonly #inHand = new Set<Promise<void>>();
  readonly #polling: Promise<void>;
  readonly #scaleToZero?: ScaleToZero;
  #unreachable = false;
  #stopped = false;
  #delayMs = minPollingMs;
  #endPause?: () => void;

  constructor(target: HostedFunction, options: QueueTriggerOptions) {
    this.#target = target;
    this.#options = options;
    this.#queue = options.service.getQueueClient(options.queueName);
    const { wakeMs, log } = options;
    if (wakeMs) this.#scaleToZero = new ScaleToZero(wakeMs, (news) => log("information", `"${target.name}" ${news}.`));
    this.#polling = this.#poll();
  }

  /** Polls now, and then as often as after a message. */
  wake(): void {
    this.#delayMs = minPollingMs;
    this.#endPause?.();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#endPause?.();
    await this.#polling;
    await Promise.all(this.#inHand);
  }

  async #poll(): Promise<void> {
    const { batchSize, newBatchThreshold = Math.floor(batchSize / 2), maxPollingInterval, queueName } = this.#options;
    const longestMs = isPoisonQueue(queueName) ? poisonPollingMs : maxPollingInterval;
    while (!this.#stopped) {
      const messages = await this.#receive();
      for (const message of messages) {
        const work: Promise<void> = this.#process(message).finally(() => this.#inHand.delete(work));
        this.#inHand.add(work);
      }
      while (this.#inHand.size > newBatchThreshold) await Promise.race(this.#inHand);
      if (messages.length === 0) await this.#pause(longestMs);
      else this.#delayMs = minPollingMs;
    }
  }

  async #pause(longestMs: number): Promise<void> {
    if (this.#stopped) return;
    const delayMs = this.#delayMs;
    this.#delayMs = Math.min(delayMs * 2, longestMs);
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#endPause = resolve;
      timer = setTimeout(resolve, delayMs);
    });
    clearTimeout(timer);
  }

  async #receive(): Promise<DequeuedMessageItem[]> {
    const { batchSize, queueName, log } = this.#options;
    try {
      if (!(await this.#isAwake())) return [];
      const { receivedMessageItems } = await inTime((abortSignal) =>
        this.#queue.receiveMessages({ numberOfMessages: batchSize, visibilityTimeout: hiddenSeconds, abortSignal }),
      );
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
      const { peekedMessageItems } = await inTime((abortSignal) => this.#queue.peekMessages({ abortSignal }));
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
    const { service, queueName, log, onPoisoned } = this.#options;
    if (isPoisonQueue(queueName)) return log("warning", `Message ${messageId} ${reason} and stays in ${queueName}.`);
    const poisonQueue = service.getQueueClient(`${queueName}-poison`);
    await poisonQueue.createIfNotExists();
    await poisonQueue.sendMessage(messageText);
    onPoisoned(poisonQueue.name);
    await this.#queue.deleteMessage(messageId, popReceipt);
    log("warning", `Message ${messageId} ${reason} and was moved to ${poisonQueue.name}.`);
  }
}

function isPoisonQueue(name: string): boolean {
  return name.endsWith("-poison");
}

/** `AbortSignal.timeout` would wake the process and build an error for every request, long after its answer. */
async function inTime<T>(request: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), requestTimeoutMs);
  try {
    return await request(deadline.signal);
  } finally {
    clearTimeout(timer);
  }
}

function firstLine(error: unknown): string {
  return String(error).split("\n", 1).join();
}
