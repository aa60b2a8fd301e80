export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function shorten(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1)}…`;
}

/** A user's value inside one of our messages. */
export function quoted(value: unknown): string {
  return shorten(JSON.stringify(value) ?? "nothing", 200);
}

export function namesOf(machines: readonly { name: string }[]): string {
  return listed(machines.map(({ name }) => name));
}

export function listed(names: readonly string[], most = 5): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(", ")} and ${rest} more` : names.join(", ");
}
