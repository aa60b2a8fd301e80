import { expect, onTestFinished, test, vi } from "vitest";
import { QueueTrigger } from "../../src/host/queue-trigger.ts";

const MINUTE = 60_000;

/** A trigger on an empty queue that has backed off as far as it will. */
async function idleTrigger(queueName: string) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const receiveMessages = vi.fn(async (_options) => ({ receivedMessageItems: [] }));
  const log = vi.fn();
  const service = { getQueueClient: () => ({ receiveMessages }) };
  const trigger = new QueueTrigger({}, { service, queueName, log, batchSize: 16, maxPollingInterval: 1000 });
  await vi.advanceTimersByTimeAsync(5 * MINUTE);
  async function pollsIn(ms: number): Promise<number> {
    receiveMessages.mockClear();
    await vi.advanceTimersByTimeAsync(ms);
    return receiveMessages.mock.calls.length;
  }
  return { trigger, pollsIn, receiveMessages, log };
}

test("an idle queue is polled every maxPollingInterval, and stopping leaves no timer", async () => {
  const { trigger, pollsIn } = await idleTrigger("jobs");
  expect(await pollsIn(MINUTE)).toBe(60);
  await trigger.stop();
  expect(vi.getTimerCount()).toBe(0);
});

test("an idle poison queue is polled once a minute, and at once when it is woken", async () => {
  const { trigger, pollsIn } = await idleTrigger("jobs-poison");
  expect(await pollsIn(3 * MINUTE)).toBe(3);
  trigger.wake();
  expect(await pollsIn(0)).toBe(1);
  expect(await pollsIn(100)).toBe(1);
});

test("a poll that gets no answer is given up after 30 seconds", async () => {
  const { pollsIn, receiveMessages, log } = await idleTrigger("jobs");
  receiveMessages.mockImplementationOnce(
    ({ abortSignal }) => new Promise((_, reject) => abortSignal.addEventListener("abort", reject)),
  );
  expect(await pollsIn(30_000)).toBe(1);
  expect(await pollsIn(2000)).toBe(1);
  expect(log).toHaveBeenCalledWith("warning", expect.stringContaining('Cannot read queue "jobs"'));
});
