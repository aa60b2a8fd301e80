import { scaleSetStateOf } from "./compute/model.ts";
import type { Others } from "./others.ts";
import { resolveSet, type SetRef } from "./truth.ts";
import type { World } from "./world.ts";

export type AutoscaleSettingState = Readonly<{
  id: string;
  name: string;
  /** The id of its scale set. */
  target: string;
  enabled: boolean;
  min: number;
  max: number;
  exists: boolean;
}>;

export type AutoscaleSetup = {
  target: SetRef;
  min: number;
  max: number;
  name?: string;
  /** Default: the set's own resource group. */
  group?: string;
  enabled?: boolean;
  /** True for a setting that is older than the story, and so is in Resource Graph already. */
  isOld?: boolean;
};

type SettingRef = { id: string };

const evaluatedEveryMs = 60_000;

/** Azure Monitor's autoscale settings, with bounds and no metric rules. */
export class AutoscaleSettings {
  readonly listeners = new Set<(setting: AutoscaleSettingState, isOld: boolean) => void>();
  private readonly settings = new Map<string, AutoscaleSettingState>();
  private readonly due = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly others: Others,
  ) {
    world.audit.changeListeners.add(({ kind, after }) => {
      if (kind !== "scaleSet") return;
      for (const setting of this.settings.values()) if (setting.target === after.id) this.schedule(setting.id);
    });
  }

  add({ target, min, max, name, group, enabled = true, isOld = false }: AutoscaleSetup): AutoscaleSettingState {
    const set = scaleSetStateOf(resolveSet(this.world, target));
    const [, , subscription = "", , setGroup = ""] = set.id.split("/");
    const groupId = this.world.ensureGroup(subscription, group ?? setGroup);
    const ownName = name ?? `${set.name}-autoscale`;
    const id = `${groupId}/providers/microsoft.insights/autoscalesettings/${ownName}`;
    return this.store({ id, name: ownName, target: set.id, enabled, min, max, exists: true }, isOld);
  }

  enable(setting: SettingRef): void {
    this.change(setting, { enabled: true });
  }

  disable(setting: SettingRef): void {
    this.change(setting, { enabled: false });
  }

  remove(setting: SettingRef): void {
    this.change(setting, { exists: false });
  }

  private change({ id }: SettingRef, patch: Partial<AutoscaleSettingState>): void {
    this.world.timeline.catchUp();
    const setting = this.settings.get(id);
    if (!setting) throw new Error(`The sandbox has no autoscale setting "${id}".`);
    this.store({ ...setting, ...patch }, false);
  }

  private store(setting: AutoscaleSettingState, isOld: boolean): AutoscaleSettingState {
    if (setting.exists) this.settings.set(setting.id, setting);
    else this.settings.delete(setting.id);
    for (const listener of this.listeners) listener(setting, isOld);
    this.schedule(setting.id);
    return setting;
  }

  /** Only an evaluation that has work is put on the timeline, so that a set within its bounds leaves Azure at rest. */
  private schedule(id: string): void {
    if (this.due.has(id) || !this.correctionBy(id)) return;
    this.due.add(id);
    this.world.timeline.after(evaluatedEveryMs - (this.world.now % evaluatedEveryMs), () => {
      const correction = this.correctionBy(id);
      if (correction) this.others.resize(correction.target, correction.capacity);
      this.due.delete(id);
      // A resize that was refused is tried again.
      this.schedule(id);
    });
  }

  private correctionBy(id: string): { target: string; capacity: number } | undefined {
    const setting = this.settings.get(id);
    const set = setting?.enabled && this.world.setAliases.get(setting.target.toLowerCase());
    if (!set) return undefined;
    const { exists, provisioning, capacity: members, standbyInCapacity } = scaleSetStateOf(set);
    const capacity = members + standbyInCapacity;
    const bounded = Math.max(Math.min(Math.max(capacity, setting.min), setting.max), standbyInCapacity);
    const isWrong = exists && provisioning !== "Deleting" && bounded !== capacity;
    return isWrong ? { target: setting.target, capacity: bounded } : undefined;
  }
}
