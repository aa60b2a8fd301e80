import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../model/errors.ts";
import { Notice } from "../../ui/parts/notice.tsx";
import type { Credentials } from "../api.ts";
import { openSession, type Session, SessionContext } from "../session.ts";
import { Brand } from "./brand.tsx";
import { Dashboard } from "./dashboard.tsx";
import { SignIn } from "./sign-in.tsx";

/** In an outage nothing says whether the credentials are good, or needed, so they are kept and tried again. */
type State = Session | { refusal: string } | { outage: unknown; credentials: Credentials };

const RETRY_AFTER_MS = 3000;

export function App(): VNode {
  const [state, setState] = useState<State>();
  const open = async (credentials: Credentials): Promise<void> =>
    setState(await openSession(credentials).catch((outage: unknown) => ({ outage, credentials })));
  // A local host asks for no key.
  useEffect(() => void open({}), []);
  useEffect(() => {
    if (!state || !("outage" in state)) return;
    const timer = window.setTimeout(() => open(state.credentials), RETRY_AFTER_MS);
    return () => window.clearTimeout(timer);
  }, [state]);

  if (!state) return <p class="empty">Loading…</p>;
  if ("outage" in state) return <Outage error={state.outage} />;
  if ("refusal" in state) return <SignIn refusal={state.refusal} onSubmit={open} />;
  return (
    <SessionContext.Provider value={state}>
      <Dashboard onLock={(refusal) => setState({ refusal })} />
    </SessionContext.Provider>
  );
}

function Outage({ error }: { error: unknown }): VNode {
  return (
    <main class="sign-in">
      <Brand />
      <Notice tone="bad" icon="failed" urgent title="poolkeeper cannot be reached">
        {messageOf(error)} The page keeps trying, and opens by itself.
      </Notice>
    </main>
  );
}
