import { type Checker, isPreview } from "../events.ts";
import type { Invocation } from "../invocation.ts";

/** A preview writes nothing to Azure, to a cluster or to a pool's row. */
export const previewsOnlyRead: Checker = ({ fail }) => {
  const check = ({ request }: Invocation, what: string): void => {
    if (request && isPreview(request)) fail(undefined, `${request.method} ${request.url} wrote to ${what}.`);
  };
  return {
    sending: ({ invocation }) => check(invocation, "Azure"),
    wroteToCluster: ({ invocation }) => check(invocation, "a cluster"),
    stored: ({ invocation }) => check(invocation, "a pool's row"),
  };
};
