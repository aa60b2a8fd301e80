import { setTimeout as sleep } from "node:timers/promises";
import { startAzurite } from "./azurite.ts";
import { type Configuration, expandSettings, readConfiguration } from "./configuration.ts";
import { eventGridPath, eventGridTrigger } from "./event-grid-trigger.ts";
import { type FunctionApp, loadFunctionApp } from "./function-app.ts";
import { listenOnLoopback, type RequestHandler } from "./http-server.ts";
import { httpTrigger } from "./http-trigger.ts";
import { packageRoot } from "./package-root.ts";
import type { AppSettings, HostedFunction, Listener, Log } from "./protocol.ts";
import { QueueTrigger } from "./queue-trigger.ts";
import { monitorInFolder } from "./schedule-monitor.ts";
import { bypassProxyForLoopback, defaultConnection, namesStorageAccount, queueService } from "./storage-account.ts";
import { timerTrigger } from "./timer-trigger.ts";

export interface HostOptions {
  /** 0 takes any free port. */
  port: number;
  /** The app's whole environment. */
  settings: AppSettings;
  log: Log;
  /** Where the embedded storage and the timers keep their data; in memory if absent. Unused when the settings name an account. */
  dataFolder?: string;
  /** The folder with host.json and package.json; this package if absent. */
  appRoot?: string;
  /** Lets idle queue functions sleep, as on Flex Consumption, and take this long to wake. */
  workerWakeMs?: number;
  /** Puts routes of the caller's own in front of the app's. */
  wrap?(app: RequestHandler): RequestHandler;
}

export interface Host {
  url: string;
  /** Settles if the embedded storage ends. Before `close`, that means that it died. */
  storageEnded: Promise<void>;
  close(): Promise<void>;
}

/** How long invocations get to finish when the host stops. */
const drainMs = 10_000;

/** Does the Functions host's part for a built app, from its own registrations and host.json. */
export async function startHost(options: HostOptions): Promise<Host> {
  const { port, settings: given, log, dataFolder, appRoot, workerWakeMs: wakeMs, wrap } = options;
  const configuration = await readConfiguration(appRoot ?? packageRoot());
  const azurite = namesStorageAccount(given) ? undefined : await startAzurite(dataFolder);
  const embedded = azurite && { [defaultConnection]: azurite.connectionString, ...bypassProxyForLoopback(given) };
  const settings = { ...given, ...embedded };
  // The host's own queue polling takes its proxy from this process.
  if (azurite) Object.assign(process.env, bypassProxyForLoopback(process.env));
  const listeners: Listener[] = [];
  let app: FunctionApp | undefined;

  async function close(): Promise<void> {
    const drained = Promise.all(listeners.splice(0).map((listener) => listener.stop()));
    await Promise.race([drained, sleep(drainMs, undefined, { ref: false })]);
    await app?.close();
    await azurite?.close();
  }

  try {
    app = await loadFunctionApp({
      bundle: configuration.bundle,
      timeoutMs: configuration.functionTimeout,
      settings,
      log,
    });
    const handler = requestHandler(app, configuration);
    const server = await listenOnLoopback(port, wrap?.(handler) ?? handler);
    listeners.push(server);
    const queues = new Map<string, QueueTrigger>();
    const onPoisoned = (poisonQueueName: string): void => queues.get(poisonQueueName)?.wake();
    const queueOptions = { ...configuration.extensions.queues, log, wakeMs, onPoisoned };
    for (const target of triggeredBy("queueTrigger", app)) {
      const service = await queueService(target.trigger.connection || defaultConnection, settings);
      const queueName = expandSettings(target.trigger.queueName ?? "", settings).toLowerCase();
      const trigger = new QueueTrigger(target, { ...queueOptions, service, queueName });
      queues.set(queueName, trigger);
      listeners.push(trigger);
    }
    const monitor = azurite && dataFolder !== undefined ? monitorInFolder(dataFolder, log) : undefined;
    for (const target of triggeredBy("timerTrigger", app)) listeners.push(timerTrigger(target, settings, monitor));
    return { url: server.url, storageEnded: azurite?.exited ?? new Promise(() => {}), close };
  } catch (error) {
    await close();
    throw error;
  }
}

function requestHandler(app: FunctionApp, { extensions }: Configuration): RequestHandler {
  const http = httpTrigger(triggeredBy("httpTrigger", app), extensions.http.routePrefix);
  const eventGrid = eventGridTrigger(triggeredBy("eventGridTrigger", app));
  return (request) => (request.url.pathname.toLowerCase() === eventGridPath ? eventGrid(request) : http(request));
}

function triggeredBy(type: string, app: FunctionApp): HostedFunction[] {
  return app.functions.filter(({ trigger }) => trigger.type === type);
}
