import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { packageRoot } from "./package-root.ts";
import type {
  AppSettings,
  HostedFunction,
  Invocation,
  InvocationOutcome,
  Log,
  Registration,
  WorkerMessage,
} from "./protocol.ts";

export interface FunctionApp {
  functions: HostedFunction[];
  close(): Promise<void>;
}

interface AppOptions {
  bundle: string;
  settings: AppSettings;
  timeoutMs: number;
  log: Log;
}

const supportedBindings = ["httpTrigger", "http", "timerTrigger", "queueTrigger", "eventGridTrigger"];

/**
 * Loads the bundle in a thread whose `process.env` is exactly `settings`. As in Azure, a worker that crashes or
 * overruns the timeout fails what it was running and is replaced.
 */
export async function loadFunctionApp(options: AppOptions): Promise<FunctionApp> {
  let worker = new AppWorker(options);
  let closed = false;
  const timers = new Set<string>();

  async function invoke(invocation: Invocation): Promise<InvocationOutcome> {
    if (closed) return { succeeded: false, error: "The host has stopped." };
    if (worker.ended) worker = new AppWorker(options);
    const outcome = await worker.invoke(invocation);
    // A timer's run that the host's stop cuts short, as it does the live watch's every time, is no failure to report.
    const isCutShort = closed && timers.has(invocation.functionName);
    if (!outcome.succeeded && !isCutShort)
      options.log("error", `Function "${invocation.functionName}" failed: ${outcome.error}`);
    return outcome;
  }

  async function close(): Promise<void> {
    closed = true;
    await worker.end("The host has stopped.");
  }

  try {
    const functions = (await worker.registrations()).map((registration) => hosted(registration, invoke));
    for (const { name, trigger } of functions) if (trigger.type === "timerTrigger") timers.add(name);
    return { functions, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function hosted(
  { name, bindings }: Registration,
  run: (invocation: Invocation) => Promise<InvocationOutcome>,
): HostedFunction {
  const unsupported = Object.values(bindings).find(({ type }) => !supportedBindings.includes(type));
  const trigger = Object.values(bindings).find(({ direction }) => direction === "in");
  if (unsupported || !trigger) {
    throw new Error(`Function "${name}" uses the binding "${unsupported?.type}", which the local host does not run.`);
  }
  const invoke: HostedFunction["invoke"] = (input) =>
    run({ ...input, id: randomUUID(), functionName: name, triggerName: trigger.name });
  return { name, trigger, invoke };
}

class AppWorker {
  ended = false;
  readonly #thread: Worker;
  readonly #timeoutMs: number;
  readonly #running = new Map<string, (outcome: InvocationOutcome) => void>();
  readonly #loaded: Promise<Registration[] | Error>;

  constructor({ bundle, settings, timeoutMs, log }: AppOptions) {
    const env = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
    this.#timeoutMs = timeoutMs;
    this.#thread = new Worker(join(packageRoot(), "dist", "worker.js"), { workerData: bundle, env, execArgv: [] });
    this.#loaded = new Promise((resolve) => {
      const fail = (reason: string): void => {
        resolve(new Error(reason));
        void this.end(reason);
      };
      this.#thread.on("error", (error) => fail(error instanceof Error ? error.message : String(error)));
      this.#thread.on("exit", (code) => fail(`The app exited with code ${code}.`));
      this.#thread.on("message", (message: WorkerMessage) => {
        if (message.kind === "loaded") resolve(message.registrations);
        else if (message.kind === "log") log(message.level, message.message);
        else this.#running.get(message.id)?.(message.outcome);
      });
    });
  }

  async registrations(): Promise<Registration[]> {
    const loaded = await this.#loaded;
    if (loaded instanceof Error) throw loaded;
    return loaded;
  }

  invoke(invocation: Invocation): Promise<InvocationOutcome> {
    return new Promise((resolve) => {
      const overrun = `"${invocation.functionName}" ran for longer than the functionTimeout in host.json.`;
      const timeout = setTimeout(() => void this.end(overrun), this.#timeoutMs);
      this.#running.set(invocation.id, (outcome) => {
        clearTimeout(timeout);
        this.#running.delete(invocation.id);
        resolve(outcome);
      });
      this.#thread.postMessage(invocation);
    });
  }

  async end(reason: string): Promise<void> {
    this.ended = true;
    for (const finish of this.#running.values()) finish({ succeeded: false, error: reason });
    await this.#thread.terminate();
  }
}
