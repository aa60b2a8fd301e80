import { hold } from "../../step.ts";
import { type Guard, holdBack } from "../removal.ts";

/** During an upgrade, surge machines look like a surplus and reimaged ones look broken. */
export const upgrade: Guard = ({ found }, removals) =>
  holdBack(removals, found.upgrading ? removals : [], (names) =>
    hold("UpgradeInProgress", `An upgrade is under way, and nothing is removed until it ends. That keeps ${names}.`),
  );
