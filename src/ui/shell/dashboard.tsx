import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { TROUBLES_RELATION } from "../../model/troubles.ts";
import type { HealthView } from "../../model/views.ts";
import { FleetPage } from "../../ui/fleet/fleet-page.tsx";
import type { PoolFilter } from "../../ui/fleet/pool-list.tsx";
import { Badge } from "../../ui/parts/badge.tsx";
import { Icon } from "../../ui/parts/icon.tsx";
import { setServerTime } from "../../ui/parts/time.tsx";
import { Toast } from "../../ui/parts/toast.tsx";
import { PoolPage } from "../../ui/pool/pool-page.tsx";
import { failedWith } from "../api.ts";
import { useLive } from "../live.ts";
import { FLEET_LINK, useRoutedPool } from "../route.ts";
import { useSession } from "../session.ts";
import { Brand } from "./brand.tsx";
import { HealthNotices } from "./health-notices.tsx";
import { TroublePanel } from "./trouble-panel.tsx";

const TROUBLES_LINK = new RegExp(`<([^>]+)>; rel="${TROUBLES_RELATION}"`);

export function Dashboard({ onLock }: { onLock(reason: string): void }): VNode {
  const { api, may } = useSession();
  const pool = useRoutedPool();
  const [troublesShown, setTroublesShown] = useState(false);
  // Kept here, so that a search survives a visit to one of the pools that it found.
  const [filter, setFilter] = useState<PoolFilter>({ query: "" });
  const health = useLive(async () => {
    const { body, headers } = await api.call<HealthView>("GET", "health");
    setServerTime(body.now);
    return { ...body, troublesPath: TROUBLES_LINK.exec(headers.get("link") ?? "")?.[1] };
  }, []);
  const troublesPath = health.data?.troublesPath;
  const revoked = failedWith(health.error, "Unauthorized");
  useEffect(() => {
    if (revoked) onLock("The key is no longer accepted. It may have been renewed.");
  }, [revoked, onLock]);

  return (
    <>
      <header class="top">
        <a href={FLEET_LINK}>
          <Brand />
        </a>
        {!may.write && !may.remove && (
          <Badge tone="plain" icon="lock">
            Read-only
          </Badge>
        )}
        {troublesPath && (
          <button
            type="button"
            class="button"
            aria-expanded={troublesShown}
            onClick={() => setTroublesShown(!troublesShown)}
          >
            <Icon name="bolt" />
            Cause trouble
          </button>
        )}
        {api.credentials.key && (
          <button type="button" class="button" onClick={() => onLock("")}>
            Forget key
          </button>
        )}
      </header>
      <div class="layout">
        {troublesPath && troublesShown && <TroublePanel path={troublesPath} pool={pool} />}
        <main>
          <HealthNotices health={health} pool={pool} />
          {pool ? (
            <PoolPage key={pool} name={pool} />
          ) : (
            <FleetPage health={health} filter={filter} onFilter={setFilter} />
          )}
        </main>
      </div>
      <Toast />
    </>
  );
}
