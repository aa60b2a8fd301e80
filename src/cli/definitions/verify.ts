import type { Command } from "commander";
import { examples, lazily, yesOption } from "./options.ts";

export function defineVerifyCommand(program: Command): void {
  program
    .command("verify")
    .summary("try poolkeeper's assumptions about Azure on a scratch scale set")
    .description(
      "Try poolkeeper's assumptions about Azure, with your own login, on a scale set that has the tag poolkeeper-scratch=true and at most three machines. It adds machines, parks, starts and deletes them, and leaves the set at its first size. Exits with 1 if an assumption is broken or the trial is incomplete.",
    )
    .argument("<id>", "the resource id of the scratch scale set")
    .option("--record <file>", "save the calls and replies, without tokens, ids or names")
    .addOption(yesOption())
    .addHelpText("after", examples('verify "$SCALE_SET_ID"', 'verify "$SCALE_SET_ID" --yes --record trial.json'))
    .action(lazily(async () => (await import("../commands/verify.ts")).verifyScaleSet));
}
