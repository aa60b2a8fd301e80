import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { StatusView } from "../../model/views.ts";
import { listed } from "../../model/wording.ts";
import { failedWith, poolPath } from "../api.ts";
import { useSession } from "../session.ts";
import { describeIfResumed } from "../words.ts";
import { Choice, ReasonField } from "./controls.tsx";
import { Consequences, Dialog } from "./dialog.tsx";
import { Icon } from "./icon.tsx";
import { Notice } from "./notice.tsx";
import { Ago } from "./time.tsx";

/** Without a pool, these act on all pools. */
interface SuspensionSubject {
  pool?: string;
}

type DialogProps = SuspensionSubject & { onClose(): void };
type Risk = { pool: string; machines: number };

export function SuspensionButton({ pool, suspended }: SuspensionSubject & { suspended: boolean }): VNode | null {
  const [asking, setAsking] = useState<"suspend" | "resume">();
  if (!useSession().may.write) return null;
  const close = (): void => setAsking(undefined);
  return (
    <>
      <button type="button" class="button" onClick={() => setAsking(suspended ? "resume" : "suspend")}>
        <Icon name={suspended ? "running" : "pause"} />
        {suspended ? "Resume" : "Suspend"}
        {!pool && " all"}
      </button>
      {asking === "suspend" && <SuspendDialog pool={pool} onClose={close} />}
      {asking === "resume" && <ResumeDialog pool={pool} onClose={close} />}
    </>
  );
}

/** Without the status `of` a pool, it is about all pools. */
export function SuspensionNotice({ suspended, of }: Pick<StatusView, "suspended"> & { of?: StatusView }): VNode | null {
  if (!suspended) return null;
  return (
    <Notice tone="warn" icon="pause" title={of ? "This pool is suspended" : "All pools were suspended"}>
      {of && <p>{describeIfResumed(of)}</p>}
      By {suspended.by}, <Ago time={suspended.since} />: {suspended.reason}
    </Notice>
  );
}

function SuspendDialog({ pool, onClose }: DialogProps): VNode {
  const { api } = useSession();
  const [reason, setReason] = useState("");
  const subject = pool ?? "all pools";
  async function suspend(): Promise<string> {
    await api.call("POST", pool ? poolPath(pool, "suspend") : "suspend", { body: { reason } });
    return `Suspended ${subject}.`;
  }
  const sentences = [
    `poolkeeper stops writing to ${subject} at once, and refuses removals.`,
    "Machines stay as they are. What Azure has already accepted runs to its end.",
  ];
  return (
    <Dialog title={`Suspend ${subject}`} verb="Suspend" onConfirm={suspend} onClose={onClose}>
      <ReasonField value={reason} onChange={setReason} />
      <Consequences sentences={sentences} />
    </Dialog>
  );
}

function ResumeDialog({ pool, onClose }: DialogProps): VNode {
  const { api } = useSession();
  const [risks, setRisks] = useState<Risk[]>();
  const [adopt, setAdopt] = useState(true);
  const subject = pool ?? "all pools";
  async function resume(): Promise<string | undefined> {
    try {
      const body = risks ? { adopt, confirm: !adopt } : {};
      await api.call("POST", pool ? poolPath(pool, "resume") : "resume", { body });
      return `Resumed ${subject}.`;
    } catch (error) {
      if (risks || !failedWith(error, "WouldRemoveMachines")) throw error;
      setRisks((error.details as { pools: Risk[] }).pools);
      return undefined;
    }
  }
  const sentences = [
    pool ? `poolkeeper brings ${pool} to its target again.` : "Every pool resumes, except those suspended one by one.",
    "If that would remove machines, you are asked first.",
  ];
  return (
    <Dialog title={`Resume ${subject}`} verb="Resume" destructive={!adopt} onConfirm={resume} onClose={onClose}>
      {risks ? (
        <>
          <Notice tone="warn" icon="failed" urgent title="Resuming would remove machines">
            {listed(risks.map((risk) => `${risk.machines} from ${risk.pool}`))}.
          </Notice>
          <Choice
            group="resume"
            label="Keep what runs now"
            hint="It becomes the desired count, within the pool's bounds."
            value={adopt}
            onChange={() => setAdopt(true)}
          />
          <Choice
            group="resume"
            label="Go ahead and remove them"
            hint="The desired count stays as it is."
            value={!adopt}
            onChange={() => setAdopt(false)}
          />
        </>
      ) : (
        <Consequences sentences={sentences} />
      )}
    </Dialog>
  );
}
