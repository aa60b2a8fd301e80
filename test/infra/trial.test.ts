import { beforeAll, describe, expect, test } from "vitest";
import { compileTemplate, hasBicep } from "./bicep.ts";
import { deploy, ofType } from "./deployment.ts";

describe.runIf(hasBicep())("the trial scale set", () => {
  let template = {};
  const deployed = (orchestrationMode) =>
    deploy(template, { orchestrationMode, sshPublicKey: "ssh-rsa AAAA" }, { subscription: "s", group: "trial" });
  const setOf = (deployment) => ofType(deployment, "virtualMachineScaleSets")[0];

  beforeAll(async () => {
    const compiled = await compileTemplate("trial");
    expect(compiled.diagnostics).toBe("");
    template = compiled.template;
  });

  test.each(["Flexible", "Uniform"])("in %s mode is one that verify takes, and that nobody can reach", (mode) => {
    const deployment = deployed(mode);
    const { id, tags, sku, properties } = setOf(deployment);
    expect(tags).toEqual({ "poolkeeper-scratch": "true" });
    expect([properties.orchestrationMode, sku.capacity, deployment.outputs.scaleSetId]).toEqual([mode, 1, id]);
    expect(properties.virtualMachineProfile.osProfile.linuxConfiguration.disablePasswordAuthentication).toBe(true);
    expect(deployment.resources.map(({ type }) => type.split("/")[1])).toEqual([
      "virtualNetworks",
      "virtualMachineScaleSets",
    ]);
    expect(JSON.stringify(deployment)).not.toMatch(/publicIP|adminPassword|diffDiskSettings/i);
  });

  test("cannot be asked for more than three machines, and overprovisions none", () => {
    expect(template.parameters.machines.maxValue).toBe(3);
    expect(setOf(deployed("Uniform")).properties.overprovision).toBe(false);
  });

  test("leaves no disk or network interface behind in Flexible mode, and names neither option in Uniform", () => {
    const options = (mode) => JSON.stringify(deployed(mode)).match(/"(deleteOption|networkApiVersion)":"[^"]+"/g);
    expect(options("Flexible")).toEqual([
      '"deleteOption":"Delete"',
      '"networkApiVersion":"2020-11-01"',
      '"deleteOption":"Delete"',
    ]);
    expect(options("Uniform")).toBeNull();
  });
});
