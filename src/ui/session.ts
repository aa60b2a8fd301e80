import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { ApiError, type Credentials, DashboardApi } from "./api.ts";

export interface Session {
  api: DashboardApi;
  may: { write: boolean; remove: boolean };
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
  const mayRead = await isAdmitted(api.call("GET", "health"));
  if (!mayRead && !credentials.key) return { refusal: "" };
  const opens = (path: string): Promise<boolean> => isAdmitted(api.call("POST", path));
  const [write, remove] = await Promise.all([opens("pools/-/access"), opens("pools/-/removals/access")]);
  if (mayRead) return { api, may: { write, remove } };
  if (!write && !remove)
    return { refusal: "That key was not accepted. Check that it is whole and belongs to this app." };
  const opened = write ? "updatePools" : "removeMachines";
  return { refusal: `That key opens ${opened}, which cannot read. Use the key of viewPools, or a host key.` };
}

/** Azure checks the key before the app runs, so even one of the app's own errors shows that the key is good. */
async function isAdmitted(call: Promise<unknown>): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === "NoAnswer") throw error;
    return error.code !== "Unauthorized";
  }
}
