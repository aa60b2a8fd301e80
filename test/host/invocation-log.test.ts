import { expect, onTestFinished, test, vi } from "vitest";
import { loggingTo, logToInvocation } from "../../src/app/invocation-log.ts";

const warn = (message) => logToInvocation({ event: "warning", message });
const messagesOf = ({ mock }) => mock.calls.map(([line]) => JSON.parse(line).message);
const newContext = () => ({ log: vi.fn(), warn: vi.fn() });

test.each([
  ["answers", async () => "answered"],
  ["fails", () => Promise.reject("failed")],
])("work that outlives an invocation which %s logs to the console, and to no other invocation", async (_, end) => {
  const onConsole = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => onConsole.mockRestore());
  const [first, second] = [newContext(), newContext()];
  let goOn = () => {};
  let pass = Promise.resolve();

  const outcome = loggingTo(first, async () => {
    pass = new Promise((resolve) => (goOn = resolve)).then(() => warn("after the reply"));
    await Promise.resolve();
    warn("before the reply");
    return end();
  });
  expect(await Promise.allSettled([outcome])).toEqual(await Promise.allSettled([end()]));
  await loggingTo(second, async () => {
    goOn();
    await pass;
    warn("its own");
  });

  expect([first.warn, onConsole, second.warn].map(messagesOf)).toEqual([
    ["before the reply"],
    ["after the reply"],
    ["its own"],
  ]);
});
