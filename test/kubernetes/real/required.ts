import { test } from "vitest";
import { whyNoControlPlane } from "./control-plane.ts";

/** Whether the programs are there. If not, adds a test that says so: skipped, or under CI failing. */
export function hasControlPlane() {
  if (!whyNoControlPlane) return true;
  test("the suite against a real Kubernetes control plane", ({ skip }) => {
    if (process.env.CI === "true") throw new Error(whyNoControlPlane);
    process.stderr.write(`Skipped the suite against a real Kubernetes control plane: ${whyNoControlPlane}\n`);
    skip();
  });
  return false;
}
