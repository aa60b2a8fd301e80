// The entry point of the worker thread. It stands in for @azure/functions-core, which only Azure's own worker provides.
import { Module } from "node:module";
import { pathToFileURL } from "node:url";
import { format } from "node:util";
import { parentPort, workerData } from "node:worker_threads";
import type { Invocation, InvocationOutcome, LogLevel, Registration, TypedData, WorkerMessage } from "./protocol.ts";

interface ProgrammingModel {
  getInvocationModel(coreContext: object): {
    getArguments(): Promise<{ context: unknown; inputs: unknown[] }>;
    invokeFunction(context: unknown, inputs: unknown[], handler: unknown): Promise<unknown>;
    getResponse(context: unknown, result: unknown): Promise<{ returnValue?: TypedData }>;
  };
}

const functions = new Map<string, { metadata: Registration; handler: unknown }>();
let model: ProgrammingModel | undefined;

const send = (message: WorkerMessage): void => parentPort?.postMessage(message);
const log = (level: LogLevel, _category: string, message: string): void => send({ kind: "log", level, message });

// Azure's host takes the app's console as a log too.
console.log = (...parts) => log("information", "user", format(...parts));
console.warn = (...parts) => log("warning", "user", format(...parts));

const core = {
  log,
  setProgrammingModel(given: ProgrammingModel): void {
    model = given;
  },
  registerFunction(metadata: Registration, handler: unknown): void {
    if (functions.has(metadata.name)) throw new Error(`Two functions are named "${metadata.name}".`);
    functions.set(metadata.name, { metadata, handler });
  },
  registerHook(name: string): never {
    throw new Error(`The local host runs no hooks, and the app registers "${name}".`);
  },
};

async function invoke({ id, functionName, triggerName, data, metadata }: Invocation): Promise<InvocationOutcome> {
  try {
    const registered = functions.get(functionName);
    if (!registered || !model) throw new Error(`No function is named "${functionName}".`);
    const invocation = model.getInvocationModel({
      invocationId: id,
      metadata: registered.metadata,
      request: { inputData: [{ name: triggerName, data }], triggerMetadata: metadata },
      log,
    });
    const { context, inputs } = await invocation.getArguments();
    const result = await invocation.invokeFunction(context, inputs, registered.handler);
    const { returnValue } = await invocation.getResponse(context, result);
    return { succeeded: true, returnValue };
  } catch (error) {
    return { succeeded: false, error: error instanceof Error ? error.message : String(error) };
  }
}

const requireModule = Module.prototype.require;
Module.prototype.require = function (id: string): unknown {
  return id === "@azure/functions-core" ? core : requireModule.call(this, id);
};

await import(pathToFileURL(workerData).href);
parentPort?.on("message", async (invocation: Invocation) => {
  send({ kind: "finished", id: invocation.id, outcome: await invoke(invocation) });
});
send({ kind: "loaded", registrations: [...functions.values()].map(({ metadata }) => metadata) });
