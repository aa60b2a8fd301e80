import type { PreviewsView } from "../model/views.ts";
import { type Client, type ClientCall, lacksRoute, PassingFailure } from "./client.ts";
import { Failure } from "./failure.ts";

/** A request that changes pools. */
export interface ChangeRequest extends Pick<ClientCall, "body" | "headers" | "repeatable"> {
  method: "PUT" | "POST" | "DELETE";
  path: string;
  /** Other requests go before this one, so a refusal of its preview need not hold when its turn comes. */
  followsOthers?: boolean;
}

export type Preview = ({ kind: "known" } & PreviewsView) | { kind: "unknown" | "unsupported"; why: string };

/** What the app's planner says that the request would do. Throws the refusal that the request would get. */
export async function previewOf(client: Client, request: ChangeRequest): Promise<Preview> {
  const { method, path, body, headers, followsOthers } = request;
  try {
    const view = await client.call<PreviewsView>(method, `previews/${path}`, { body, headers, repeatable: true });
    return { kind: "known", ...view };
  } catch (error) {
    if (!(error instanceof Failure) || error.code === "Unreachable") throw error;
    if (lacksRoute(error)) return { kind: "unsupported", why: "This version of the app has no previews." };
    if (error.code === "Unauthorized") return { kind: "unknown", why: "The key does not allow reading." };
    const isFault = error instanceof PassingFailure || ["InternalError", "Unavailable"].includes(error.code);
    if (isFault || followsOthers) return { kind: "unknown", why: error.message };
    throw error;
  }
}
