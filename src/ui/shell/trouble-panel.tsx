import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../model/errors.ts";
import type { TroubleList, TroubleView } from "../../model/troubles.ts";
import { Freshness } from "../../ui/parts/freshness.tsx";
import { refresh, useLive } from "../live.ts";
import { useSession } from "../session.ts";

interface Props {
  path: string;
  /** The pool on show, which is the first choice of victim. */
  pool?: string;
}

export function TroublePanel({ path, pool }: Props): VNode {
  const { api } = useSession();
  const live = useLive(() => api.get<TroubleList>(path), [path]);
  return (
    <aside class="card troubles" aria-label="Cause trouble">
      {live.data ? (
        <>
          <div>
            <h2>{live.data.title}</h2>
            <small>{live.data.description}</small>
          </div>
          {live.data.troubles.map((trouble) => (
            <TroubleItem key={`${trouble.id}/${pool}`} trouble={trouble} path={path} pool={pool} />
          ))}
        </>
      ) : (
        <Freshness live={live} />
      )}
    </aside>
  );
}

function TroubleItem({
  trouble: { id, label, description, pools },
  path,
  pool,
}: Props & { trouble: TroubleView }): VNode {
  const { api } = useSession();
  const [chosen, setChosen] = useState(pool);
  const [outcome, setOutcome] = useState("");
  const victim = pools?.find((name) => name === chosen) ?? pools?.[0];

  async function cause(event: Event): Promise<void> {
    event.preventDefault();
    const call = api.call<{ message: string }>("POST", `${path}/${id}`, { body: { pool: victim } });
    setOutcome(await call.then(({ body }) => body.message, messageOf));
    refresh();
  }

  return (
    <form onSubmit={cause}>
      <div class="tools">
        <button type="submit" class="button">
          {label}
        </button>
        {pools && (
          <select
            aria-label={`${label}: pool`}
            value={victim}
            onChange={(event) => setChosen(event.currentTarget.value)}
          >
            {pools.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </div>
      <small>{description}</small>
      <output>{outcome}</output>
    </form>
  );
}
