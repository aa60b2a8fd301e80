import type { CallRecord } from "../audit.ts";
import { sandboxDefaults, type World } from "../world.ts";
import { type Json, timestamp } from "./protocol.ts";

/** One delivery, in both of the schemas that a subscriber can ask for. */
export type SandboxEvent = { topic: "arm" | "health"; eventGrid: Json; cloudEvent: Json };

/** The `claims.appid` on events, for calls through `handle` and for everyone else's. */
const appIds = {
  client: "22222222-2222-2222-2222-222222222222",
  other: "33333333-3333-3333-3333-333333333333",
} as const;

type EventDetails = { topic: SandboxEvent["topic"]; type: string; subject: string; data: Json };
type ArmRequest = Pick<CallRecord, "method" | "path" | "rbacAction" | "correlationId">;

const eventVerbs: Record<string, string> = { POST: "Action", DELETE: "Delete" };
const eventResults = { Succeeded: "Success", Failed: "Failure", Canceled: "Cancel" };

/** ARM reports a write when it ends. The event names the resource, and never the machines of a batch. */
export function raiseCallEvent(
  world: World,
  request: ArmRequest,
  status: keyof typeof eventResults,
  byOther: boolean,
): void {
  if (world.eventListeners.size === 0) return;
  const { method, path, rbacAction, correlationId } = request;
  const resourceId = method === "POST" ? path.slice(0, path.lastIndexOf("/")) : path;
  const data = {
    authorization: { scope: resourceId, action: rbacAction, evidence: { role: "Contributor" } },
    claims: { appid: byOther ? appIds.other : appIds.client },
    correlationId,
    httpRequest: {
      clientRequestId: world.random.guid(),
      clientIpAddress: "192.0.2.1",
      method,
      url: world.origin + path,
    },
    resourceProvider: rbacAction?.split("/")[0],
    resourceUri: respelled(world, resourceId),
    operationName: rbacAction,
    status,
    subscriptionId: path.split("/")[2],
    tenantId: sandboxDefaults.tenant,
  };
  const type = `Microsoft.Resources.Resource${eventVerbs[method] ?? "Write"}${eventResults[status]}`;
  publish(world, { topic: "arm", type, subject: respelled(world, resourceId), data }, resourceId);
}

export function raiseHealthEvent(world: World, machineId: string, annotationName: string): void {
  if (world.eventListeners.size === 0) return;
  const subject = respelled(world, machineId);
  const name = world.random.guid();
  const data = {
    resourceInfo: {
      id: `${subject}/providers/Microsoft.ResourceHealth/resourceAnnotations/${name}`,
      name,
      type: "Microsoft.ResourceHealth/resourceAnnotations",
      properties: {
        targetResourceId: subject,
        targetResourceType: machineId
          .split("/")
          .filter((_, index) => index === 6 || (index > 6 && index % 2 === 1))
          .join("/"),
        occurredTime: timestamp(world.now, "Z"),
        annotationName,
      },
    },
    operationalInfo: { resourceEventTime: timestamp(world.now) },
    apiVersion: "2022-08-01",
  };
  const type = "Microsoft.ResourceNotifications.HealthResources.ResourceAnnotated";
  publish(world, { topic: "health", type, subject, data }, machineId);
}

function respelled({ random }: World, id: string): string {
  const shouted = id.replace(/(?<=\/resourceGroups\/)[^/]+/i, (group) => group.toUpperCase());
  return random.pick([id, id.replace("/resourceGroups/", "/resourcegroups/"), id.toLowerCase(), shouted]);
}

function publish(world: World, notice: EventDetails, resourceId: string): void {
  const { faults, random, timings, timeline, switches } = world;
  const subject = { names: [resourceId, ...resourceId.split("/").slice(8)] };
  if (faults.strikes("eventLost", subject)) return;
  const time = timestamp(world.now, "Z");
  const deliver = (id: string, delayMs: number): void =>
    timeline.after(delayMs, () => {
      const event = envelopes(notice, id, time);
      for (const listener of world.eventListeners) listener(event);
    });

  const id = random.guid();
  let delayMs = timings.eventLatencyMs * switches.eventLatencyFactor;
  const late = faults.strikes("eventLate", subject);
  if (late) delayMs += late.forMs ?? random.between(timings.maxLateEventMs / 10, timings.maxLateEventMs);
  const overtaken = faults.strikes("eventReordered", subject);
  if (overtaken) delayMs += overtaken.forMs ?? random.between(timings.eventLatencyMs, timings.createMs);
  deliver(id, delayMs);
  if (faults.strikes("eventDoubled", subject)) {
    deliver(random.chance(0.5) ? id : random.guid(), delayMs + random.between(0, 15 * timings.eventLatencyMs));
  }
}

function envelopes({ topic, type, subject, data }: EventDetails, id: string, time: string): SandboxEvent {
  const source = subject.split("/", 3).join("/");
  const dataVersion = topic === "arm" ? "2" : "1";
  return {
    topic,
    eventGrid: {
      id,
      subject,
      data,
      topic: source,
      eventType: type,
      eventTime: time,
      dataVersion,
      metadataVersion: "1",
    },
    cloudEvent: { id, subject, data, source, type, time, specversion: "1.0" },
  };
}
