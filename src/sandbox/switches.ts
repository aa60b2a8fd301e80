import { Random } from "./random.ts";

/** What nobody has established about Azure, with each answer that may be true. The first is the default. */
export const switchTable = {
  /** Whether Compute's 429 body has an `error` wrapper. */
  throttleBodyWrapped: [true, false],
  /** Whether accepted and running operations carry Retry-After. */
  operationsSendRetryAfter: [true, false],
  /** How long a finished operation's status URL lives. */
  operationLifetimeMs: [86_400_000, 600_000],
  /** Items on a page of any list. */
  pageSize: [50, 20, 7, 3],
  /** Whether one location's list of sizes runs to megabytes. */
  largeSkuList: [false, true],
  /** Batch start and deallocate on a Flexible set. */
  flexibleBatchPower: ["refused", "accepted"],
  /** Whether a Flexible set's member list leaves out a protected member's `properties`, as it does the others'. */
  protectedMemberListedBare: [true, false],
  /** Whether the read of one Flexible member has `latestModelApplied`. */
  flexibleMemberTellsModel: [true, false],
  /** Whether a Flexible set's PATCH of `sku` alone needs the VM and network rights that a write of its profile needs. */
  skuPatchNeedsFurtherRights: [false, true],
  /** Whether a standby pool's VMs show in both lists, only in the group's, in none, or in both and in `sku.capacity`. */
  standbyVms: ["listed", "listedAsVmsOnly", "unlisted", "listedAndCounted"],
  /** Whether a delete through the set passes a VM's lock, is refused as a whole, or fails for that VM alone. */
  lockedVmInSetDelete: ["deleted", "refused", "fails"],
  /** Whether automatic repairs leave deallocated machines alone. */
  repairsSpareDeallocated: [true, false],
  /** Whether the profile's `timeCreated` also moves with a write that leaves the profile as it is. */
  anyWriteRenewsProfileTime: [false, true],
  /** What `instanceIds: []` means to start, deallocate and power off. */
  emptyIdList: ["all", "refused"],
  /** The status for an id that is not in the set. */
  vanishedIdStatus: [400, 404],
  /** Whether one such id fails a batch that also names live ones. */
  vanishedIdFailsBatch: [true, false],
  /** Whether `protectFromScaleSetActions` refuses a batch that names the machine. */
  protectionRefusesBatch: [false, true],
  /** The code that refuses to deallocate an ephemeral disk. */
  ephemeralRefusalCode: ["OperationNotAllowed", "BadRequest"],
  /** Whether a parked machine takes the newest model when it starts. */
  startAppliesLatestModel: [false, true],
  /** Whether a new machine takes the lowest free instance id. */
  reuseInstanceIds: [true, false],
  /** Whether a deleted or evicted machine changes the set's ETag. */
  deleteChangesEtag: [false, true],
  /** When a delete lowers `sku.capacity`, before any lag. */
  capacityDrops: ["whenDeleted", "whenAccepted"],
  /** Whether machines still being deleted fill part of a newly written capacity. */
  capacityWriteCountsDeleting: [false, true],
  /** What a start or deallocate does to other work running on its machine. A delete always preempts. */
  overlappingWrite: ["preempts", "conflicts", "queues"],
  /** How much of a preempted operation's work happens. */
  preemptedWork: ["some", "none", "all"],
  /** Whether a lack of quota refuses the call or fails its operation. */
  quotaFails: ["atOnce", "late"],
  quotaCode: ["OperationNotAllowed", "QuotaExceeded"],
  /** Whether a full subnet refuses the call, or fails the machines that do not fit. */
  fullSubnetFails: ["atOnce", "late"],
  /** What stays behind when a new machine finds no room. */
  failedCreateLeaves: ["failedMachine", "capacityOnly", "nothing"],
  /** Whether an eviction's Activity Log entry is relayed as an ARM event. */
  evictionRaisesArmEvent: [false, true],
  /** Whether health events cover the machines of Uniform sets, and so of agent pools. */
  healthEventsCoverUniform: [true, false],
  /** Typical event latency, in multiples of `timings.eventLatencyMs`. */
  eventLatencyFactor: [1, 30],
  /** Whether a pool PUT that omits count, scaleDownMode or enableAutoScaling keeps or resets them. */
  omittedPoolScalars: ["reset", "stay"],
  /** Whether pools carry an `eTag`, as they have since about September 2025. */
  poolsHaveEtag: [true, false],
  /** Whether a pool echoes `enableAutoScaling: false` and `scaleDownMode: Delete`. */
  poolsEchoDefaults: [true, false],
  /** How AKS refuses a write to a busy pool. */
  busyPoolCode: ["OperationNotAllowed", "EtagMismatch"],
  /** `deleteMachines` naming a parked node. */
  deleteMachinesOnParked: ["deletes", "refused", "deletesAndLowersCount"],
  /** `deleteMachines` naming a running node in Deallocate mode. */
  deleteMachinesInDeallocateMode: ["deletes", "parks"],
  /** Whether `count` includes parked nodes while AKS's autoscaler is on. */
  autoscalerCountsParked: [false, true],
  /** Whether `count` follows changes made straight to the pool's scale set. */
  countFollowsScaleSet: [false, true],
  /** Whether a cluster update also raises an event for each pool. */
  clusterWriteRaisesPoolEvents: [false, true],
  /** Whether the PUT that starts a pool can set a new count. With a count of 0, the old one comes back. */
  poolStartTakesCount: [true, false],
  /** A pool's state while its nodes move to another OS, with surge nodes either way. */
  osMoveState: ["Upgrading", "Updating"],
  /** Whether AzureContainerLinux also comes from Azure Linux and goes back in place, or only comes from Ubuntu. */
  containerLinuxMovesFreely: [true, false],
  /** Whether a pool PUT needs a right on every id that it names, or only on subnets and placement groups. */
  poolWriteChecksEveryLink: [true, false],
  /** The code that refuses a write in a locked-down node resource group. */
  lockdownCode: ["DenyAssignmentAuthorizationFailed", "AuthorizationFailed"],
  /** What Resource Graph does with the rows of a `summarize` that do not fit the first page. */
  summaryPastFirstPage: ["paged", "cutShort", "cutSilently"],
} as const;

export type Switches = { -readonly [Name in keyof typeof switchTable]: (typeof switchTable)[Name][number] };

function chooseSwitches(choose: (values: readonly unknown[]) => unknown): Switches {
  return Object.fromEntries(Object.entries(switchTable).map(([name, values]) => [name, choose(values)])) as Switches;
}

export const defaultSwitches: Readonly<Switches> = chooseSwitches((values) => values[0]);

export function drawSwitches(seed: number): Switches {
  const random = new Random(seed);
  return chooseSwitches((values) => random.pick(values));
}
