import { assess } from "../../src/plan/plan.ts";
import { observe, planInput } from "../../src/reconcile/observe.ts";
import type { World } from "../support/world.ts";

function frozen<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value))
    for (const inner of Object.values(Object.freeze(value))) frozen(inner);
  return value;
}

/** What a pass would be given now. It is frozen, so a step that changed it would throw. */
export async function inputOf({ services }: World, name: string) {
  const record = await services.store.pools.read(name);
  if (!record) throw new Error(`There is no pool called ${name}.`);
  const reading = await observe(services, record, { poll: "all", beforeRemoval: true });
  return frozen(structuredClone(planInput(services, record, reading)));
}

/** The facts and the goal of a pool in the sandbox, for calling one reason or guard by itself. */
export async function situationOf(world: World, name = "runners") {
  const input = await inputOf(world, name);
  if (input.observation.kind !== "found") throw new Error(`The pool ${name} is ${input.observation.kind}.`);
  const { facts, goal } = frozen(assess(input, input.observation).value);
  const machine = (id: string) => facts.machines.find((each) => each.id === id);
  /** Automatic scale-in's removals of these machines, unless `terms` says otherwise. */
  const removals = (ids: string[], terms = {}) =>
    ids.map((id) => ({
      machine: machine(id),
      entry: { action: "Deallocate", cause: "scaleIn", reason: "", ...terms },
    }));
  return { facts, goal, removals };
}
