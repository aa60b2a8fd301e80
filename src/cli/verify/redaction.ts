// A recording is meant to be shared. Text is therefore replaced unless its field is known to be Azure's own wording,
// so that a field which Azure adds later cannot leak.
import { isObject } from "../../model/collections.ts";
import type { ScaleSetId } from "../../model/resource-id.ts";
import { SCRATCH_TAG } from "./eligibility.ts";
import type { ArmExchange } from "./exchanges.ts";

const REMOVED = "REMOVED";
const GUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi;
const RESOURCE_ID = /\/subscriptions\/[^\s'"?,]*[^\s'"?,.]/gi;

/** Fields that hold a state, a time, a version or one of Azure's fixed words. */
const AZURES_WORDING =
  /^(code|status|level|displayStatus|location|zones|type|etag|tier|vmSize|priority|caching|option|placement|mode|version|exactVersion|time|timeCreated|resultTruncated|resultFormat|hyperVGeneration|allocationStrategy|modelDefinitionApplied|evictionPolicy|repairAction|gracePeriod|\w+(State|Mode|Option|Type|Time|ApiVersion))$/;
/** Fields that go whole, whatever they hold. */
const SECRET = /^(customData|userData|keyData|settings|protectedSettings|profiles|content)$|password|secret/i;
/** Maps whose keys the user chose. */
const USERS_MAP = /^(tags|userAssignedIdentities)$/;
const KEPT_TAGS = [SCRATCH_TAG, "virtualmachineprofiletimecreated"];
/** Errors whose message is read by the adapters or worth reading. Others may quote a script's output or a person. */
const TELLING_ERROR =
  /^(PreconditionFailed|InvalidParameter|BadRequest|Conflict|OperationNotAllowed|OperationPreempted|TooManyRequests|\w*(NotFound|AllocationFailed|QuotaExceeded|Throttled))$/;
const KEPT_PARAMETERS = ["api-version", "$expand", "monitor"];

/** The exchanges without anything that identifies or opens a subscription. One name always gets one stand-in. */
export function redactExchanges(exchanges: readonly ArmExchange[], set: ScaleSetId): ArmExchange[] {
  const redactor = new Redactor(set);
  // A message may name something that only a later reply shows to be a name, so a first round collects the names.
  for (const exchange of exchanges) redactor.exchange(exchange);
  return exchanges.map((exchange) => redactor.exchange(exchange));
}

class Redactor {
  /** By the original, in lower case. */
  readonly #names = new Map<string, string>();
  readonly #guids = new Map<string, string>();
  readonly #setName: string;

  constructor({ subscription, group, name }: ScaleSetId) {
    this.#setName = name.toLowerCase();
    this.#guid(subscription);
    this.#names.set(group.toLowerCase(), "group1").set(this.#setName, "set1");
  }

  exchange({ request, response }: ArmExchange): ArmExchange {
    const headers = Object.entries(response.headers).map(([name, value]) => [
      name,
      name === "location" || name === "azure-asyncoperation" ? this.#url(value) : value,
    ]);
    return {
      request: { ...request, url: this.#url(request.url), body: this.#value(request.body, "", "") },
      response: { ...response, headers: Object.fromEntries(headers), body: this.#value(response.body, "", "") },
    };
  }

  #value(value: unknown, field: string, parent: string): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#value(item, field, parent));
    if (value !== null && value !== undefined && typeof value !== "boolean" && SECRET.test(field))
      return isObject(value) ? {} : REMOVED;
    if (typeof value === "string") return this.#string(value, field, parent);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => this.#entry(key, inner, value, field)));
  }

  #entry(key: string, value: unknown, owner: Record<string, unknown>, field: string): [string, unknown] {
    if (field === "tags" && KEPT_TAGS.includes(key.toLowerCase())) return [key, value];
    if (USERS_MAP.test(field) || !/^\$?\w+$/.test(key)) return [this.#string(key, "", ""), this.#value(value, "", "")];
    if (key === "message" && typeof value === "string")
      return [key, TELLING_ERROR.test(String(owner.code)) ? this.#prose(value) : REMOVED];
    return [key, this.#value(value, key, field)];
  }

  #string(text: string, field: string, parent: string): string {
    if (/^\/subscriptions\//i.test(text)) return this.#path(text);
    if (field === "nextLink") return this.#url(text);
    if (field === "query" || field === "target") return this.#prose(text);
    const isSize = field === "name" && (parent === "sku" || parent === "vmSizes");
    if (isSize || AZURES_WORDING.test(field)) return text.replace(GUID, (guid) => this.#guid(guid));
    return this.#name(text);
  }

  #name(text: string): string {
    const name = text.toLowerCase();
    const known = this.#names.get(name);
    if (known) return known;
    // Instance ids stay, and so does the name of the newest rolling upgrade.
    if (/^(\d{0,6}|latest)$/.test(name)) return text;
    if (name.replace(GUID, "") === "") return this.#guid(name);
    const [, prefix, suffix] = /^(.*)_(\d{1,6}|[\da-f]{8})$/.exec(name) ?? [];
    const standIn = prefix === this.#setName ? `set1_${suffix}` : `name${this.#names.size}`;
    this.#names.set(name, standIn);
    return standIn;
  }

  #guid(text: string): string {
    const guid = text.toLowerCase();
    const standIn = this.#guids.get(guid) ?? `00000000-0000-0000-0000-${String(this.#guids.size).padStart(12, "0")}`;
    this.#guids.set(guid, standIn);
    return standIn;
  }

  /** An ARM path alternates types and names. */
  #path(path: string): string {
    const segments = path.split("/");
    const redacted = segments.map((segment, index) => {
      const type = segments[index - 1]?.toLowerCase();
      const isName = index % 2 === 0 && type !== "providers" && type !== "locations";
      return isName ? this.#name(decoded(segment)) : segment;
    });
    return redacted.join("/");
  }

  /** A signature's parameters become `c=c`, as in the public recordings. */
  #url(text: string): string {
    if (!URL.canParse(text)) return REMOVED;
    const { origin, pathname, searchParams } = new URL(text);
    const parameters = [...searchParams].map(([name, value]) => {
      if (KEPT_PARAMETERS.includes(name)) return `${name}=${value}`;
      if (name === "$filter")
        return `${name}=${encodeURIComponent(value.replace(RESOURCE_ID, (id) => this.#path(id)))}`;
      return `${name}=${/skiptoken/i.test(name) ? this.#name(value) : name}`;
    });
    return `${origin}${this.#path(pathname)}${parameters.length > 0 ? "?" : ""}${parameters.join("&")}`;
  }

  /** One pass over the text, so that no stand-in is replaced again. */
  #prose(text: string): string {
    const names = [...this.#names.keys()].filter((name) => name.length <= 128).sort((a, b) => b.length - a.length);
    const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
    const patterns = [
      String.raw`(https?://\S+|Bearer\s+\S+|eyJ[\w.-]{8,}|[^\s'"]+@[^\s'"]+|\b\d{1,3}(?:\.\d{1,3}){3}\b)`,
      `(${RESOURCE_ID.source})`,
      `(${GUID.source})`,
      String.raw`(?<![\p{L}\p{N}])(?:${escaped})(?![\p{L}\p{N}])`,
    ];
    return text.replace(new RegExp(patterns.join("|"), "giu"), (match, secret, id, guid) => {
      if (secret) return REMOVED;
      if (id) return this.#path(id);
      return guid ? this.#guid(guid) : this.#name(match);
    });
  }
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
