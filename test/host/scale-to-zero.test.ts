import { expect, test } from "vitest";
import { ScaleToZero } from "../../src/host/scale-to-zero.ts";

function workerThatWakesIn(wakeSeconds: number) {
  let now = 0;
  const news: string[] = [];
  const worker = new ScaleToZero(
    wakeSeconds * 1000,
    (line) => news.push(`${now / 1000} ${line}`),
    () => now,
  );
  /** Polls once a second, and gives the time at which each message was taken. */
  async function run(seconds: number, visibleAt: number[]) {
    const takenAt: number[] = [];
    const isVisible = () => (visibleAt[takenAt.length] ?? Infinity) * 1000 <= now;
    for (; now <= seconds * 1000; now += 1000) {
      if (!(await worker.isAwake(async () => isVisible())) || !isVisible()) continue;
      takenAt.push(now / 1000);
      worker.noteWork();
    }
    return takenAt;
  }
  return { run, news };
}

test("a worker stays awake while messages come less than 30 seconds apart", async () => {
  const { run, news } = workerThatWakesIn(60);
  expect(await run(100, [29, 58, 87])).toEqual([29, 58, 87]);
  expect(news).toEqual([]);
});

test("an idle worker sleeps, begins to wake only when a message is visible, and later sleeps again", async () => {
  const { run, news } = workerThatWakesIn(60);
  expect(await run(300, [100, 130, 170])).toEqual([160, 161, 170]);
  expect(news).toEqual(["30 is asleep", "160 is awake", "200 is asleep"]);
});
