import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { abilitiesOf, statedMode } from "../../model/spec/kinds.ts";
import type { InstanceView, PoolView } from "../../model/views.ts";
import { plural } from "../../model/wording.ts";
import { Choice, ReasonField } from "../../ui/parts/controls.tsx";
import { Consequences, Dialog } from "../../ui/parts/dialog.tsx";
import { poolPath } from "../api.ts";
import { useSession } from "../session.ts";
import { forecastRemoval, type RemovalTerms } from "./forecast.ts";

interface Props {
  pool: PoolView;
  machines: InstanceView[];
  onRemoved(): void;
  onClose(): void;
}

type TermsFields = RemovalTerms & { ignoreProtection: boolean; reason: string };

export function RemoveDialog({ pool, machines, onRemoved, onClose }: Props): VNode {
  const { api } = useSession();
  const { name, spec, status } = pool;
  const { namesPower, alwaysNodes } = abilitiesOf(spec);
  const parkable = namesPower && machines.some(({ state }) => state !== "parked");
  // The action is always sent, so that what was confirmed is what happens, whatever the pool's mode is by then.
  const [terms, setTerms] = useState<TermsFields>({
    action: (parkable && statedMode(spec)) || "Delete",
    keepDesired: false,
    skipDrain: false,
    ignoreProtection: false,
    reason: "",
  });
  const bind = <Name extends keyof TermsFields>(
    term: Name,
  ): { value: TermsFields[Name]; onChange(value: TermsFields[Name]): void } => ({
    value: terms[term],
    onChange: (value) => setTerms((before) => ({ ...before, [term]: value })),
  });
  // Pressing the button again after a lost reply repeats the key. Other terms are another request.
  const idempotencyKey = useMemo(() => crypto.randomUUID(), [terms]);
  const subject = plural(machines.length, "machine");
  const deletes = terms.action === "Delete";

  async function remove(): Promise<string> {
    const body = { ...terms, instances: machines.map(({ vmId }) => vmId) };
    await api.call("POST", poolPath(name, "removals"), { body, headers: { "idempotency-key": idempotencyKey } });
    onRemoved();
    return `The removal of ${subject} is in the ledger.`;
  }

  return (
    <Dialog
      title={`Remove ${subject} from ${name}`}
      verb={`${deletes ? "Delete" : "Park"} ${subject}`}
      destructive={deletes}
      onConfirm={remove}
      onClose={onClose}
    >
      <ReasonField {...bind("reason")} />
      {parkable && (
        <div class="pair" role="radiogroup" aria-label="Action">
          <Choice
            group="action"
            label="Park"
            hint="Can be started again"
            value={!deletes}
            onChange={() => bind("action").onChange("Deallocate")}
          />
          <Choice
            group="action"
            label="Delete"
            hint="Cannot be undone"
            value={deletes}
            onChange={() => bind("action").onChange("Delete")}
          />
        </div>
      )}
      {status.desired !== null && <Choice label="Replace" hint="Keep the desired count" {...bind("keepDesired")} />}
      {(spec.kubernetes || alwaysNodes) && (
        <Choice label="Skip the drain" hint="Do not wait for pods" {...bind("skipDrain")} />
      )}
      <Choice label="Ignore protection" hint="Also if Azure protects it from scale-in" {...bind("ignoreProtection")} />
      <Consequences sentences={forecastRemoval(pool, machines, terms)} />
    </Dialog>
  );
}
