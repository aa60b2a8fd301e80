// Points a field that was written at the wrong level to its place.
import type * as z from "zod";
import { type Finding, UNKNOWN_FIELD } from "../input/fields.ts";
import { bareName, didYouMean } from "../input/suggestions.ts";
import { poolSpecSchema } from "./schema.ts";

/** A name that fits more places than this says too little to point to any. */
const MOST_PLACES = 3;

/** Made at the first unknown field, since it builds every lazy part of the schema. */
let places: string[][] | undefined;

function pathsIn(schema: z.core.$ZodType, path: string[]): string[][] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case "optional":
      return pathsIn(def.innerType, path);
    case "lazy":
      return pathsIn(def.getter(), path);
    case "pipe":
      return pathsIn(def.out, path);
    case "array":
      return pathsIn(def.element, path);
    case "object":
      return [path, ...Object.entries(def.shape).flatMap(([name, field]) => pathsIn(field, [...path, name]))];
    case "never":
      return [];
    default:
      return [path];
  }
}

/** An exact name elsewhere is a better guess than a similar one here, so it replaces that guess. */
export function withRightPlace(finding: Finding, isAgentPool: boolean): Finding {
  const { path, message } = finding;
  if (!message.startsWith(UNKNOWN_FIELD)) return finding;
  places ??= pathsIn(poolSpecSchema, []).filter((place) => place.length > 0);
  const written = String(path.at(-1));
  const name = bareName(written);
  const found = places.filter(
    (place) =>
      (isAgentPool || place[0] !== "properties") &&
      (bareName(place.at(-1) ?? "") === name || bareName(place.join("")) === name),
  );
  const parent = bareName(
    path
      .filter((step) => typeof step === "string")
      .slice(0, -1)
      .join(""),
  );
  const isMisspeltHere = found.some((place) => bareName(place.slice(0, -1).join("")) === parent);
  if (isMisspeltHere || found.length === 0 || found.length > MOST_PLACES) return finding;
  const guesses = found.map((place) => {
    if (place.length === 1) return `"${place[0]}" at the pool's top level`;
    return written.includes(".")
      ? `"${place.at(-1)}" nested in "${place.slice(0, -1).join(".")}"`
      : `"${place.join(".")}"`;
  });
  return { path, message: `${UNKNOWN_FIELD} here${didYouMean(...guesses)}` };
}
