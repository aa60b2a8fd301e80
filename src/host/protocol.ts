// What passes between the host and its worker: the part of the Functions RPC messages that @azure/functions reads.

export type AppSettings = Record<string, string | undefined>;

export type LogLevel = "trace" | "debug" | "information" | "warning" | "error" | "critical";
export type Log = (level: LogLevel, message: string) => void;

export interface Binding {
  name: string;
  type: string;
  direction: "in" | "out";
  route?: string;
  methods?: string[];
  schedule?: string;
  runOnStartup?: boolean;
  useMonitor?: boolean;
  queueName?: string;
  connection?: string;
}

export interface Registration {
  name: string;
  bindings: Record<string, Binding>;
}

export interface HttpData {
  method?: string;
  url?: string;
  params?: Record<string, string>;
  statusCode?: string;
  headers?: Record<string, string>;
  body?: TypedData;
}

export interface TypedData {
  string?: string;
  json?: string;
  int?: number;
  bytes?: Uint8Array;
  http?: HttpData;
}

export interface Input {
  data: TypedData;
  metadata?: Record<string, TypedData>;
}

export interface Invocation extends Input {
  id: string;
  functionName: string;
  triggerName: string;
}

export type InvocationOutcome =
  { succeeded: true; returnValue: TypedData | undefined } | { succeeded: false; error: string };

export type WorkerMessage =
  | { kind: "loaded"; registrations: Registration[] }
  | { kind: "log"; level: LogLevel; message: string }
  | { kind: "finished"; id: string; outcome: InvocationOutcome };

/** One registered function, as a trigger sees it. A failed invocation is an outcome, already logged, not a throw. */
export interface HostedFunction {
  name: string;
  trigger: Binding;
  invoke(input: Input): Promise<InvocationOutcome>;
}

/** A running trigger. `stop` takes no new work and waits for the work in hand. */
export interface Listener {
  stop(): Promise<void>;
}
