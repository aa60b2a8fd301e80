/** Fields that no recorded reply has, each with the evidence that Azure sends it. One covers all that is below it. */
export type Exceptions = Readonly<Record<string, string>>;

/** The JSON types of every field in these bodies, by a path such as `value[].properties.vmId`. Null fits any type. */
function fieldsOf(bodies: readonly unknown[]): Map<string, Set<string>> {
  const fields = new Map<string, Set<string>>();
  const visit = (value: unknown, path: string): void => {
    const types = fields.get(path) ?? new Set();
    fields.set(path, value === null ? types : types.add(Array.isArray(value) ? "array" : typeof value));
    if (typeof value !== "object" || value === null) return;
    for (const [key, member] of Object.entries(value))
      visit(member, Array.isArray(value) ? `${path}[]` : `${path}${path && "."}${key}`);
  };
  for (const body of bodies) visit(body, "");
  return fields;
}

const isBelow = (path: string, above: string): boolean => path.startsWith(`${above}.`) || path.startsWith(`${above}[`);

/**
 * What the sandbox's replies to one call have, and Azure's recorded replies to that same call do not. Empty if all is well.
 * An exception that excuses nothing is reported too, so that the list of them stays true.
 */
export function inventedFields(
  served: readonly unknown[],
  recorded: readonly unknown[],
  exceptions: Exceptions = {},
): string[] {
  if (served.length === 0 || recorded.length === 0) return ["there are no replies to compare"];
  const [ours, theirs] = [fieldsOf(served), fieldsOf(recorded)];
  const missing = [...ours.keys()].filter((path) => !theirs.has(path));
  const outermost = missing.filter((path) => !missing.some((other) => isBelow(path, other)));
  const covers = (exception: string, path: string): boolean => path === exception || isBelow(path, exception);
  const excepted = Object.keys(exceptions);
  const mistyped = [...ours].flatMap(([path, types]) => {
    const real = [...(theirs.get(path) ?? [])];
    const odd = real.length > 0 && [...types].find((type) => !real.includes(type));
    return odd ? `${path}: served as ${odd}, recorded as ${real.join(" or ")}` : [];
  });
  return [
    ...outermost
      .filter((path) => !excepted.some((each) => covers(each, path)))
      .map((path) => `${path}: in no recorded reply`),
    ...mistyped,
    ...excepted
      .filter((each) => !outermost.some((path) => covers(each, path)))
      .map((each) => `${each}: a needless exception`),
  ];
}
