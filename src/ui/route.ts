import { useEffect, useState } from "preact/hooks";

// Places are in the fragment, so that moving between them never reloads the page and loses the key.

export const FLEET_LINK = "#/";

export function poolHref(name: string): string {
  return `#/pools/${name}`;
}

/** The pool that the address names, or nothing for the fleet. */
export function useRoutedPool(): string | undefined {
  const [fragment, setFragment] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setFragment(location.hash);
    window.addEventListener("hashchange", follow);
    follow();
    return () => window.removeEventListener("hashchange", follow);
  }, []);
  return /^#\/pools\/([a-z0-9-]+)$/.exec(fragment)?.[1];
}
