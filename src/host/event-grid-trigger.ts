import * as z from "zod";
import { errorReply, type HttpReply, jsonReply, type RequestHandler } from "./http-server.ts";
import type { HostedFunction } from "./protocol.ts";

export const eventGridPath = "/runtime/webhooks/eventgrid";

const event = z.record(z.string(), z.unknown());
const delivery = z.union([z.array(event), event.transform((only) => [only])]);
// In the CloudEvents schema the handshake's data may be JSON inside a string.
const handshakeData = z.preprocess(
  (data) => (typeof data === "string" ? parseJson(data) : data),
  z.object({ validationCode: z.string() }),
);

export function eventGridTrigger(functions: HostedFunction[]): RequestHandler {
  return async ({ method, url, headers, body }) => {
    const name = url.searchParams.get("functionName") ?? "";
    const target = functions.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
    if (!target) return errorReply(404, "FunctionNotFound", `No Event Grid function is named "${name}".`);
    // The handshake of the CloudEvents webhook specification.
    if (method === "OPTIONS") return { status: 200, headers: { "webhook-allowed-origin": "eventgrid.azure.net" } };

    const kind = headers["aeg-event-type"]?.toLowerCase();
    if (kind === "unsubscribe") return { status: 202 };
    if (kind !== "notification" && kind !== "subscriptionvalidation") {
      return errorReply(
        400,
        "InvalidEvent",
        "The aeg-event-type header must be Notification or SubscriptionValidation.",
      );
    }
    const events = delivery.safeParse(parseJson(new TextDecoder().decode(body))).data;
    if (!events) return errorReply(400, "InvalidEvent", "The body must be JSON: one event, or an array of events.");
    return kind === "notification" ? deliver(target, events) : shakeHands(events[0]?.data);
  };
}

async function deliver(target: HostedFunction, events: object[]): Promise<HttpReply> {
  const outcomes = await Promise.all(events.map((each) => target.invoke({ data: { json: JSON.stringify(each) } })));
  const failed = outcomes.filter(({ succeeded }) => !succeeded).length;
  if (failed === 0) return { status: 202 };
  return errorReply(500, "FunctionFailed", `Function "${target.name}" failed on ${failed} of ${events.length} events.`);
}

function shakeHands(data: unknown): HttpReply {
  const code = handshakeData.safeParse(data).data?.validationCode;
  if (code === undefined) return errorReply(400, "InvalidEvent", "A validation event needs data.validationCode.");
  return jsonReply(200, { validationResponse: code });
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
