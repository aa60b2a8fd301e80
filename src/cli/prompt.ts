import { createInterface } from "node:readline";
import { Failure } from "./failure.ts";

function canReadAnswer(): boolean {
  return process.stdin.isTTY === true && !process.stdin.readableEnded;
}

/** Whether someone would see a question, and could answer it. */
export function isAttended(): boolean {
  return canReadAnswer() && process.stderr.isTTY === true;
}

/** Returns only if the user says yes. */
export async function ask(): Promise<void> {
  if (!canReadAnswer())
    throw new Failure("NotConfirmed", "There is no terminal to ask on, so nothing was changed. Add --yes to go ahead.");
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    prompt.once("close", () => resolve(""));
    prompt.question("Go ahead? [y/N] ", resolve);
  });
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure("NotConfirmed", "Not confirmed, so nothing was changed.");
}
