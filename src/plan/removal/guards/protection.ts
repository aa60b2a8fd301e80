import { isProtectedFrom } from "../../facts/parked.ts";
import { hold } from "../../step.ts";
import { type Guard, holdBack } from "../removal.ts";

const ADVICE = {
  asked: "Lift it, or pass ignoreProtection.",
  chosen: "Lift it, or name them with ignoreProtection.",
  sending: "It was set after the request. Lift it, ask again with ignoreProtection, or cancel the removal.",
};

/** Azure's own protection does not stop a call that names the machine, so we honour it here. */
export const protection: Guard = (_, removals, { when }) => {
  const kept = removals.filter(({ machine, entry }) => isProtectedFrom(machine, entry));
  return holdBack(removals, kept, (names) =>
    hold("InstanceProtected", `Instance protection keeps ${names}. ${ADVICE[when]}`),
  );
};
