import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { describe, expect, test } from "vitest";
import { parseResourcePath } from "../../src/model/resource-id.ts";
import { World } from "../support/world.ts";
import { excerpts, recording, sayIfSkipped } from "./recordings.ts";

sayIfSkipped();

const bodyOf = (story, index) => recording(story).exchanges.at(index).response.body;

/** Our adapter, with a recorded set, its member list and its group's VMs as Azure's answers. */
function answeredWith(set, { members = undefined, member = undefined, vms = undefined } = {}) {
  const urls = [];
  const sendRequest = async (request) => {
    urls.push(request.url);
    const { pathname } = new URL(request.url);
    const below = { "": set, "/virtualMachines": members };
    const body = pathname.startsWith(set.id) ? (below[pathname.slice(set.id.length)] ?? member) : vms;
    const headers = createHttpHeaders({ "content-type": "application/json" });
    return { request, status: 200, headers, bodyAsText: JSON.stringify(body) };
  };
  const { azure } = new World().newHost({ httpClient: { sendRequest } });
  return { azure, urls, id: parseResourcePath(set.id).resource };
}

describe.skipIf(excerpts.length === 0)("a recorded Flexible set", () => {
  test.each([
    ["flexible-instance-mix", { capacity: 2, mixedSizes: ["Standard_DS1_v2", "Standard_D2s_v4"], spot: false }],
    ["flexible-priority-mix", { capacity: 2, mixedSizes: undefined, spot: true }],
  ])("%s reads with its sizes and its priority", async (story, expected) => {
    const { azure, id } = answeredWith(bodyOf(story, 0));
    expect(await azure.readScaleSet(id)).toMatchObject({ ok: true, value: { orchestration: "Flexible", ...expected } });
  });

  test("its VMs are asked for with the recorded filter, and read by name and image", async () => {
    const { request, response } = recording("flexible-vm-list").exchanges[1];
    // Azure named the set's group in upper case there, so the recorder did not rename it.
    const vms = JSON.parse(JSON.stringify(response.body).replace(/(?<=CLI_TEST_VM_LIST_FILTER_)\w+/g, "000001"));
    const { azure, id, urls } = answeredWith(bodyOf("flexible-vm-list", 0), { vms });
    const { value } = await azure.listMachines(id, "Flexible");
    const filterOf = (url) => new URL(url).searchParams.get("$filter");
    expect(urls.map(filterOf)).toEqual([filterOf(request.url)]);
    expect(value).toMatchObject(
      ["vmss000002_5fe1a11b", "vmss000002_aef229f3"].map((id) => ({
        id,
        imageVersion: "18.04.202401161",
        spot: false,
      })),
    );
  });

  describe("with a bare member list", () => {
    const part = (index) => bodyOf("flexible-bare-member-list", index);
    const replies = () => ({ members: part(-2), vms: { value: [part(-1)] } });

    test("a machine's protection is unknown, and its tag matches the profile that it was made from", async () => {
      const { azure, id } = answeredWith(part(-3), replies());
      expect(await azure.readPool(id, {})).toMatchObject({
        kind: "found",
        machines: [{ vmId: part(-1).properties.vmId, protected: undefined, outdated: false }],
      });
    });

    test("a member that reads as bare as its entry in the list is not taken for unprotected", async () => {
      const [member] = part(-2).value;
      const { azure, id } = answeredWith(part(-3), { ...replies(), member });
      const machine = { id: member.instanceId, name: member.name, vmId: part(-1).properties.vmId };
      expect(await azure.readProtection(id, machine)).toMatchObject({ ok: false, failure: { code: "BareMember" } });
    });
  });
});
