import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Bounds } from "../../model/spec/policy.ts";
import type { PoolView } from "../../model/views.ts";
import { Consequences, Dialog } from "../../ui/parts/dialog.tsx";
import { ApiError, failedWith, poolPath } from "../api.ts";
import { useSession } from "../session.ts";
import { forecastScale } from "./forecast.ts";

interface Props {
  pool: PoolView;
  bounds: Bounds;
  /** Of the pool as it is shown, so that a change made meanwhile is not undone unseen. */
  etag: string;
  onClose(): void;
}

export function ScaleDialog({ pool, bounds: { min, max }, etag, onClose }: Props): VNode {
  const { api } = useSession();
  const { name, status } = pool;
  const [typed, setTyped] = useState(String(status.desired ?? min));
  const count = Number(typed);
  const valid = typed !== "" && Number.isInteger(count) && count >= min && count <= max;
  const { sentences, deletes } = valid
    ? forecastScale(pool, count)
    : { sentences: [`Nothing, until the count is a whole number from ${min} to ${max}.`], deletes: false };

  async function scale(): Promise<string> {
    try {
      await api.call("PUT", poolPath(name, "desired"), { body: { count }, headers: { "if-match": etag } });
    } catch (error) {
      if (!failedWith(error, "PreconditionFailed")) throw error;
      throw new ApiError(error.code, "Someone changed this pool just now. Check the numbers, then scale again.");
    }
    return `The desired count of ${name} is ${count}.`;
  }

  return (
    <Dialog title={`Scale ${name}`} verb="Scale" destructive={deletes} onConfirm={scale} onClose={onClose}>
      <label class="field">
        Desired count
        <input
          type="number"
          required
          min={min}
          max={max}
          value={typed}
          onFocus={(event) => event.currentTarget.select()}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <small>
          Now {status.desired ?? "not set"}. The spec allows {min} to {max}.
        </small>
      </label>
      <Consequences sentences={sentences} />
    </Dialog>
  );
}
