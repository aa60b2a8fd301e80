import { expect } from "vitest";

/** Runs `doctor` in a world. Gives a line for each check that is not ok. */
export async function complaints({ ok }) {
  const { healthy, checks } = await ok("GET", "doctor");
  expect(healthy).toBe(!checks.some(({ status }) => status === "failed"));
  return checks.flatMap(({ status, subject, message, remedy }) =>
    status === "ok" ? [] : `${status} ${subject}: ${message} ${remedy}`,
  );
}
