import type { KnownSystemEventTypes } from "@azure/eventgrid";
import { isObject } from "./collections.ts";
import { InputError } from "./errors.ts";
import { parseResourcePath, type ResourceId } from "./resource-id.ts";

const ARM_EVENT_TYPES = [
  "Microsoft.Resources.ResourceWriteSuccess",
  "Microsoft.Resources.ResourceWriteFailure",
  "Microsoft.Resources.ResourceWriteCancel",
  "Microsoft.Resources.ResourceDeleteSuccess",
  "Microsoft.Resources.ResourceDeleteFailure",
  "Microsoft.Resources.ResourceDeleteCancel",
  "Microsoft.Resources.ResourceActionSuccess",
  "Microsoft.Resources.ResourceActionFailure",
  "Microsoft.Resources.ResourceActionCancel",
] as const satisfies KnownSystemEventTypes[];

const HEALTH_EVENT_TYPES = [
  "Microsoft.ResourceNotifications.HealthResources.AvailabilityStatusChanged",
  "Microsoft.ResourceNotifications.HealthResources.ResourceAnnotated",
] as const satisfies KnownSystemEventTypes[];

export const EVENT_TYPES = { arm: ARM_EVENT_TYPES, health: HEALTH_EVENT_TYPES };

/** The last segments of the ARM operations that can change a pool. Listing credentials, for one, cannot. */
export const OPERATION_ENDINGS = [
  "/write",
  "/delete",
  "/delete/action",
  "/start/action",
  "/restart/action",
  "/deallocate/action",
  "/powerOff/action",
  "/stop/action",
  "/reimage/action",
  "/redeploy/action",
  "/scale/action",
  "/manualUpgrade/action",
  "/evictSpotVM/action",
  "/simulateEviction/action",
  "/deleteMachines/action",
  "/upgradeNodeImageVersion/action",
  "/abort/action",
] as const;

/** An event only says where to look. */
export interface Hint {
  resource: ResourceId;
  /** The resource's own tags may have changed, so it may have become a pool. */
  mayBeNewPool: boolean;
  correlationId?: string;
}

/** Reads an Event Grid or CloudEvents event. An event about anything else gives nothing. */
export function readEvent(event: unknown): Hint | undefined {
  if (!isObject(event)) throw malformed("", "An event must be a JSON object.");
  const type = event.eventType ?? event.type;
  if (typeof type !== "string") throw malformed("eventType", "is required (or `type`, in a CloudEvent)");
  if (![...ARM_EVENT_TYPES, ...HEALTH_EVENT_TYPES].some((known) => known.toLowerCase() === type.toLowerCase()))
    return undefined;

  const operation = eventText(event, "data", "operationName")?.toLowerCase();
  if (operation && !OPERATION_ENDINGS.some((ending) => operation.endsWith(ending.toLowerCase()))) return undefined;

  const ids = [
    eventText(event, "data", "resourceInfo", "properties", "targetResourceId"),
    eventText(event, "subject"),
    eventText(event, "data", "resourceUri"),
  ].filter((id) => id !== undefined);
  if (ids.length === 0) throw malformed("subject", "is required: the event names no resource");
  const path = ids.map(parseResourcePath).find((parsed) => parsed !== undefined);
  if (!path) return undefined;
  const aboutItself = path.rest.length === 0 || path.rest.includes("tags");
  return {
    resource: path.resource,
    mayBeNewPool: path.resource.kind === "scaleSet" && aboutItself && /write/i.test(type),
    correlationId: eventText(event, "data", "correlationId"),
  };
}

function eventText(value: unknown, ...path: string[]): string | undefined {
  const found = path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), value);
  return typeof found === "string" ? found : undefined;
}

function malformed(path: string, message: string): InputError {
  return new InputError([{ path, message }]);
}
