// `npm run typecheck:support` fails, and names the field, if a step of the planner could change what it is given.
import type { PlanInput } from "../../src/model/plan.ts";
import type { Goal } from "../../src/plan/demand/target.ts";
import type { Facts } from "../../src/plan/facts/facts.ts";
import type { Cleared } from "../../src/plan/removal/clearance.ts";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
type Method = (...args: never[]) => unknown;
type Leaf = string | number | boolean | null | undefined | Method;
type IsFixed<T, Key extends keyof T> = T[Key] extends Method ? true : Same<Pick<T, Key>, Readonly<Pick<T, Key>>>;

/** The names of the fields in `T`, at any depth, that can be assigned to or that hold a collection which can be changed. */
type Writable<T, Name = never> = unknown extends T
  ? never
  : T extends Leaf
    ? never
    : T extends unknown[] | Map<unknown, unknown> | Set<unknown>
      ? Name
      : T extends readonly (infer Item)[] | ReadonlyMap<unknown, infer Item> | ReadonlySet<infer Item>
        ? Writable<Item, Name>
        : {
            [Key in keyof T]-?: IsFixed<T, Key> extends true ? Writable<T[Key], Key> : Key;
          }[keyof T];

export const writableFields: Record<Writable<PlanInput | Facts | Goal | Cleared>, never> = {};
