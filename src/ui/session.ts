import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { TROUBLES_RELATION } from "../model/troubles.ts";
import { type Credentials, DashboardApi, failedWith } from "./api.ts";

export interface Session {
  api: DashboardApi;
  may: { write: boolean; remove: boolean };
  /** Where the host lists its troubles, if it offers any. */
  troublesPath?: string;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("This view needs a session.");
  return session;
}

/** Finds out what the credentials may do, and changes nothing. A refusal carries the words for the sign-in form. */
export async function openSession(credentials: Credentials): Promise<Session | { refusal: string }> {
  const api = new DashboardApi(credentials);
  const health = await unlessRefused(api.call("GET", "health"));
  if (!health && !credentials.key) return { refusal: "" };
  const opens = async (path: string): Promise<boolean> => Boolean(await unlessRefused(api.call("POST", path)));
  const [write, remove] = await Promise.all([opens("pools/-/access"), opens("pools/-/removals/access")]);
  if (health) {
    const link = new RegExp(`<([^>]+)>; rel="${TROUBLES_RELATION}"`).exec(health.headers.get("link") ?? "");
    return { api, may: { write, remove }, troublesPath: link?.[1] };
  }
  if (!write && !remove)
    return { refusal: "That key was not accepted. Check that it is whole and belongs to this app." };
  const opened = write ? "updatePools" : "removeMachines";
  return { refusal: `That key opens ${opened}, which cannot read. Use the key of viewPools, or a host key.` };
}

async function unlessRefused<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (failedWith(error, "Unauthorized")) return undefined;
    throw error;
  }
}
