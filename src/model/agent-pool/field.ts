import type * as z from "zod";

/** A pool's `properties` as ARM sent them, with fields that the SDK does not know. */
export type RawProperties = Readonly<Record<string, unknown>>;

/** `Disruptive` applies in place too, but AKS then reimages, drains or removes nodes. */
export type Mutability = "InPlace" | "Disruptive" | "Fixed";

export type Comparison = (wanted: unknown, live: unknown) => boolean;

/** A fact about a field that may depend on the rest of the live pool and of the spec. */
export type Dependent<T> = T | ((live: RawProperties, wanted: RawProperties) => T);

export interface Setting<Value = unknown> {
  kind: "setting";
  schema: z.ZodType<Value>;
  mutability: Dependent<Mutability>;
  same: Comparison;
  /** What AKS means by leaving the field out of its reply. */
  default?: Dependent<string | number | boolean | never[]>;
  /** Elsewhere AKS accepts the field and drops it. */
  appliesTo?: (live: RawProperties) => boolean;
}

/** A field with rules of its own: the size, the version, and the collections that are owned key by key. */
export interface Special<Value = unknown> {
  kind: "count" | "version" | "keys";
  schema: z.ZodType<Value>;
}

export interface Group<Members extends FieldTable = FieldTable> {
  kind: "group";
  members: Members;
}

/** Groups under names that the user chooses. */
export interface NamedGroups<Members extends FieldTable = FieldTable> {
  kind: "namedGroups";
  members: Members;
}

/** A list of groups, in any order, that is written as a whole. */
export interface GroupList<Members extends FieldTable = FieldTable> {
  kind: "groupList";
  members: Members;
  mutability: Mutability;
}

/** No spec may state it, or anything under it. An update leaves out `readOnly` and sends `unsupported` back as read. */
export interface Refused {
  kind: "readOnly" | "unsupported";
  reason: string;
}

export type Field = Setting | Special | Group | NamedGroups | GroupList | Refused;

export interface FieldTable {
  readonly [wireName: string]: Field;
}

type ValueOf<F> = F extends { schema: z.ZodType<infer Value> }
  ? Value
  : F extends Group<infer Members>
    ? ValuesOf<Members>
    : F extends NamedGroups<infer Members>
      ? Record<string, ValuesOf<Members>>
      : F extends GroupList<infer Members>
        ? ValuesOf<Members>[]
        : never;

export type ValuesOf<T> = { -readonly [Name in keyof T as T[Name] extends Refused ? never : Name]?: ValueOf<T[Name]> };

export function resolve<T>(fact: Dependent<T>, live: RawProperties, wanted: RawProperties): T {
  return fact instanceof Function ? fact(live, wanted) : fact;
}
