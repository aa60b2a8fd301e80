import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { lockDataFolder } from "./data-folder.ts";

export interface Azurite {
  connectionString: string;
  pid: number;
  /** Settles when the process has ended, for whatever reason. */
  exited: Promise<void>;
  /** Writes the data out and ends the process. */
  close(): Promise<void>;
}

const account = "poolkeeper";
const services = ["Blob", "Queue", "Table"];
/** Azurite resets an idle connection after five seconds, also under a request that is just being sent, and 0 means five. */
const KEEP_ALIVE_SECONDS = "86400";

// The end of stdin is the one sign that also comes when this process is killed outright. Azurite saves only every
// five seconds, so it is asked to shut down, which saves, and is never killed.
const stopWithParent = `
  process.stdout.on("error", () => {});
  process.stderr.on("error", () => {});
  process.stdin.resume().unref();
  process.stdin.on("close", () => {
    if (!process.emit("SIGTERM")) process.exit();
    setTimeout(process.exit, 10_000).unref();
  });
  require(process.argv[1]);
`;

/** Starts the storage emulator on free loopback ports, in `dataFolder` or else in memory. */
export function startAzurite(dataFolder?: string): Promise<Azurite> {
  return launch(dataFolder);
}

/** One in memory for queues that are read with a bearer token, which Azurite takes only over HTTPS. */
export async function startQueueAzurite({ cert, key }: { cert: string; key: string }): Promise<Azurite> {
  const folder = await mkdtemp(join(tmpdir(), "poolkeeper-tls-"));
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  try {
    await Promise.all([writeFile(certFile, cert), writeFile(keyFile, key)]);
    return await launch(undefined, ["--oauth", "basic", "--cert", certFile, "--key", keyFile]);
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function launch(dataFolder: string | undefined, options: string[] = []): Promise<Azurite> {
  const unlock = dataFolder === undefined ? undefined : await lockDataFolder(dataFolder);
  // A fresh key, because every user of this machine can reach the ports and knows the emulator's usual one.
  const key = randomBytes(32).toString("base64");
  const child = spawn(process.execPath, ["-e", stopWithParent, ...commandLine(dataFolder), ...options], {
    env: { ...process.env, AZURITE_DB: undefined, AZURITE_ACCOUNTS: `${account}:${key}` },
    cwd: dataFolder === undefined ? tmpdir() : undefined,
    // Its own process group: Ctrl-C must not take storage away from invocations that are still finishing.
    detached: true,
    windowsHide: true,
  });
  child.stdin.on("error", () => {});
  const exited = new Promise<void>((resolve) => child.once("close", () => resolve())).then(unlock);
  const endpoints = await announcedEndpoints(child);
  return {
    connectionString: `DefaultEndpointsProtocol=http;AccountName=${account};AccountKey=${key};${endpoints.join(";")}`,
    pid: Number(child.pid),
    exited,
    close: () => {
      child.stdin.end();
      return exited;
    },
  };
}

function commandLine(dataFolder: string | undefined): string[] {
  return [
    createRequire(import.meta.url).resolve("azurite/dist/src/azurite.js"),
    "--disableTelemetry",
    "--silent",
    ...(dataFolder === undefined ? ["--inMemoryPersistence"] : ["--location", dataFolder]),
    ...services
      .map((name) => name.toLowerCase())
      .flatMap((name) => [
        `--${name}Host`,
        "127.0.0.1",
        `--${name}Port`,
        "0",
        `--${name}KeepAliveTimeout`,
        KEEP_ALIVE_SECONDS,
      ]),
  ];
}

function announcedEndpoints(child: ChildProcessWithoutNullStreams): Promise<string[]> {
  return new Promise((resolve, reject) => {
    let announcements = "";
    let complaints = "";
    child.stdout.on("data", (chunk) => {
      announcements += chunk;
      const found = [...announcements.matchAll(/Azurite (\w+) service is successfully listening at (\S+)\r?\n/g)];
      if (found.length === services.length) resolve(found.map(([, name, url]) => `${name}Endpoint=${url}/${account}`));
    });
    child.stderr.on("data", (chunk) => {
      complaints = `${complaints}${chunk}`.slice(-1000);
    });
    child.once("error", reject);
    child.once("close", () => reject(new Error(`The storage emulator did not start. ${complaints.trim()}`)));
  });
}
