// What the sandbox did, in a preview's terms.
import { expect } from "vitest";
import { MINUTE } from "../support/world.ts";

export const NOTHING = { start: 0, create: 0, park: 0, delete: 0 };

export const tallyOf = ({ start, create, park, delete: deleted }) => ({ start, create, park, delete: deleted });

const becomes = ({ before, after }, field, value) => before?.[field] !== value && after[field] === value;

function verbOf(change) {
  if (!change.before) return "create";
  if (becomes(change, "provisioning", "Deleting")) return "delete";
  if (becomes(change, "power", "deallocating")) return "park";
  return ["deallocated", "stopped"].includes(change.before.power) && change.after.power === "starting"
    ? "start"
    : undefined;
}

/** Counts from now on what our calls do to each pool's machines. */
export function watchMachines(azure) {
  const since = azure.audit.nextSequence();
  return (name) => {
    const own = azure.audit.changes.filter(
      ({ kind, cause, after }) => kind === "machine" && cause.call?.sequence > since && setNameOf(after) === name,
    );
    const tally = { ...NOTHING };
    for (const verb of own.map(verbOf).filter(Boolean)) tally[verb]++;
    return tally;
  };
}

const setNameOf = ({ setId }) => /virtualMachineScaleSets\/(?:aks-)?([a-z]+)/i.exec(setId)?.[1];

/** Lets time pass until Azure has seen no change for `quietMs`. */
export async function comeToRest({ azure, advance }, quietMs = 20 * MINUTE) {
  for (let round = 0; round < 50; round++) {
    const machineChanges = () => azure.audit.changes.filter(({ kind }) => kind === "machine").length;
    const before = machineChanges();
    await advance(quietMs);
    if (machineChanges() === before) return;
  }
  throw new Error("The sandbox does not come to rest.");
}

/** Previews a request, sends it with its token, lets the world come to rest, and checks that each of `pools` did as shown. */
export async function previewAndSend(world, [method, path, body], { pools, quietMs }) {
  const { token, previews } = await world.ok(method, `previews/${path}`, body);
  const did = watchMachines(world.azure);
  await world.ok(method, `${path}?expect=${token}`, body);
  await comeToRest(world, quietMs);
  const said = (name) => tallyOf(previews.find((preview) => preview.name === name) ?? NOTHING);
  expect(pools.map((name) => [name, said(name)])).toEqual(pools.map((name) => [name, did(name)]));
  return previews;
}
